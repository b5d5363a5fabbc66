"""The submodular stand-in for a batch's FIR (Sourati et al., Lemma 1)."""

import numpy as np

from alviz.models._likelihood import LikelihoodModel


def score_vectors(model: LikelihoodModel, theta: np.ndarray, X: np.ndarray) -> np.ndarray:
    """v(x, y) = √p(y | x)·∇ℓ(θ; x, y), shape (N, c, d) (Sourati et al., Appendix C).

    Unlike FIR, the surrogate depends on how I(x) is factorised, so these are the paper's own.
    """
    roots = np.exp(model._log_probabilities(theta, X) / 2)
    vectors = np.empty((*roots.shape, len(theta)))
    for y in range(roots.shape[1]):
        vectors[:, y] = roots[:, y, None] * model._gradient(theta, X, np.full(len(X), y))
    return vectors


def surrogate_of_sets(
    vectors: np.ndarray, members: np.ndarray, size: int | np.ndarray, delta: float
) -> np.ndarray:
    """f(S) = −Σ |v|⁴ / (δ·|v|² + Σ_S (v'w)² / size) for each row of the mask `members`.

    The outer sum is over the vectors v of points outside S, and the inner one over the vectors w
    of points in it (equations 42 and 92). It holds an N x N table, so it is for small pools.
    """
    squares = np.vecdot(vectors, vectors)
    overlap = (np.einsum("xyd,zwd->zxyw", vectors, vectors) ** 2).sum(axis=3)
    covered = np.tensordot(members / np.reshape(size, (-1, 1)), overlap, 1)
    terms = squares**2 / np.maximum(delta * squares + covered, np.finfo(float).tiny)
    return -np.vecdot(terms.sum(axis=2), ~members)
