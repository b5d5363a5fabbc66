"""What a strategy is: it scores the candidates, and the best are picked."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from alviz._checks import RefusalError
from alviz.models._likelihood import LikelihoodModel
from alviz.strategies._state import State

# Copies of one row can score differently in the last digits, depending on where they lie in memory.
_TIE = 1e-12


class Picks(NamedTuple):
    """Positions among the candidates, and their scores: one line a pick, or one line for all."""

    chosen: np.ndarray
    scores: np.ndarray


class Reason(NamedTuple):
    """Why a row was picked: the rule in words, its formula, and the formula with numbers in."""

    rule: str
    formula: str
    working: str


class Strategy(ABC):
    """A batch is the k best scores, unless a subclass overrides `_select`."""

    name: str
    needs: ClassVar[Literal["nothing", "probabilities", "likelihood"]] = "probabilities"
    max_classes: ClassVar[int | None] = None
    max_batch: ClassVar[int | None] = None

    def _check(self, model: Any, n_classes: int, n_features: int) -> None:
        """Refuse a model or a problem that this strategy cannot work with."""
        kind = type(model).__name__
        if self.needs == "likelihood" and not isinstance(model, LikelihoodModel):
            raise RefusalError(
                f"{self.name} needs the Fisher information of the model's parameters, which "
                f"{kind} does not give. Use one of alviz's own models, or a strategy such as "
                "entropy."
            )
        if self.needs == "probabilities" and not hasattr(model, "predict_proba"):
            raise RefusalError(
                f"{self.name} needs class probabilities, and {kind} has no predict_proba. "
                "Use a model that has, or wrap this one in CalibratedClassifierCV."
            )
        if self.max_classes is not None and n_classes > self.max_classes:
            raise RefusalError(
                f"{self.name} handles {self.max_classes} classes, and this data has {n_classes}."
            )

    def _check_batch(self, size: int) -> None:
        if self.max_batch is not None and size > self.max_batch:
            raise RefusalError(f"{self.name} asks for at most {self.max_batch} at a time.")

    def _select(self, state: State, size: int) -> Picks:
        scores = self._score(state)
        return Picks(best(scores, size, state._lots), scores[None])

    def _score_points(self, state: State, points: np.ndarray) -> np.ndarray | None:
        """First-pick scores away from the pool, for the score map; None if they are undefined."""
        return None

    @abstractmethod
    def _score(self, state: State) -> np.ndarray:
        """One score for each candidate, at the first pick. Higher is better."""

    @abstractmethod
    def _explain(self, state: State, picks: Picks, pick: int) -> Reason: ...


def best(scores: np.ndarray, size: int, lots: Callable[[], np.ndarray]) -> np.ndarray:
    """The positions of the `size` highest scores, best first. NaN is never picked."""
    cutoff = -np.partition(-scores, size - 1)[size - 1]
    slack = _TIE * abs(cutoff) if np.isfinite(cutoff) else 0
    leaders = np.flatnonzero(scores >= cutoff - slack)
    if len(leaders) == 1:
        return leaders
    leaders = leaders[np.argsort(-scores[leaders])]
    ranked = scores[leaders]
    level = np.cumsum(~np.isclose(ranked[1:], ranked[:-1], rtol=_TIE, atol=0))
    return leaders[np.lexsort((lots()[leaders], np.append(0, level)))][:size]
