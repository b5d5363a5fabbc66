"""Landscapes to turn and hover over. For stills of results, see `alviz.plot`."""

from alviz.plots._surfaces import fir_surface, likelihood_surface

__all__ = ["fir_surface", "likelihood_surface"]
