"""A user's scoring function as a strategy."""

from collections.abc import Callable
from typing import Any

import numpy as np

from alviz.strategies._state import State
from alviz.strategies._strategy import Picks, Reason, Strategy


class FunctionStrategy(Strategy):
    """Wraps `function(state) -> one score a row`, and checks what it returns."""

    needs = "nothing"  # unknown until it runs; state.proba refuses if the model has none

    def __init__(self, function: Callable[[State], Any]) -> None:
        self.function = function
        self.name = getattr(function, "__name__", "your strategy").replace(
            "<lambda>", "your strategy"
        )

    def __repr__(self) -> str:
        return f"<strategy {self.name}>"

    def _score(self, state: State) -> np.ndarray:
        returned = self.function(state)
        wanted = f"{self.name} must return one number for each of the {len(state.X):,} rows"
        if returned is None:
            raise TypeError(f"{wanted}, but it returned None. Is a return statement missing?")
        try:
            scores = np.array(returned, dtype=float)
        except (TypeError, ValueError):
            raise TypeError(f"{wanted}, not {type(returned).__name__} values like these.") from None
        if scores.shape != (len(state.X),):
            raise ValueError(
                f"{wanted}, but it returned shape {scores.shape}. Score every row of state.X; "
                "those that are no candidates are ignored."
            )
        scores = scores[state.candidates]
        if np.isnan(scores).any():
            row = state.candidates[np.isnan(scores)][0]
            raise ValueError(
                f"{self.name} gave row {row} the score NaN. Look for 0/0 or 0·log 0; "
                "to put a row last, give it -numpy.inf."
            )
        return scores

    def _explain(self, state: State, picks: Picks, pick: int) -> Reason:
        scores = picks.scores[0]
        summary = (getattr(self.function, "__doc__", None) or "").strip().split("\n")[0]
        return Reason(
            summary or "Ask where your function's score is highest.",
            f"score = {self.name}(state)[row]",
            f"{scores[picks.chosen[pick]]:.4g}, on a scale from {scores.min():.4g} to "
            f"{scores.max():.4g}",
        )
