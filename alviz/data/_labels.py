"""Turning what users pass as labels into plain Python values, None where unknown."""

import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np


def as_labels(y: Any, name: str = "y") -> list[Any]:
    """A list of str, int or bool, with None for each gap (None, NaN, pandas.NA or blank text)."""
    values = np.array(y.tolist() if np.ma.isMaskedArray(y) else y, dtype=object)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        remedy = {
            0: " Pass the column itself, not its name.",
            2: " For one-hot labels, pass numpy.argmax(y, axis=1).",
        }.get(values.ndim, "")
        raise ValueError(f"{name} must hold one label a row, not shape {values.shape}.{remedy}")
    return [_plain(value, name) for value in values]


def sorted_classes(labels: Iterable[Any]) -> tuple[Any, ...]:
    """The distinct labels in order. Text and numbers do not mix, as '1' beside 1 is a slip."""
    distinct = set(labels) - {None}
    words = {label for label in distinct if isinstance(label, str)}
    if words and words != distinct:
        raise ValueError(
            f"The labels mix text ({min(words)!r}) and numbers ({min(distinct - words)!r}). "
            "Use one kind throughout."
        )
    return tuple(sorted(distinct))


def label_array(labels: Iterable[Any]) -> np.ndarray:
    """Labels as an array of their own type, or of objects if some are None."""
    values = list(labels)
    return np.array(values, dtype=object if None in values else None)


def noisy(chances: np.ndarray, rate: float) -> np.ndarray:
    """Class probabilities (points, classes), once that share of labels is swapped for another."""
    return (1 - rate) * chances + rate * (1 - chances) / (chances.shape[1] - 1)


def check_same_order(rows: Iterable[Any], labels: Iterable[Any], pair: str) -> None:
    """Labels pair with rows by position, which would silently scramble a reordered Series."""
    rows, labels = list(rows), list(labels)
    if rows != labels and set(rows) == set(labels):
        raise ValueError(
            f"{pair} have the same index in different orders. Reorder the labels with .loc to "
            "pair them by index, or pass their .to_numpy() to pair them by position."
        )


def _plain(value: Any, name: str) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        return value if value.strip() else None
    if value is None or isinstance(value, int):
        return value
    if type(value).__name__ in ("NAType", "NaTType"):  # by name, so that pandas need not load
        return None
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} holds {value!r}, but a label is text, a whole number or a bool.")
    number = float(value)
    if np.isnan(number):
        return None
    if not number.is_integer():
        raise ValueError(
            f"{name} holds {number}, which looks like a continuous measurement, and alviz only "
            "classifies. Bin the values into classes, or pass them as text."
        )
    return int(number)
