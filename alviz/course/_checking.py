"""What the exercises' checkers share."""

from typing import Any

import numpy as np

from alviz.course._exercise import MistakeError
from alviz.data._builtin import load
from alviz.learning._learner import Learner
from alviz.strategies._state import State


def numbers(result: Any, shape: tuple[int, ...]) -> np.ndarray:
    """An answer's result as floats of the wanted shape, with no NaN."""
    wanted = f"an array of shape {shape}" if shape else "one number"
    try:
        values = np.asarray(result, dtype=float)
    except (TypeError, ValueError):
        raise MistakeError(f"Return {wanted}, not a {type(result).__name__}.") from None
    if values.shape != shape:
        found = f"shape {values.shape}" if values.shape else "one number"
        advice = " Check the axis that you sum or maximise over." if shape else ""
        raise MistakeError(f"Return {wanted}; yours is {found}.{advice}")
    if np.isnan(values).any():
        raise MistakeError(
            "Your result holds NaN. Look for 0/0, or 0·log 0, which should count as 0."
        )
    return values


def sample_state() -> State:
    """A state with three classes, where the uncertainty measures rank rows differently."""
    return Learner(load("three-classes", n=40, seed=1), labelled=range(15))._state()
