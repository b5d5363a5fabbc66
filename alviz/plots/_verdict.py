"""A verdict's figure: the measured side settling, or not, on the predicted one as n grows."""

import numpy as np
from matplotlib.axes import Axes

from alviz.claims._verdict import Verdict
from alviz.plots._figure import add_legend, label_axes
from alviz.plots._palette import MEASURED, PREDICTED


def draw_convergence(ax: Axes, verdict: Verdict) -> None:
    claim, predicted = verdict.claim, verdict.predicted
    trials = [trial for trial in verdict.convergence if np.isfinite(trial.measured)]
    sizes, measured = [trial.n for trial in trials], np.array([trial.measured for trial in trials])
    ax.axhline(predicted, color=PREDICTED, label=f"{claim.predicted_name} = {predicted:.4g}")
    ax.axhspan(
        predicted * (1 - claim.margin), predicted * (1 + claim.margin), color=PREDICTED,
        alpha=0.15, lw=0, label=f"margin of ±{claim.margin:.0%}",
    )  # fmt: skip
    ax.errorbar(
        sizes, measured, [trial.interval[1] - trial.measured for trial in trials], fmt="o-",
        color=MEASURED, capsize=3, label="simulated, with its 99% interval",
    )  # fmt: skip
    for trial in trials:
        if trial.missing:
            ax.annotate(
                f"{trial.missing:,} with no estimate", (trial.n, trial.measured), (8, 4),
                textcoords="offset points", fontsize=8,
            )  # fmt: skip
    ax.set_xscale("log")
    if len(trials) and measured.max() > 10 * predicted:
        ax.set_yscale("log")
    title = f"{claim.source}: {verdict.outcome} at n = {verdict.n:,}"
    label_axes(ax, "training set size n", claim.measured_name, title)
    add_legend(ax)
