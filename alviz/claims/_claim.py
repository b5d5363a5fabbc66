"""A statement together with the experiment that can refute it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from alviz.claims._setting import Setting


@dataclass(frozen=True)
class Claim:
    """As n grows, a simulated mean approaches a predicted number.

    `measure(setting, n, estimates)` gives one value a replicate, whose mean is the measured side.
    It never calls `predict`.
    """

    id: str
    statement: str
    source: str
    measured_name: str
    predicted_name: str
    measure: Callable[[Setting, int, np.ndarray], np.ndarray]
    predict: Callable[[Setting], float]
    margin: float = 0.1
