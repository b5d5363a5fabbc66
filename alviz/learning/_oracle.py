"""Where `step` gets its answers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from alviz._checks import RefusalError, real_number
from alviz._display import count
from alviz._random import Stream, generator
from alviz.data._dataset import Dataset
from alviz.data._labels import as_labels


class Oracle:
    """The pool's stored labels, a noisy copy of them, or a user's function of the points.

    A row's noise depends on the seed and the row alone, so that every strategy, and every retry
    after an undo, meets the same wrong answers.
    """

    def __init__(self, pool: Dataset, source: Any, seed: int) -> None:
        self._pool = pool
        self.function = source if callable(source) else None
        self._labels = pool.y
        if np.ndim(source) > 0:
            raise TypeError(
                "oracle is a function or a noise rate. Put stored labels in the pool instead, "
                "alviz.Dataset(X, y): the learner sees only those that it asks for."
            )
        if source is not None and self.function is None:
            rate = real_number(source, "oracle (a function, or a noise rate)", high=1)
            self._labels = _with_noise(pool, rate, generator(seed, Stream.ORACLE))

    def answer(self, rows: Sequence[int]) -> list[Any]:
        if len(rows) == 0:
            return []
        if self.function is None:
            labels = self._labels[list(rows)].tolist()
        else:
            answers = np.array(self.function(self._pool.X[list(rows)]), dtype=object, ndmin=1)
            labels = as_labels(answers, "The oracle's answer")
            if len(labels) != len(rows):
                raise ValueError(
                    f"The oracle gave {count(len(labels), 'label')} for "
                    f"{count(len(rows), 'point')}. It gets an array (points, features) and must "
                    "return one label a point."
                )
        if None in labels:
            row = rows[labels.index(None)]
            raise RefusalError(
                f"Nobody knows the label of row {row}. Give it yourself with "
                f"learner.tell({row}, label), or pass over it with learner.skip({row})."
            )
        return labels


def _with_noise(pool: Dataset, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Each known label, swapped with probability `rate` for another class drawn uniformly."""
    labels, classes = pool.y.astype(object), pool.classes
    if len(classes) > 1:
        flipped = (rng.random(len(pool)) < rate) & pool.known
        shift = rng.integers(1, len(classes), size=len(pool))
        for row in np.flatnonzero(flipped):
            labels[row] = classes[(classes.index(labels[row]) + shift[row]) % len(classes)]
    return labels
