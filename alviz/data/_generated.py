"""Two-dimensional problems whose true class probabilities are known exactly."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax


@dataclass(frozen=True)
class LinearProblem:
    """x ~ N(0, Id) and P(y = 1 | x) = σ(θ·[1, x]): the logistic model is exactly right."""

    theta: tuple[float, float, float]

    def sample(self, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        X = rng.standard_normal((n, 2))
        return X, (rng.random(n) < self.truth(X)[:, 1]).astype(int)

    def truth(self, X: np.ndarray) -> np.ndarray:
        logit = self.theta[0] + np.asarray(X) @ self.theta[1:]
        return np.column_stack([expit(-logit), expit(logit)])


@dataclass(frozen=True)
class MixtureProblem:
    """Round Gaussian clumps of one width, each belonging to a class.

    By Bayes' rule, P(y | x) ∝ Σ w·exp(−|x − centre|² / 2·sd²) over the clumps of class y.
    """

    centres: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    sd: float

    def sample(self, n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        clump = rng.choice(len(self.centres), size=n, p=self.weights)
        return self.centres[clump] + self.sd * rng.standard_normal((n, 2)), self.labels[clump]

    def truth(self, X: np.ndarray) -> np.ndarray:
        squared = ((np.asarray(X)[:, None, :] - self.centres) ** 2).sum(axis=2)
        by_clump = softmax(np.log(self.weights) - squared / (2 * self.sd**2), axis=1)
        return by_clump @ np.eye(self.labels.max() + 1)[self.labels]


def _mixture(
    centres: list[tuple[float, float]],
    labels: list[int],
    sd: float,
    weights: list[float] | None = None,
) -> MixtureProblem:
    shares = np.full(len(labels), 1 / len(labels)) if weights is None else np.array(weights)
    return MixtureProblem(np.array(centres), np.array(labels), shares, sd)


def _moons(clumps: int = 30) -> MixtureProblem:
    angles = np.linspace(0, np.pi, clumps)
    upper = [(np.cos(angle) - 0.5, np.sin(angle) - 0.25) for angle in angles]
    lower = [(-x1, -x2) for x1, x2 in upper]
    return _mixture(upper + lower, [0] * clumps + [1] * clumps, sd=0.2)


PROBLEMS: dict[str, LinearProblem | MixtureProblem] = {
    "linear": LinearProblem((1.0, 4.0, -3.0)),
    "blobs": _mixture([(-1.2, -0.6), (1.2, 0.6)], [0, 1], sd=0.8),
    "moons": _moons(),
    "xor": _mixture([(-1, -1), (1, 1), (-1, 1), (1, -1)], [0, 0, 1, 1], sd=0.5),
    "imbalanced": _mixture([(-0.3, -0.2), (1.8, 1.3)], [0, 1], sd=0.8, weights=[0.92, 0.08]),
    "three-classes": _mixture([(-1.3, -0.75), (1.3, -0.75), (0, 1.5)], [0, 1, 2], sd=0.75),
}
