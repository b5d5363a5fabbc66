"""Hoi et al.'s greedy batch, as Sourati et al. state it in their Algorithm 5."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from alviz._checks import RefusalError, real_number
from alviz.fisher._greedy import fir_with_each
from alviz.fisher._information import summed_information
from alviz.strategies._state import State
from alviz.strategies._strategy import Picks, Reason, Strategy, best

_MAX_PARAMETERS = 2_000


@dataclass(frozen=True)
class Hoi(Strategy):
    """Grow a batch S by the row x with the least FIR = tr[Î(S + x)⁻¹·Î(pool)].

    Î is the mean Fisher information plus `delta`·Id (equation 30). Î(pool) is over the candidates
    and stays fixed within a batch (equation 31). The labelled rows enter only through the fitted
    θ (equation 40). The scores are −FIR.
    """

    delta: float = 0.01

    name = "hoi"
    needs = "likelihood"

    def __post_init__(self) -> None:
        real_number(self.delta, "delta", strict=True)

    def _check(self, model: Any, n_classes: int, n_features: int) -> None:
        super()._check(model, n_classes, n_features)
        d = model._count_parameters(n_classes, n_features)
        if d > _MAX_PARAMETERS:
            raise RefusalError(
                f"{self.name} inverts a d x d matrix at every pick, and this model has "
                f"d = {d:,} parameters; the limit is {_MAX_PARAMETERS:,}. Use fewer features."
            )

    def _select(self, state: State, size: int) -> Picks:
        factors, target = self._pool(state)
        batch_sum = np.zeros_like(target)
        picks = Picks(np.empty(size, dtype=int), np.empty((size, len(factors))))
        for pick in range(size):
            scores = picks.scores[pick]
            scores[:] = -fir_with_each(factors, batch_sum, pick + 1, target, self.delta)
            scores[picks.chosen[:pick]] = np.nan
            winner = picks.chosen[pick] = best(scores, 1, state._lots)[0]
            batch_sum += factors[winner] @ factors[winner].T
        return picks

    def _score(self, state: State) -> np.ndarray:
        return self._select(state, 1).scores[0]

    def _score_points(self, state: State, points: np.ndarray) -> np.ndarray:
        _, target = self._pool(state)
        return -fir_with_each(_factors(state, points), 0 * target, 1, target, self.delta)

    def _explain(self, state: State, picks: Picks, pick: int) -> Reason:
        factors, target = self._pool(state)
        batch_sum = summed_information(factors[picks.chosen[:pick]])
        idle = fir_with_each(0 * factors[:1], batch_sum, pick + 1, target, self.delta)[0]
        ratios = -picks.scores[pick]
        ratio = ratios[picks.chosen[pick]]
        return Reason(
            "Ask where the batch's Fisher information Î best covers the pool's: the least FIR. "
            f"The median candidate would give {np.nanmedian(ratios):.4g}.",
            "FIR = tr[Î(batch + x)⁻¹·Î(pool)]",
            f"{idle:.4g} (were x uninformative) − {idle - ratio:.4g} (its gain) = {ratio:.4g}",
        )

    def _pool(self, state: State) -> tuple[np.ndarray, np.ndarray]:
        """The candidates' factors, and Î(pool)."""
        factors = _factors(state, state.X[state.candidates])
        mean = summed_information(factors) / len(factors)
        return factors, mean + self.delta * np.eye(len(mean))


def _factors(state: State, points: np.ndarray) -> np.ndarray:
    model = state._fit().model
    # Before a second class is known to exist there is no θ: take an undecided binary model.
    theta = (
        model.theta_ if model.theta_.size else np.zeros(model._count_parameters(2, points.shape[1]))
    )
    return model._factors(theta, points)
