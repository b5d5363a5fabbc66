"""Every likelihood model's derivatives, against finite differences and their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alviz import Logistic, Probit, Radial
from tests.reference import symbolic

MODELS = {
    "binary": (Logistic(), 3),
    "four classes": (Logistic(), 9),
    "quadratic": (Logistic(features="polynomial"), 6),
    "rbf": (Logistic(features="rbf", centres=[[0, 0], [1, 1]]), 6),
    "probit": (Probit(), 3),
    "radial": (Radial(), 2),
    "symbolic logistic": (symbolic("logistic"), 3),
    "symbolic, three classes": (symbolic("three classes"), 4),
    "symbolic, from probabilities": (symbolic("noisy"), 3),
}
every_model = pytest.mark.parametrize(("model", "d"), MODELS.values(), ids=MODELS)


def derivative(function, theta, h=1e-5):
    steps = h * np.eye(len(theta))
    return np.stack([function(theta + s) - function(theta - s) for s in steps], axis=-1) / (2 * h)


@every_model
@given(seed=st.integers(0, 999))
def test_gradient_and_hessian(model, d, seed):
    rng = np.random.default_rng(seed)
    theta, X = rng.normal(size=d), rng.normal(size=(7, 2))
    y = rng.integers(model.probabilities(theta, X).shape[1], size=7)
    slope = derivative(lambda t: model.log_likelihood(t, X, y), theta)
    np.testing.assert_allclose(model.gradient(theta, X, y), slope, atol=1e-6)
    bend = derivative(lambda t: model.gradient(t, X, y).sum(axis=0), theta)
    np.testing.assert_allclose(model.hessian(theta, X, y), bend, atol=1e-5)


@every_model
@given(seed=st.integers(0, 999), size=st.sampled_from([1, 10, 1000]))
def test_factors_give_the_covariance_of_the_score(model, d, seed, size):
    rng = np.random.default_rng(seed)
    theta, X = size * rng.normal(size=d), rng.normal(size=(7, 2))
    proba = model.probabilities(theta, X)
    scores = [model.gradient(theta, X, np.full(7, y)) for y in range(proba.shape[1])]
    expected = np.einsum("ny,ynd,yne->nde", proba, scores, scores)
    factors = model.factors(theta, X)
    assert factors.shape == (7, d, proba.shape[1] - 1)
    np.testing.assert_allclose(factors @ factors.mT, expected, atol=1e-12, rtol=1e-9)


def test_information_keeps_its_digits_where_probabilities_saturate():
    factors = Logistic().factors([0, 1], [[-100], [100]])
    np.testing.assert_allclose(factors[:, 0, 0] ** 2, np.exp(-100), rtol=1e-12)


@pytest.mark.parametrize(
    ("theta", "X", "y", "message"),
    [
        ([1, 2], [[0, 0]], [0], "needs 3, the intercept first"),
        ([1, 2, np.nan], [[0, 0]], [0], "finite"),
        ([1, 2, 3], [[0, np.nan]], [0], "only a Learner imputes"),
        ([1, 2, 3], [[0, 0]], [2], "class position"),
        ([1, 2, 3], [[0, 0]], ["yes"], "class position"),
    ],
)
def test_bad_arguments(theta, X, y, message):
    with pytest.raises(ValueError, match=message):
        Logistic().gradient(theta, X, y)
