"""The world that a claim is tested in: a model, its true θ, and the marginals p and q."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from alviz._checks import read_only
from alviz._display import count
from alviz.claims._marginal import Marginal, as_marginal, count_features, is_distribution
from alviz.fisher._information import information
from alviz.models._likelihood import LikelihoodModel
from alviz.models._registry import as_likelihood_model

_DEFAULT_THETA = (0.5, 1.5, -1.0)


@dataclass(frozen=True, eq=False)
class Setting:
    """Training points come from `q`, test points from `p`, and labels from the model at `theta`."""

    model: LikelihoodModel
    theta: np.ndarray
    p: Marginal
    q: Marginal

    @property
    def information_p(self) -> np.ndarray:
        return _information(self.model, self.theta, self.p)

    @property
    def information_q(self) -> np.ndarray:
        return _information(self.model, self.theta, self.q)


def make_setting(model: Any = None, theta: Any = None, p: Any = None, q: Any = None) -> Setting:
    """Check a user's options and fill in the rest."""
    model = deepcopy(as_likelihood_model("logistic" if model is None else model))
    if theta is None:
        theta = getattr(model, "theta_", _DEFAULT_THETA)
    n_features = _count_features(model, theta, p, q)
    theta, _ = model._checked(theta, np.zeros((1, n_features)))
    if p is None:
        p = stats.multivariate_normal(np.zeros(n_features))
    if q is None:
        shifted = stats.multivariate_normal(np.eye(n_features)[0], 4)
        q = shifted if is_distribution(p) else p
    measure = partial(_information, model, theta)
    return Setting(
        model, read_only(theta), as_marginal(p, "p", measure), as_marginal(q, "q", measure)
    )


def _information(model: LikelihoodModel, theta: np.ndarray, marginal: Marginal) -> np.ndarray:
    return information(model, theta, marginal.points, weights=marginal.weights)


def _count_features(model: LikelihoodModel, theta: Any, p: Any, q: Any) -> int:
    sizes = [
        count_features(given, name) for name, given in [("p", p), ("q", q)] if given is not None
    ]
    if len(set(sizes)) > 1:
        raise ValueError(f"p has {count(sizes[0], 'feature')}, but q has {sizes[1]}.")
    if sizes:
        return sizes[0]
    if hasattr(model, "n_features_in_"):
        return model.n_features_in_
    d = np.size(theta)
    # The plane if θ suits it, else a binary linear model.
    return 2 if d < 2 or d % model._count_parameters(2, 2) == 0 else d - 1
