"""Statements from the papers, each with an experiment that can refute it.

`names()` lists them; `alviz.claim` fetches one and `alviz.verify` tests it.
"""

from alviz.claims._catalogue import names

__all__ = ["names"]
