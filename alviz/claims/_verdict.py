"""What a claim's experiment found."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alviz._display import Tone, card, listing
from alviz.claims._claim import Claim
from alviz.claims._judge import Outcome
from alviz.claims._setting import Setting
from alviz.claims._trial import Trial, run_trial

_TONES: dict[Outcome, Tone] = {"holds": "good", "fails": "bad", "inconclusive": "neutral"}


@dataclass(frozen=True, eq=False, repr=False)
class Verdict:
    """The result of `verify`. A simulation is evidence, not proof.

    Attributes
    ----------
    outcome : {"holds", "fails", "inconclusive"}
    reason : str
    measured, predicted : float
    interval : (float, float)
        A 99% confidence interval for `measured`.
    samples : array
        The estimate of θ in each replicate; NaN where none exists.
    missing : int
        How many replicates those were. They are left out of `measured`.
    setting
        The `model`, `theta`, `p` and `q` that were used; p and q have `points` and `weights`.
    n, replicates, seed : int
    """

    outcome: Outcome
    reason: str
    predicted: float
    claim: Claim
    setting: Setting
    seed: int
    _trials: tuple[Trial, ...]

    @property
    def measured(self) -> float:
        return self._trials[0].measured

    @property
    def interval(self) -> tuple[float, float]:
        return self._trials[0].interval

    @property
    def samples(self) -> np.ndarray:
        return self._trials[0].samples

    @property
    def missing(self) -> int:
        return self._trials[0].missing

    @property
    def n(self) -> int:
        return self._trials[0].n

    @property
    def replicates(self) -> int:
        return len(self.samples)

    @cached_property
    def convergence(self) -> tuple[Trial, ...]:
        """The experiment at a range of n, run on first use.

        Each entry has `n`, `measured`, `interval` and `missing`.
        """
        trials = {trial.n: trial for trial in self._trials}
        smallest = 50 * len(self.setting.theta)
        for n in np.geomspace(smallest, max(self.n, 100 * smallest), 6):
            size = int(float(f"{n:.2g}"))
            if all(not 2 / 3 < size / known < 3 / 2 for known in trials):
                trials[size] = run_trial(self.claim, self.setting, size, self.replicates, self.seed)
        return tuple(trials[n] for n in sorted(trials))

    def __repr__(self) -> str:
        facts = "".join(f"\n  {name:<10} {value}" for name, value in self._facts())
        return f"{self.claim.id}: {self.outcome}. {self.reason}{facts}"

    def _repr_html_(self) -> str:
        title = f"{self.claim.id}: {self.outcome}"
        facts = [("claim", f"{self.claim.statement} ({self.claim.source})"), *self._facts()]
        return card(title, self.reason, facts, tone=_TONES[self.outcome])

    def _facts(self) -> list[tuple[str, str]]:
        setting, (low, high) = self.setting, self.interval
        theta = listing((f"{entry:.3g}" for entry in setting.theta), 6)
        measured = f"{self.measured:.4g} (99% interval {low:.4g} to {high:.4g})"
        return [
            ("measured", "nothing" if np.isnan(self.measured) else measured),
            ("predicted", f"{self.predicted:.4g} ({self.claim.predicted_name})"),
            ("setting", f"θ₀ = ({theta}); p: {setting.p}; q: {setting.q}"),
            (
                "simulated",
                f"{self.replicates:,} training sets of n = {self.n:,} ({self.missing:,} with no "
                f"estimate), seed {self.seed}",
            ),
        ]
