"""The mean negative log-likelihood of any model, from its log-odds and their derivatives."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from alviz.models._softmax import normalise


class Expansion(NamedTuple):
    """The log-odds η against class 0 at each of r values of θ, to second order.

    Attributes
    ----------
    logits : (r, c − 1, N)
    slopes : (r, c − 1, d, N)
        ∇η. The first axis has length 1 if every θ has the same.
    bend
        Maps weights (r, c − 1, N) to Σ weight·∇²η, shape (r, d, d). None if η is linear in θ.
    """

    logits: np.ndarray
    slopes: np.ndarray
    bend: Callable[[np.ndarray], np.ndarray] | None


@dataclass(frozen=True)
class CurvedLoss:
    """−Σ share·log p(y | x, θ) + ½·Σ ridge·(θ − centre)², with `shares` of shape (r, c, N)."""

    expand: Callable[[np.ndarray, np.ndarray], Expansion]
    X: np.ndarray
    shares: np.ndarray
    ridge: np.ndarray | None = None
    centre: np.ndarray | float = 0.0

    def evaluate(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        loss, gradient, expected, bend = self.derivatives(theta)
        if self.ridge is not None:
            pull = self.ridge * (theta - self.centre)
            loss, gradient = loss + 0.5 * np.vecdot(pull, theta - self.centre), gradient + pull
            expected = expected + np.diag(self.ridge)
        if bend is None:
            return loss, gradient, expected
        # Far from a maximum the Hessian can point uphill, and the information never does.
        exact = expected + bend
        convex = np.linalg.eigvalsh(np.where(np.isfinite(exact), exact, 0))[:, 0] > 0
        return loss, gradient, np.where(convex[:, None, None], exact, expected)

    def derivatives(
        self, theta: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]:
        """Without the ridge: the loss, its gradient, and the two parts of its Hessian.

        With J = ∇η they are J'(diag p − pp')J, which is the information, and Σ (p − y)·∇²η.
        """
        logits, slopes, bend = self.expand(theta, self.X)
        totals, shares = self.shares.sum(axis=1), self.shares[:, 1:]
        log_sum, proba = normalise(logits)
        loss = np.vecdot(totals, log_sum) - np.vecdot(shares, logits).sum(axis=1)
        expected = totals[:, None] * proba
        excess, blocks = expected - shares, range(logits.shape[1])
        if len(slopes) == 1:
            gradient = sum(excess[:, k] @ slopes[0, k].T for k in blocks)
        else:
            gradient = (slopes @ excess[..., None]).sum(axis=1)[..., 0]
        information = np.zeros((*theta.shape, theta.shape[1]))
        for j in blocks:
            for k in blocks[j:]:
                weight = expected[:, j] * ((j == k) - proba[:, k])
                block = weighted_outer(slopes[:, j], slopes[:, k], weight)
                information += block if j == k else block + block.mT
        return loss, np.asarray(gradient), information, None if bend is None else bend(excess)

    def movement(self, theta: np.ndarray, step: np.ndarray) -> np.ndarray:
        slopes = self.expand(theta, self.X).slopes
        change = step @ slopes[0] if len(slopes) == 1 else (step[:, None, None] @ slopes)[:, :, 0]
        change = change.swapaxes(0, 1) if len(slopes) == 1 else change
        return (np.abs(change) * self.shares.any(axis=1, keepdims=True)).max(axis=(1, 2))

    def settled(self, theta: np.ndarray, step: np.ndarray) -> np.ndarray:
        """θ must hold still as well as the log-odds, which may level off while θ runs away."""
        still = (np.abs(step) < 1e-3 * (1 + np.abs(theta))).all(axis=1)
        return still & (self.movement(theta, step) < 0.5)

    def take(self, which: np.ndarray) -> CurvedLoss:
        X = self.X if self.X.ndim == 2 else self.X[which]
        return replace(self, X=X, shares=self.shares[which])


def weighted_outer(left: np.ndarray, right: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Σ weight·left·right' over the points, for (r or 1, d, N) factors and (r, N) weights."""
    d = left.shape[1]
    if len(left) == 1 and d <= min(len(weight), 12):  # one product with a table serves every set
        return (weight @ (left[0, :, None] * right[0]).reshape(d * d, -1).T).reshape(-1, d, d)
    return (left * weight[:, None]) @ right.mT
