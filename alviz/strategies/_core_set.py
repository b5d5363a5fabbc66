"""Covering the pool, with no model at all."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from alviz.strategies._state import State
from alviz.strategies._strategy import Picks, Reason, Strategy, best_of_the_rest

_CHUNK_ENTRIES = 1_000_000


@dataclass(frozen=True)
class CoreSet(Strategy):
    """Ask the row farthest from every labelled one: the greedy rule for the k-centre problem.

    The score is min |x − x'| over the labelled rows and the batch's earlier picks, in the model's
    units. With no such row yet, every score is 0.
    """

    name = "core-set"
    needs = "nothing"
    rescores = True

    def _select(self, state: State, size: int) -> Picks:
        X, chosen = state.X[state.candidates], list[int]()
        first = distances = _nearest(X, state.X[state.labelled])
        for pick in range(size):
            chosen.append(best_of_the_rest(distances.copy(), chosen, state))
            new = _nearest(X, X[chosen[-1:]])
            distances = np.minimum(distances, new) if pick or len(state.labelled) else new
        return Picks(np.array(chosen), first[None])

    def _score_points(
        self, state: State, picks: Picks, pick: int, points: np.ndarray
    ) -> np.ndarray:
        return _nearest(points, state.X[_centres(state, picks, pick)])

    def _explain(self, state: State, picks: Picks, pick: int) -> Reason:
        formula, centres = "distance to the nearest labelled row", _centres(state, picks, pick)
        if len(centres) == 0:
            return Reason("It was drawn by lot, as no row has a label yet.", formula, "0")
        distances = cdist(picks.point(state, pick), state.X[centres])[0]
        return Reason(
            "Ask in the largest gap between the rows labelled or picked so far; the model has no "
            "say.",
            formula,
            f"{distances.min():.4g}, to row {centres[distances.argmin()]}",
        )


def _centres(state: State, picks: Picks, pick: int) -> np.ndarray:
    return np.append(state.labelled, state.candidates[picks.chosen[:pick]])


def _nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    if len(centres) == 0:
        return np.zeros(len(points))
    parts = np.array_split(points, 1 + len(points) * len(centres) // _CHUNK_ENTRIES)
    return np.concatenate([cdist(part, centres).min(axis=1) for part in parts])
