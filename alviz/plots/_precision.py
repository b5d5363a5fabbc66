"""Charts of FIR over a run, and of the confidence ellipse as it shrinks."""

import numpy as np
from matplotlib.ticker import MaxNLocator
from scipy.stats import chi2

from alviz.learning._precision import DELTA, Precision
from alviz.plots._chart import Chart, Layer, ellipse, span
from alviz.plots._palette import INK, MEASURED, MUTED, STRATEGY

_EARLIER = 4
_GAP = np.full((1, 2), np.nan)


def fir_chart(track: dict[int, Precision], step: int) -> Chart:
    rows = np.reshape([found[:3] for found in track.values()], (-1, 3))
    now = np.reshape([track[step][:2]] if step in track else [], (-1, 2))
    first = rows[0, 0] if len(rows) else 0
    across = span(rows[:, 0], [first, first + 20], room=0.03)
    d = [len(found.theta) for found in track.values()]
    level, lines = np.column_stack([rows[:, 0], d]), rows
    own, ring = f"the labelled rows, at each step's θ̂ and δ = {DELTA}", ""
    if len(rows) == 1:  # one point makes no line
        level, lines, ring = np.column_stack([across, d * 2]), rows[:0], own
    layers = [
        Layer("dashes", level, INK, "d, as if every row were labelled"),
        Layer("line", lines[:, [0, 2]], MUTED, "random labels"),
        Layer("line", lines[:, :2], STRATEGY, own),
        Layer("rings", now, STRATEGY, ring),
    ]
    limits = (across, (0, span([0], d, rows[:, 1:], room=0.1)[1]))
    counts = MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]).tick_values(*across)
    ticks = [float(each) for each in counts if across[0] <= each <= across[1]]
    return Chart("FIR over time", ("labels", "FIR"), limits, layers, x_ticks=ticks)


def ellipse_chart(track: dict[int, Precision], step: int, names: list[str]) -> Chart:
    """Around each step's own estimate, since that moves as the ellipse shrinks."""
    outlines = {each: _outline(found) for each, found in track.items()}
    earlier = [each for each in track if each < step]
    earlier = earlier[:: max(1, -(-len(earlier) // _EARLIER))]
    trail = [part for each in earlier for part in (outlines[each], _GAP)]
    now = outlines.get(step, _GAP[:0])
    centre = now[:-1].mean(axis=0, keepdims=True) if len(now) else now
    every = np.concatenate([_GAP, *outlines.values()])
    layers = [
        Layer("dashes", np.concatenate([_GAP[:0], *trail]), MUTED, "earlier"),
        Layer(
            "fill",
            now,
            MEASURED,
            "95% region, from the labels' information plus the ridge",
        ),
        Layer("dots", centre, INK, "θ̂"),
    ]
    axes = (names[-2], names[-1]) if len(names) > 1 else (names[0], "(no meaning)")
    return Chart("What is known of θ", axes, (span(every[:, 0]), span(every[:, 1])), layers)


def _outline(found: Precision) -> np.ndarray:
    if len(found.theta) == 1:  # an interval, drawn with some height
        return ellipse(np.append(found.theta, 0), found.covariance * np.eye(2), 1.96)
    return ellipse(found.theta[-2:], found.covariance, np.sqrt(chi2.ppf(0.95, 2)))
