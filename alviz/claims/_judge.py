"""From trials to an outcome: an equivalence test that does not blame a theorem for a small n."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from alviz.claims._claim import Claim, Outcome
from alviz.claims._laws import distance
from alviz.claims._trial import Trial

MAX_N = 10**9
LEAST_REPLICATES = 100  # the interval leans on the central limit theorem
LAW_TOLERANCE = 0.07
MOST_MISSING = 0.01


class Decision(NamedTuple):
    outcome: Outcome
    reason: str


class _Check(NamedTuple):
    """Whether an interval is wholly `inside` a band, and if wholly outside, on which `side`."""

    value: float
    gap: float
    inside: bool
    side: int


@dataclass(frozen=True)
class Judge:
    claim: Claim
    predicted: float
    law: Any = None

    @property
    def band(self) -> tuple[float, float]:
        """The values that count as agreeing with the prediction."""
        slack, relation = self.claim._margin * (abs(self.predicted) or 1), self.claim.relation
        return (
            -np.inf if relation == "<=" else self.predicted - slack,
            np.inf if relation == ">=" else self.predicted + slack,
        )

    @property
    def margin_words(self) -> str:
        sign = {"=": "±", "<=": "+", ">=": "−"}[self.claim.relation]
        margin = self.claim._margin
        return (
            f"margin of {sign}{margin * 100:g}%"
            if self.predicted
            else f"margin of {sign}{margin:g}"
        )

    def decide(self, trials: Sequence[Trial]) -> Decision | int:
        """The decision, or the n of the trial that it needs next."""
        first, band = trials[0], f"the {self.margin_words}"
        if doubt := _doubt(first):
            return Decision("inconclusive", doubt)
        number, shape = self._number(first), self._shape(first)
        if number.inside and shape.inside:
            fits = f", and the sample's law is within {LAW_TOLERANCE} of the limit law"
            return Decision(
                "holds", f"The 99% interval lies inside {band}{fits * (self.law is not None)}."
            )
        if not number.side and not shape.side:
            return Decision("inconclusive", self._too_close(number, shape))
        findings = [
            (self._number, f"The gap lies outside {band}"),
            (self._shape, f"The distance from the limit law is above {LAW_TOLERANCE}"),
        ]
        findings = [finding for finding in findings if finding[0](first).side]
        if not self.claim.asymptotic:
            return Decision("fails", f"{findings[0][1]}.")
        sizes = [first.n, 4 * first.n, 16 * first.n]
        cheap = self.claim._free_of_n is self.claim.simulate
        if (far := MAX_N if cheap else self.claim.defaults.get("n", 0)) > sizes[-1]:
            sizes.append(far)  # where events are rare, even 16n may be far from the limit
        if len(trials) < len(sizes):
            return int(sizes[len(trials)])
        for check, finding in findings:
            if _persists(check, trials):
                return Decision(
                    "fails", f"{finding}, and persists as n grows: {_story(check, trials)}."
                )
        check, finding = findings[0]
        return Decision(
            "inconclusive",
            f"n = {first.n:,} is too small for a statement about the limit. {finding}, but does "
            f"not persist as n grows: {_story(check, trials)}.",
        )

    def _number(self, trial: Trial) -> _Check:
        (low, high), (bottom, top) = self.band, trial.interval
        gap, inside = abs(trial.measured - self.predicted), low <= bottom and top <= high
        return _Check(trial.measured, gap, inside, (bottom > high) - (top < low))

    def _shape(self, trial: Trial) -> _Check:
        if self.law is None or len(trial.usable) < 2:
            return _Check(0, 0, True, 0)
        gap, error = distance(trial.usable, self.law)
        return _Check(gap, gap, gap + error <= LAW_TOLERANCE, int(gap - error > LAW_TOLERANCE))

    def _too_close(self, number: _Check, shape: _Check) -> str:
        if number.inside:
            near = shape.value < LAW_TOLERANCE
            finding = (
                f"The number agrees, but the sample's law cannot be shown to lie within "
                f"{LAW_TOLERANCE} of the limit law"
            )
        else:
            near = self.band[0] < number.value < self.band[1]
            finding = f"The 99% interval reaches both inside and outside the {self.margin_words}"
        remedy = (
            "More replicates would narrow it"
            if near
            else "n may be too small; more replicates may help too"
        )
        return f"{finding}. {remedy}."


def _persists(check: Callable[[Trial], _Check], trials: Sequence[Trial]) -> bool:
    """A finite-sample error shrinks as 1/√n or faster, to a quarter by 16n; a real gap stays."""
    checks = [check(trial) for trial in trials]
    same_side = all(each.side == checks[0].side for each in checks)
    return same_side and checks[-1].gap > checks[0].gap / 2 and not any(map(_doubt, trials))


def _story(check: Callable[[Trial], _Check], trials: Sequence[Trial]) -> str:
    return ", ".join(f"{check(trial).value:.4g} at n = {trial.n:,}" for trial in trials)


def _doubt(trial: Trial) -> str:
    """Why this trial cannot decide anything, if it cannot."""
    replicates = len(trial.samples)
    if trial.missing > MOST_MISSING * replicates:
        unfitted = 0 if trial.estimates is None else int(np.isnan(trial.estimates[:, 0]).sum())
        if unfitted > MOST_MISSING * replicates:
            return (
                f"n = {trial.n:,} is too small: {unfitted:,} of {replicates:,} training sets have "
                "no maximum-likelihood estimate, as when their classes are separable or θ₀ makes "
                "one class rare on q."
            )
        return (
            f"{trial.missing:,} of {replicates:,} replicates gave NaN or infinity, too many to "
            f"leave out. n = {trial.n:,} may be too small."
        )
    if replicates < LEAST_REPLICATES:
        return f"{replicates} replicates are too few to judge; use at least {LEAST_REPLICATES}."
    return ""
