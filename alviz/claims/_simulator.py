"""Drawing many training sets and fitting them all at once."""

import numpy as np

from alviz._random import Stream, generator
from alviz.claims._setting import Setting

# Arrays of about this many numbers stay in the processor's cache, and bound the working memory.
CHUNK_ENTRIES = 50_000


def estimates(setting: Setting, n: int, replicates: int, seed: int) -> np.ndarray:
    """The MLE of each of many training sets of size n, shape (replicates, d).

    A row is NaN where no MLE exists. More replicates extend the same sequence.
    """
    model, theta, q = setting.model, setting.theta, setting.q
    proba = np.exp(model._log_probabilities(theta, q.points))
    cells = (q.weights[:, None] * proba).T
    cells /= cells.sum()
    rng = generator(seed, Stream.SIMULATION, n)
    chunk = max(1, CHUNK_ENTRIES // max(min(n, len(q.points)) * (len(cells) - 1), len(theta) ** 2))
    found = np.empty((replicates, len(theta)))
    for first in range(0, replicates, chunk):
        points, counts = _draw(q.points, cells, n, min(chunk, replicates - first), rng)
        # Starting at the true θ only saves steps: the search ends at the sample's own maximum.
        fits = model._fit_many(points, counts, theta)
        found[first : first + chunk] = np.where(fits.exists[:, None], fits.theta, np.nan)
    return found


def _draw(
    points: np.ndarray, cells: np.ndarray, n: int, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """`size` training sets from the table of P(class, point): as counts, or as rows if fewer."""
    if n >= len(points):
        return points, rng.multinomial(n, cells.ravel(), size).reshape(size, *cells.shape)
    labels, rows = np.divmod(rng.choice(cells.size, (size, n), p=cells.ravel()), len(points))
    return points[rows], labels[:, None, :] == np.arange(len(cells))[:, None]
