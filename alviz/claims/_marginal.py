"""The distributions p and q, as weights on finitely many points.

On such a marginal a training set is a table of counts, so its cost does not depend on n, and
every expectation is an exact sum. A continuous distribution is therefore replaced by a grid, and
both sides of a claim use that grid.
"""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.special import ndtr, ndtri

from alviz._checks import read_only
from alviz._display import count
from alviz.data._dataset import Dataset
from alviz.data._features import as_features
from alviz.fisher._information import as_weights

MAX_GRID_POINTS = 4_096
_RADIUS = 5.3  # standard deviations; under a millionth of a 2-D normal lies beyond
_GRID_ACCURACY = 1e-4
_WORTH_SAYING = 0.01
_WORTH_A_WARNING = 0.1
NORMAL = type(stats.multivariate_normal())

Information = Callable[["Marginal"], np.ndarray]


@dataclass(frozen=True, eq=False)
class Marginal:
    """Points (m, features), weights that sum to 1, and a few words on where they came from."""

    points: np.ndarray
    weights: np.ndarray
    description: str
    _source: Any = None  # the distribution that a grid stands for

    def _examples(self, size: int) -> np.ndarray:
        """Points to draw. A grid's own would show the grid and not the distribution."""
        if self._source is not None:
            return _sample(self._source, size, "")
        if len(self.points) <= size:
            return self.points
        return np.random.default_rng(0).choice(self.points, size, replace=False, p=self.weights)

    def __repr__(self) -> str:
        return self.description


def count_features(source: Any, name: str) -> int:
    """How many coordinates the points of a user's p or q have."""
    if is_distribution(source):
        return _sample(source, 2, name).shape[1]
    return _given_points(source, name).points.shape[1]


def is_distribution(source: Any) -> bool:
    """Whether `source` is a scipy.stats distribution, or a list of one for each feature."""
    parts = source if isinstance(source, list | tuple) else [source]
    return len(parts) > 0 and all(hasattr(part, "rvs") for part in parts)


def as_marginal(source: Any, name: str, information: Information) -> Marginal:
    """A user's p or q. A grid is refined until its `information` stops changing."""
    if not is_distribution(source):
        return _given_points(source, name)
    if isinstance(getattr(source, "dist", None), stats.rv_discrete):
        low, high = source.ppf([1e-12, 1 - 1e-12])
        if high - low < MAX_GRID_POINTS:
            values = np.arange(low, high + 1)
            return weighted(values[:, None], source.pmf(values), "{} of a discrete distribution")
    from_normal, n_features = _from_normal(source), count_features(source, name)
    fit: _Fit | None
    if from_normal is None:
        fit = _sampled(_sample(source, MAX_GRID_POINTS, name), "a fixed sample", information)
    else:
        fit = _refined_grid(from_normal, n_features, information) if n_features <= 3 else None
        if fit is None or fit.error > _GRID_ACCURACY:
            cube = stats.qmc.Sobol(n_features, rng=0).random(MAX_GRID_POINTS)
            sobol = _sampled(from_normal(ndtri(cube + 2**-32)), "a Sobol' sample", information)
            fit = sobol if fit is None or sobol.error < fit.error else fit
    words = fit.marginal.description
    if fit.error > _WORTH_SAYING:
        words += f" (its information is within about {fit.error:.0%} of the distribution's)"
    if fit.error > _WORTH_A_WARNING:
        warnings.warn(
            f"{name} is wide beside the model's boundary, so it is only roughly stood in for by "
            f"{words}. The verdict is exact for those points; pass your own to choose them.",
            stacklevel=2,
        )
    return replace(fit.marginal, description=words, _source=source)


class _Fit(NamedTuple):
    """Points that stand in for a distribution, and the relative error of their information."""

    marginal: Marginal
    error: float


def _relative_change(coarse: np.ndarray, fine: np.ndarray) -> float:
    scale = np.sqrt(np.where(np.diag(fine) > 0, np.diag(fine), np.inf))
    return float(np.abs((fine - coarse) / np.outer(scale, scale)).max())


def _sampled(points: np.ndarray, kind: str, information: Information) -> _Fit:
    whole, half = (
        weighted(part, None, f"{kind} of {{}}") for part in (points, points[: len(points) // 2])
    )
    return _Fit(whole, _relative_change(information(half), information(whole)))


def _given_points(source: Any, name: str) -> Marginal:
    if isinstance(source, Marginal):
        return source
    weights = None
    if isinstance(source, Dataset):
        source = source.X
    elif isinstance(source, tuple) and len(source) == 2 and np.ndim(source[0]) == 2:
        source, weights = source
    elif np.isscalar(source) or hasattr(source, "icdf"):
        raise TypeError(
            f"{name} must be a frozen scipy.stats distribution such as norm(0, 1), a Dataset, an "
            f"array of points or (points, weights), not {source!r}."
        )
    return weighted(as_features(source, name), weights, "{}")


def weighted(points: np.ndarray, weights: Any, description: str) -> Marginal:
    shares = as_weights(weights, len(points))
    points, shares = points[shares > 0], shares[shares > 0]
    words = description.format(count(len(points), "point"))
    return Marginal(read_only(points), read_only(shares), words)


def _sample(source: Any, size: int, name: str) -> np.ndarray:
    rng = np.random.default_rng(0)  # the marginal is part of the setting, so no seed changes it
    parts = source if isinstance(source, list | tuple) else [source]
    if any(callable(part) for part in parts):
        raise TypeError(f"{name} must be frozen: scipy.stats.norm(0, 1), not scipy.stats.norm.")
    columns = [np.reshape(part.rvs(size=size, random_state=rng), (size, -1)) for part in parts]
    return as_features(np.hstack(columns), name)


def _from_normal(source: Any) -> Callable[[np.ndarray], np.ndarray] | None:
    """A map that turns standard normal points into points of `source`, if one is known."""
    if isinstance(source, NORMAL):
        values, vectors = np.linalg.eigh(source.cov)
        root = vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T
        return lambda z: source.mean + z @ root
    parts = source if isinstance(source, list | tuple) else [source]
    if not all(hasattr(part, "ppf") for part in parts):
        return None
    return lambda z: np.column_stack([part.ppf(ndtr(z[:, i])) for i, part in enumerate(parts)])


def _refined_grid(
    from_normal: Callable[[np.ndarray], np.ndarray], n_features: int, information: Information
) -> _Fit:
    """The trapezoid rule in normal scores, whose error falls exponentially with the spacing."""
    grids: list[Marginal] = []
    error, informations = np.inf, []
    for step in itertools.count():
        spacing = 0.9 / 1.25**step
        side = spacing * np.arange(-int(_RADIUS / spacing), int(_RADIUS / spacing) + 1)
        z = np.stack(np.meshgrid(*[side] * n_features), axis=-1).reshape(-1, n_features)
        z = z[np.linalg.norm(z, axis=1) <= _RADIUS]
        if len(z) > MAX_GRID_POINTS:
            break
        grids.append(weighted(from_normal(z), np.exp(-0.5 * np.vecdot(z, z)), "a grid of {}"))
        informations.append(information(grids[-1]))
        if step and (error := _relative_change(*informations[-2:])) <= _GRID_ACCURACY:
            return _Fit(grids[-2], error)
    return _Fit(grids[-1], error)
