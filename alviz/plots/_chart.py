"""A chart as data, so that a still and a live view draw the very same thing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from alviz.plots._figure import StillFigure, add_legend, label_axes, scatter

Limits = tuple[float, float]


class Layer(NamedTuple):
    """Points (k, 2). NaN breaks a line, and an empty layer is left out of the legend."""

    kind: Literal["line", "dashes", "fill", "dots", "rings"]
    xy: np.ndarray
    colour: str
    label: str = ""


@dataclass(frozen=True)
class Chart:
    """`image` is RGBA, and covers the limits."""

    title: str
    names: tuple[str, str]
    limits: tuple[Limits, ...]
    layers: Sequence[Layer]
    image: np.ndarray | None = None


def span(*values: np.ndarray | Sequence[float], room: float = 0.06) -> Limits:
    """Limits around the finite values, never of zero width."""
    flat = np.concatenate([np.ravel(each) for each in values])
    flat = flat[np.isfinite(flat)]
    low, high = (flat.min(), flat.max()) if len(flat) else (0, 1)
    extra = room * (high - low) or 0.1 * abs(high) or 0.1
    return float(low - extra), float(high + extra)


def band(x: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The outline of the area between two curves."""
    return np.column_stack([np.append(x, x[::-1]), np.append(low, high[::-1])])


def ellipse(centre: np.ndarray, covariance: np.ndarray, radius: float) -> np.ndarray:
    """The points at a Mahalanobis distance of `radius`."""
    values, vectors = np.linalg.eigh(covariance)
    angles = np.linspace(0, 2 * np.pi, 81)
    circle = radius * np.column_stack([np.cos(angles), np.sin(angles)])
    return centre + circle * np.sqrt(np.maximum(values, 0)) @ vectors.T


def draw_chart(ax: Axes, chart: Chart) -> None:
    if chart.image is not None:
        (left, right), (bottom, top) = chart.limits
        extent = (left, right, bottom, top)
        ax.imshow(chart.image, extent=extent, aspect="auto", interpolation="bilinear")
    for kind, xy, colour, label in chart.layers:
        if len(xy) == 0:
            continue
        if kind == "fill":
            ax.fill(*xy.T, color=colour, alpha=0.25, lw=0, label=label)
        elif kind == "dots":
            scatter(ax, xy, s=9, color=colour, alpha=0.6, linewidths=0, label=label)
        elif kind == "rings":
            scatter(ax, xy, s=130, facecolors="none", edgecolors=colour, linewidths=2, label=label)
        else:
            ax.plot(*xy.T, "--" if kind == "dashes" else "-", color=colour, lw=1.7, label=label)
    ax.set(xlim=chart.limits[0], ylim=chart.limits[1])
    label_axes(ax, *chart.names, chart.title)
    if ax.get_legend_handles_labels()[0]:
        add_legend(ax, below=True)


def charts_figure(charts: Sequence[Chart], title: str) -> StillFigure:
    figure = StillFigure(min(4.8 * len(charts), 11.5), 4.8)
    for ax, chart in zip(figure.subplots(1, len(charts), squeeze=False)[0], charts, strict=True):
        draw_chart(ax, chart)
    figure.headline(title)
    return figure
