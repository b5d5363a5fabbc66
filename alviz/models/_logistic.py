"""Logistic regression, for two classes or more."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from alviz._checks import RefusalError, look_up, real_number, whole_number
from alviz._display import count
from alviz.data._features import as_features
from alviz.models._basis import bump_width, bumps, monomials, spread_centres
from alviz.models._likelihood import LikelihoodModel, smoothed_frequencies
from alviz.models._newton import Fits, minimise
from alviz.models._softmax_fit import MAX_UNKNOWNS, fit_softmax
from alviz.models._softmax_loss import SoftmaxLoss, softmax_curvature

_FEATURE_KINDS = {kind: kind for kind in ("linear", "polynomial", "rbf")}


class Logistic(LikelihoodModel):
    """log[p(k | x) / p(0 | x)] = θₖ·φ(x), where φ(x) starts with 1 for the intercept.

    With its defaults it predicts as scikit-learn's `LogisticRegression()` does.

    Parameters
    ----------
    ridge : float
        The penalty ½·ridge·|w|² on everything but the intercepts, so 1/C. With three classes or
        more, w is the weights shifted to sum to zero, so no class is special. 0 gives the MLE.
    features : {"linear", "polynomial", "rbf"}
        The rest of φ(x): x itself, its monomials, or Gaussian bumps.
    degree : int
        The polynomial's degree.
    centres : int or array
        The bumps' centres, or how many to place by k-means. `fit` places them on its own X, and
        a Learner once on its whole pool.
    width : float, optional
        The bumps' standard deviation; by default it follows the spacing of the centres.

    Attributes
    ----------
    theta_ : array
        θ₁, θ₂, … end to end, each with its intercept first.
    classes_ : array
    converged_ : bool
        False if no single finite maximum exists, which needs a ridge of 0.
    """

    def __init__(
        self,
        ridge: float = 1.0,
        *,
        features: str = "linear",
        degree: int = 2,
        centres: Any = 20,
        width: float | None = None,
    ) -> None:
        self.ridge = ridge
        self.features = features
        self.degree = degree
        self.centres = centres
        self.width = width

    def _for_pool(self, X: np.ndarray) -> Self:
        real_number(self.ridge, "ridge")
        placed = clone(self).set_params(centres=self._place_centres(X))
        placed._width_of_design(X.shape[1])
        if self._kind() == "rbf" and self.width is None:
            placed.width = bump_width(placed._bump_centres(X.shape[1]))
        return placed

    def _kind(self) -> str:
        return look_up(self.features, _FEATURE_KINDS, "kind of features")

    def _place_centres(self, X: np.ndarray) -> Any:
        if self._kind() != "rbf" or np.ndim(self.centres) > 0:
            return self.centres
        return spread_centres(X, whole_number(self.centres, "centres", least=1))

    def _bump_centres(self, n_features: int) -> np.ndarray:
        centres = self.centres if np.ndim(self.centres) > 0 else getattr(self, "centres_", 0)
        if np.ndim(centres) == 0:
            raise ValueError("The bumps have no places yet: fit the model, or pass centres=points.")
        centres = as_features(centres, "centres")
        if centres.shape[1] != n_features:
            raise ValueError(
                f"The centres have {count(centres.shape[1], 'feature')}, but X has {n_features}."
            )
        return centres

    def _width_of_design(self, n_features: int) -> int:
        kind = self._kind()
        if kind == "linear":
            return 1 + n_features
        if kind == "rbf":
            return 1 + len(self._bump_centres(n_features))
        width = math.comb(n_features + whole_number(self.degree, "degree", least=1), n_features)
        if width > MAX_UNKNOWNS:
            raise RefusalError(
                f"A polynomial of degree {self.degree} in {n_features} features has {width:,} "
                f"terms, and the limit is {MAX_UNKNOWNS:,}. Lower the degree, or use RBF features."
            )
        return width

    def _design(self, X: np.ndarray) -> np.ndarray:
        """φ(x), with the points along the last axis: (…, m, N)."""
        kind = self._kind()
        if kind == "polynomial":
            X = monomials(X, int(self.degree))
        elif kind == "rbf":
            centres = self._bump_centres(X.shape[-1])
            width = bump_width(centres) if self.width is None else self.width
            X = bumps(X, centres, real_number(width, "width", strict=True))
        design = np.ones((*X.shape[:-2], 1 + X.shape[-1], X.shape[-2]))
        design[..., 1:, :] = X.mT
        return design

    def _count_classes(self, n_parameters: int, n_features: int) -> int:
        width = self._width_of_design(n_features)
        if n_parameters == 0 or n_parameters % width:
            raise ValueError(
                f"theta has {count(n_parameters, 'entry', 'entries')}, but with "
                f"{count(n_features, 'feature')} this model needs {width}, the intercept first "
                f"(and {width} more for each class after the second)."
            )
        return 1 + n_parameters // width

    def _count_parameters(self, n_classes: int, n_features: int) -> int:
        return (n_classes - 1) * self._width_of_design(n_features)

    def _fit(
        self, X: np.ndarray, codes: np.ndarray, classes: np.ndarray, previous: Self | None
    ) -> None:
        ridge = real_number(self.ridge, "ridge")
        self.centres_ = self._place_centres(X)
        self.classes_, self.n_features_in_, self.converged_ = classes, X.shape[1], True
        weights = np.zeros((max(len(classes) - 1, 0), self._width_of_design(X.shape[1])))
        if len(codes) == 0 or codes.min() == codes.max():
            frequencies = smoothed_frequencies(codes, len(classes))
            weights[:, 0] = np.log(frequencies[1:] / frequencies[:1])
        else:
            design, found = self._design(X), False
            if previous is not None and previous.theta_.size == weights.size:
                warm, found = fit_softmax(
                    design, codes, previous.theta_.reshape(weights.shape), ridge
                )
            # Where no maximum exists, the stopping place depends on the start: so start cold.
            weights, self.converged_ = (
                (warm, True) if found else fit_softmax(design, codes, weights, ridge)
            )
        self.theta_ = weights.ravel()

    def _fit_many(self, X: np.ndarray, counts: np.ndarray, start: np.ndarray) -> Fits:
        totals = counts.sum(axis=1)
        unit = 1 / totals.sum(axis=1, keepdims=True)
        loss = SoftmaxLoss(self._design(X), counts[:, 1:] * unit[:, None], totals * unit)
        return minimise(loss, np.tile(start, (len(counts), 1)), tolerance=1e-10)

    def _log_probabilities(self, theta: np.ndarray, X: np.ndarray) -> np.ndarray:
        return _log_softmax(theta, self._design(X)).mT

    def _gradient(self, theta: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
        design = self._design(X)
        proba = np.exp(_log_softmax(theta, design))
        residual = (np.arange(len(proba))[:, None] == y) - proba
        return np.einsum("kn,mn->nkm", residual[1:], design).reshape(len(X), len(theta))

    def _hessian(
        self, theta: np.ndarray, X: np.ndarray, y: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        design = self._design(X)
        proba = np.exp(_log_softmax(theta, design))[None, 1:]
        return -softmax_curvature(design, proba, weights * proba)[0]

    def _factors(self, theta: np.ndarray, X: np.ndarray) -> np.ndarray:
        """L ⊗ φ(x), where L·L' = diag(p) − pp' over classes 1, 2, …

        With s = √p, L = diag(s)·(Id − ss' / (1 + √p₀)). Its diagonal is written so that nothing
        cancels when one class takes nearly all the probability.
        """
        design = self._design(X)
        proba = np.exp(_log_softmax(theta, design))
        root, rest = np.sqrt(proba), proba[1:]
        others = (1 - np.eye(len(proba)))[1:] @ proba
        mixing = -rest[:, None] * root[1:]
        np.einsum("kkn->kn", mixing)[:] = root[1:] * (others + root[0])
        mixing /= 1 + root[0]
        return np.einsum("kjn,mn->njkm", mixing, design).reshape(len(X), len(rest), len(theta)).mT


def _log_softmax(theta: np.ndarray, design: np.ndarray) -> np.ndarray:
    """log p(y | x, θ), shape (…, c, N)."""
    weights = theta.reshape(*theta.shape[:-1], -1, len(design))
    logits = np.zeros((*weights.shape[:-2], weights.shape[-2] + 1, design.shape[1]))
    logits[..., 1:, :] = weights @ design
    logits -= logits.max(axis=-2, keepdims=True)
    logits -= np.log(np.exp(logits).sum(axis=-2, keepdims=True))
    return logits
