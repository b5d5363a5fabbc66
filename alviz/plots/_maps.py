"""The maps under a pool, as one RGBA colour for each pixel of a plane."""

import numpy as np
from scipy.spatial import KDTree

from alviz.learning._query import Query
from alviz.plots._palette import SCORE, class_style, rgb
from alviz.plots._plane import Plane


def probability_image(proba: np.ndarray) -> np.ndarray:
    """The likeliest class's colour, fading to clear as its lead over the next vanishes."""
    colours = np.array([rgb(class_style(k).colour) for k in range(proba.shape[1])], dtype=np.uint8)
    ordered = np.sort(proba, axis=1)
    lead = ordered[:, -1] - ordered[:, max(-2, -proba.shape[1])]
    return np.column_stack([colours[proba.argmax(axis=1)], (105 * lead).astype(np.uint8)])


def score_image(plane: Plane, grid: np.ndarray, query: Query, pick: int) -> np.ndarray:
    """Shade by a score's rank among the candidates, which suits scores on any scale.

    `grid` is the plane's, as the model sees it.
    """
    image = np.zeros((len(grid), 4), dtype=np.uint8)
    image[:, :3] = rgb(SCORE)
    on_pool = query._scores_at(pick)
    candidates = np.flatnonzero(~np.isnan(on_pool))
    if len(candidates) == 0:
        return image
    scores, fade = None, np.ones(len(image))
    if not plane.projected:
        scores = query._strategy._score_points(query._state, query._picks, pick, grid)
    if scores is None:  # defined only on the pool: a halo around each candidate
        extent = np.ptp(plane.limits, axis=1) * [0.75, 1]
        tree = KDTree(plane.xy[candidates] / extent)
        distance, nearest = tree.query(plane.pixels / extent)
        scores, fade = on_pool[candidates][nearest], np.exp(-((distance / 0.05) ** 2))
    ranked = np.sort(on_pool[candidates])
    below, through = (np.searchsorted(ranked, scores, side) for side in ("left", "right"))
    image[:, 3] = 170 * fade * ((below + through) / (2 * len(ranked))) ** 3
    return image
