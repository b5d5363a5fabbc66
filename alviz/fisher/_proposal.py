"""Where the trace of the information is largest: at a point, or under a normal proposal."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax
from scipy.stats import norm, qmc

Traces = Callable[[np.ndarray], np.ndarray]

_STEP = 1e-6  # of the box's sides, for finite differences
_NODES = 128


class Normal(NamedTuple):
    """A proposal with independent coordinates, and the mean of tr I(x) under it."""

    mean: np.ndarray
    sd: np.ndarray
    value: float

    def sample(self, size: int, rng: np.random.Generator, box: Any = None) -> np.ndarray:
        """With a `box`, from the part of the distribution that lies inside it."""
        if box is None:
            return self.mean + self.sd * rng.standard_normal((size, len(self.mean)))
        low, high = norm.cdf((box - self.mean) / np.where(self.sd > 0, self.sd, 1))
        z = norm.ppf(rng.uniform(low, high, (size, len(self.mean))))
        return np.clip(self.mean + self.sd * z, box[0], box[1])

    def log_density(self, X: np.ndarray) -> np.ndarray:
        """Up to a constant. A coordinate with no spread is ignored."""
        z = (X - self.mean) / np.where(self.sd > 0, self.sd, np.inf)
        return -0.5 * np.einsum("nd,nd->n", z, z)


def best_point(traces: Traces, box: np.ndarray, starts: np.ndarray) -> Normal:
    """The x in the box (2, features) with the largest tr I(x) (Sourati et al., equation 39)."""
    still = np.zeros_like(box)
    return _best_normal(traces, box, still, starts, np.zeros((1, box.shape[1])))


def best_normal(traces: Traces, box: np.ndarray, sds: np.ndarray, starts: np.ndarray) -> Normal:
    """The normal q with the largest E_q tr I(x) (equation 38), by fixed quasi-random nodes.

    Its mean stays in `box` and its SDs in `sds`, both (2, features): along the boundary the
    objective has no maximum, and across it the variance would collapse.
    """
    half = norm.ppf(qmc.Sobol(box.shape[1], rng=0).random(_NODES // 2))
    return _best_normal(traces, box, sds, starts, np.vstack([half, -half]))


def best_reweighting(
    X: np.ndarray, traces: np.ndarray, box: np.ndarray, sds: np.ndarray, starts: np.ndarray
) -> Normal:
    """The same for a pool: the largest Σ w·tr I(x), with weights w in proportion to q's density."""
    sides = _sides(box)
    unit = (X - box[0]) / sides
    powers = np.hstack([unit, unit**2])

    def objective(mean: np.ndarray, sd: np.ndarray) -> tuple[float, np.ndarray]:
        precision = 1 / np.where(sd > 0, sd, np.inf) ** 2
        weights = softmax(powers @ np.append(mean * precision, -precision / 2))
        value = weights @ traces
        first, second = np.split((weights * (traces - value)) @ powers, 2)
        return value, np.append(first * precision, (second - 2 * mean * first) * precision**1.5)

    return _climb(objective, box, sds, starts)


def _best_normal(
    traces: Traces, box: np.ndarray, sds: np.ndarray, starts: np.ndarray, nodes: np.ndarray
) -> Normal:
    sides, n_features = _sides(box), box.shape[1]
    nudges = _STEP * np.eye(n_features + 1, n_features, -1)[:, None]

    def objective(mean: np.ndarray, sd: np.ndarray) -> tuple[float, np.ndarray]:
        points = box[0] + sides * (mean + sd * nodes + nudges)
        values = traces(points.reshape(-1, n_features)).reshape(n_features + 1, -1)
        slopes = (values[1:] - values[0]) / _STEP
        return values[0].mean(), np.append(slopes.mean(axis=1), (slopes * nodes.T).mean(axis=1))

    return _climb(objective, box, sds, starts)


def _climb(
    objective: Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray]],
    box: np.ndarray,
    sds: np.ndarray,
    starts: np.ndarray,
) -> Normal:
    """The best of a local search from each start, in units of the box's sides."""
    sides = _sides(box)
    bounds = np.hstack([box - box[0], sds]) / np.tile(sides, 2)

    def downhill(both: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = objective(*np.split(both, 2))
        value = max(value, 1e-300)
        return -np.log(value), -slope / value  # the logarithm, so that its scale does not count

    tops = []
    for start in starts:
        first = np.clip(np.append((start - box[0]) / sides, sds[0] / sides), *bounds)
        options = {"maxiter": 60, "ftol": 1e-10}
        tops.append(
            minimize(downhill, first, jac=True, method="L-BFGS-B", bounds=bounds.T, options=options)
        )
    lowest = min(top.fun for top in tops)
    top = next(top for top in tops if top.fun <= lowest + 1e-7)  # the first of equal tops
    mean, sd = np.split(top.x, 2)
    return Normal(box[0] + sides * mean, sides * sd, float(np.exp(-top.fun)))


def _sides(box: np.ndarray) -> np.ndarray:
    return np.where(box[1] > box[0], box[1] - box[0], 1.0)
