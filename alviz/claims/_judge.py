"""From trials to an outcome: an equivalence test that does not blame a theorem for a small n."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from alviz.claims._trial import Trial

Outcome = Literal["holds", "fails", "inconclusive"]

_LEAST_REPLICATES = 100  # the interval leans on the central limit theorem
_MOST_MISSING = 0.01


def judge(
    run: Callable[[int], Trial], n: int, predicted: float, margin: float
) -> tuple[Outcome, str, tuple[Trial, ...]]:
    """The outcome, the reason for it, and the trials that it took."""
    first = run(n)
    slack = margin * (abs(predicted) or 1)
    band = f"the margin of ±{margin * 100:g}%" if predicted else f"the margin of ±{margin:g}"

    def side(trial: Trial) -> int:
        return (trial.interval[0] > predicted + slack) - (trial.interval[1] < predicted - slack)

    if doubt := _doubt(first):
        return "inconclusive", doubt, (first,)
    if predicted - slack <= first.interval[0] and first.interval[1] <= predicted + slack:
        return "holds", f"The 99% interval lies inside {band}.", (first,)
    if side(first) == 0:
        near = abs(first.measured - predicted) < slack
        remedy = (
            "More replicates would narrow it" if near else "Try a larger n, and more replicates"
        )
        return "inconclusive", f"The 99% interval crosses the edge of {band}. {remedy}.", (first,)

    trials = (first, run(4 * n), run(16 * n))
    gaps = np.abs([trial.measured - predicted for trial in trials])
    story = ", ".join(f"{trial.measured:.4g} at n = {trial.n:,}" for trial in trials)
    # A finite-sample error shrinks at least as 1/√n, to a quarter by 16n; a false claim's stays.
    persists = gaps[2] > gaps[0] / 2 and all(
        side(trial) == side(first) and not _doubt(trial) for trial in trials
    )
    if persists:
        return "fails", f"The gap lies outside {band}, and persists as n grows: {story}.", trials
    reason = (
        f"n = {n:,} is too small for a statement about the limit. The gap lies outside {band}, "
        f"but does not persist as n grows: {story}."
    )
    return "inconclusive", reason, trials


def _doubt(trial: Trial) -> str:
    """Why this trial cannot decide anything, if it cannot."""
    replicates = len(trial.samples)
    if trial.missing > _MOST_MISSING * replicates:
        return (
            f"n = {trial.n:,} is too small: {trial.missing:,} of {replicates:,} training sets have "
            "no maximum-likelihood estimate, as when their classes are separable."
        )
    if replicates < _LEAST_REPLICATES:
        return f"{replicates} replicates are too few to judge; use at least {_LEAST_REPLICATES}."
    return ""
