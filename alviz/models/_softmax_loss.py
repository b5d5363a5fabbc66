"""The mean negative log-likelihood of the logistic model, for a stack of training sets."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from alviz.models._softmax import normalise


@dataclass(frozen=True)
class SoftmaxLoss:
    """−Σ share·log p(y | x, θ) + ½·θ'Pθ.

    Points run along the last axis, which keeps NumPy's inner loops long.

    Attributes
    ----------
    design : (m, N) if the training sets share their points, else (r, m, N)
        The features φ(x).
    shares : (r, c − 1, N)
        The part of each training set that lies at a point and has class 1, 2, …
    totals : (r, N)
        The part that lies at a point, whatever its class.
    penalty : (d, d) or None
    """

    design: np.ndarray
    shares: np.ndarray
    totals: np.ndarray
    penalty: np.ndarray | None = None

    def evaluate(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        logits = self._logits(theta)
        log_sum, proba = normalise(logits)
        loss = np.vecdot(self.totals, log_sum) - np.vecdot(self.shares, logits).sum(axis=1)
        expected = self.totals[:, None, :] * proba
        gradient = _times(expected - self.shares, self.design.mT).reshape(theta.shape)
        curvature = softmax_curvature(self.design, proba, expected)
        if self.penalty is not None:
            pull = theta @ self.penalty
            loss += 0.5 * np.vecdot(theta, pull)
            gradient += pull
            curvature += self.penalty
        return loss, gradient, curvature

    def movement(self, theta: np.ndarray, step: np.ndarray) -> np.ndarray:
        return (np.abs(self._logits(step)) * (self.totals[:, None, :] > 0)).max(axis=(1, 2))

    def settled(self, theta: np.ndarray, step: np.ndarray) -> np.ndarray:
        """Whether each step moves no log-odds by much, which is exact for this loss.

        If a step moves none by 1, the linearised probabilities lie inside (0, 1) and solve the
        score equations, which no separable sample allows.
        """
        return self.movement(theta, step) < 0.5

    def take(self, which: np.ndarray) -> SoftmaxLoss:
        design = self.design if self.design.ndim == 2 else self.design[which]
        return replace(self, design=design, shares=self.shares[which], totals=self.totals[which])

    def _logits(self, theta: np.ndarray) -> np.ndarray:
        return _times(theta.reshape(len(theta), self.shares.shape[1], -1), self.design)


def softmax_curvature(design: np.ndarray, proba: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Σ weight·(diag p − pp') ⊗ φφ' for each training set, where `expected` is weight·p."""
    sets, blocks, _ = proba.shape
    width = design.shape[-2]
    # With shared points and few features, one product with the table of φφ' serves every set.
    tabulate = design.ndim == 2 and width <= min(sets, 12)
    if tabulate:
        outer = (design[:, None] * design).reshape(width**2, -1).T
    curvature = np.empty((sets, blocks, width, blocks, width))
    for j in range(blocks):
        for k in range(j, blocks):
            weight = expected[:, j] * ((j == k) - proba[:, k])
            if tabulate:
                block = (weight @ outer).reshape(sets, width, width)
            else:
                block = (design * weight[:, None, :]) @ design.mT
            curvature[:, j, :, k] = curvature[:, k, :, j] = block
    return curvature.reshape(sets, blocks * width, blocks * width)


def _times(stack: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """stack @ matrix, as one large product where the matrix is shared."""
    if matrix.ndim == 3:
        return stack @ matrix
    return (stack.reshape(-1, stack.shape[-1]) @ matrix).reshape(*stack.shape[:-1], -1)
