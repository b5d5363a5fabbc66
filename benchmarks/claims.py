"""Simulating claims."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import alviz
from alviz.claims._simulator import CHUNK_ENTRIES
from benchmarks.harness import Result, cost_ratio, in_turn, speed_up


def replicates() -> Iterator[Result]:
    rng = np.random.default_rng(0)
    X = rng.normal([1, 0], 2, size=(2_000, 200, 2))
    y = rng.random(X.shape[:2]) < expit(0.5 + X @ [1.5, -1])

    def ours() -> np.ndarray:
        """In the simulator's chunks, but from zero, as scikit-learn starts."""
        counts, size = np.stack([~y, y], axis=1), CHUNK_ENTRIES // 200
        chunks = [slice(first, first + size) for first in range(0, len(X), size)]
        model = alviz.Logistic()
        return np.vstack([model._fit_many(X[c], counts[c], np.zeros(3)).theta for c in chunks])

    def theirs() -> np.ndarray:
        fits = [LogisticRegression(C=np.inf).fit(*sample) for sample in zip(X, y, strict=True)]
        return np.array([np.append(fit.intercept_, fit.coef_) for fit in fits])

    seconds, thetas = in_turn(ours, theirs)
    agree = np.allclose(*thetas, atol=0.02)  # as close as scikit-learn's default tolerance gets
    what = "Fitting 2,000 replicates at n = 200, against a scikit-learn loop"
    yield speed_up(what, *seconds, target=50, agree=agree)


def large_n() -> Iterator[Result]:
    points = np.random.default_rng(0).normal(size=(100, 2))
    seconds, _ = in_turn(
        *[lambda n=n: alviz.verify("fir-bound", p=points, q=points, n=n) for n in (10**6, 10**3)]
    )
    yield cost_ratio("fir-bound on a PMF of 100 points: n = 1e6 against n = 1e3", *seconds, most=2)


BENCHMARKS = [replicates, large_n]
