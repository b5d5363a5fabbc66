"""A strategy's answer to "what next?"."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alviz._checks import read_only
from alviz._display import card, listing
from alviz.strategies._strategy import Reason


@dataclass(frozen=True, eq=False, repr=False)
class Query:
    """The rows that a strategy wants labelled. It is empty when no row is left.

    Attributes
    ----------
    rows : array
        Positions in the pool, in the order picked.
    points : array (picks, features)
        Their coordinates, in the original units.
    scores : array
        Every row's score at the first pick: higher is better, NaN where it is no candidate.
    pick_scores : array (picks, rows)
        The same at each pick.
    """

    rows: np.ndarray
    points: np.ndarray
    _table: np.ndarray  # one line a pick, or one line where picks do not change the scores
    _strategy: str
    _reason: Callable[[int], Reason]

    @property
    def scores(self) -> np.ndarray:
        return self._table[0]

    @cached_property
    def pick_scores(self) -> np.ndarray:
        table = np.array(np.broadcast_to(self._table, (len(self), len(self.scores))))
        for pick, row in enumerate(self.rows):
            table[pick + 1 :, row] = np.nan
        return read_only(table)

    def why(self, pick: int = 0) -> str:
        """The strategy's rule and formula, with the numbers behind one pick."""
        if not -len(self) <= pick < len(self):
            raise IndexError(f"This query has no pick {pick}: it holds {len(self)}.")
        reason = self._reason(pick % len(self))
        return f"Row {self.rows[pick]}. {reason.rule}\n{reason.formula} = {reason.working}"

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<Query by {self._strategy}: rows [{listing(self.rows)}]>"

    def _repr_html_(self) -> str:
        if len(self) == 0:
            return card("No row is left to ask about")
        title = f"{self._strategy} asks for row{'s' * (len(self) > 1)} {listing(self.rows)}"
        return card(title, code=self.why())
