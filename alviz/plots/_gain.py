"""Why OEMAL asks about a row: what each answer would flip, and the law of the gain."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from alviz.learning._query import Query
from alviz.plots._chart import Chart, Layer, bars, span
from alviz.plots._palette import MEASURED, MUTED, STRATEGY
from alviz.strategies._oemal import Oemal, Outlook

_UNSEEN = 1e-4  # the share of the law, at each end, that may fall outside the chart
_MOST_BARS = 60


class GainStory(NamedTuple):
    """`flips[v]` holds the pool rows whose prediction would change to class v, given that answer.

    `chart` is None for full-knowledge, whose gain is certain.
    """

    flips: list[np.ndarray]
    chart: Chart | None


def gain_story(query: Query) -> GainStory | None:
    """None for other strategies, for an empty query, and for a first label drawn by lot."""
    outlook, strategy = query._picks.detail, query._strategy
    if not isinstance(outlook, Outlook):
        return None
    row, chart = int(query.rows[0]), None
    if isinstance(strategy, Oemal):
        values, chances = strategy._law(query._state, outlook, row)
        chart = _law_chart(values, chances, float(query.scores[row]), strategy.delta, row)
    return GainStory(outlook.flipped(row), chart)


def _law_chart(
    values: np.ndarray, chances: np.ndarray, bound: float, delta: float, row: int
) -> Chart:
    below = np.cumsum(chances)
    seen = ((below > _UNSEEN) & (below - chances < 1 - _UNSEEN)) | (values == bound)
    values, chances, width = values[seen], chances[seen], 1.0
    if np.any(values % 1):  # merged cells give any real gain, which is binned on each side of U
        width = (np.ptp(values) or 1) / _MOST_BARS
        bins, places = np.unique(np.ceil((values - bound) / width), return_inverse=True)
        values, chances = bound + (bins - 0.5) * width, np.bincount(places, chances)
    top, beyond = 1.08 * chances.max(), values > bound
    within, above = (bars(values[side], chances[side], 0.8 * width) for side in (~beyond, beyond))
    layers = [
        Layer("fill", within, MEASURED),
        Layer("line", within, MEASURED, "G ≤ U"),
        Layer("line", above, MUTED, f"G > U: at most {delta:g}"),
        Layer("dashes", np.array([[bound, 0], [bound, top]]), STRATEGY, f"bound U = {bound:.4g}"),
    ]
    return Chart(
        f"What row {row} may gain (reconstructed)",
        ("G: mistakes mended, less those made", "probability"),
        (span(values - width, values + width, [0]), (0, top)),
        layers,
    )
