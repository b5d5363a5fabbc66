"""The events of a run, and the labels that they leave."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np


@dataclass(frozen=True)
class Event:
    """One entry of a Learner's history. A skip has no labels."""

    kind: Literal["tell", "skip", "relabel"]
    rows: tuple[int, ...]
    labels: tuple[Any, ...] = ()


@dataclass(eq=False)
class Moment:
    """The learner just after an event. Copies of a learner share these, and so what they cache."""

    event: Event
    error: float | None = None


@dataclass
class Ledger:
    """What is known now: each labelled row's label, in the order of labelling, and the skips."""

    labels: dict[int, Any] = field(default_factory=dict)
    skipped: set[int] = field(default_factory=set)

    @classmethod
    def after(cls, moments: list[Moment]) -> Ledger:
        ledger = cls()
        for moment in moments:
            ledger.record(moment.event)
        return ledger

    def record(self, event: Event) -> None:
        if event.kind == "skip":
            self.skipped.update(event.rows)
        else:
            self.labels.update(zip(event.rows, event.labels, strict=True))
            self.skipped.difference_update(event.rows)

    def candidates(self, n_rows: int) -> np.ndarray:
        is_open = np.ones(n_rows, dtype=bool)
        is_open[[*self.labels, *self.skipped]] = False
        return np.flatnonzero(is_open)


def as_rows(rows: Any, index: np.ndarray, name: str = "rows") -> tuple[int, ...]:
    """Distinct positions in a pool with this `index`, from one number or a sequence."""
    n_rows = len(index)
    values = np.array(sorted(rows) if isinstance(rows, set) else rows, ndmin=1)
    if values.dtype == bool:
        raise TypeError(f"{name} must be row numbers. For a mask, pass numpy.flatnonzero(mask).")
    if values.ndim != 1 or (values.size and values.dtype.kind not in "iu"):
        raise TypeError(
            f"{name} must be whole numbers, such as query.rows: positions in the pool counted "
            "from 0, not a DataFrame's index."
        )
    outside = values[(values < 0) | (values >= n_rows)]
    if outside.size:
        raise ValueError(
            f"There is no row {outside[0]}. Rows are positions in the pool, 0 to {n_rows - 1}, "
            "not a DataFrame's index."
        )
    positions = tuple(values.tolist())
    if hasattr(rows, "get_loc") and index[list(positions)].tolist() != list(positions):
        raise TypeError(
            f"{name} is a pandas Index, but rows are positions in the pool. "
            "Pass pandas.Index(pool.index).get_indexer(…) of it."
        )
    if len(set(positions)) < len(positions):
        distinct, times = np.unique(values, return_counts=True)
        raise ValueError(f"Row {distinct[times > 1][0]} is listed twice in {name}.")
    return positions
