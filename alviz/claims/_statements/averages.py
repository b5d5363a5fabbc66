"""Statements about averages over a sample, which need no fit."""

import numpy as np

from alviz._checks import real_number
from alviz.claims._claim import Claim
from alviz.claims._replicates import Replicates
from alviz.claims._setting import PremiseError, Setting
from alviz.claims._statements.common import (
    FAITHFUL,
    INDEPENDENT,
    ONE_SQUARE,
    centred_normal,
    vanishing,
)


def _deviations(setting: Setting) -> np.ndarray:
    """ℓ(θ₀; x, y) − E ℓ for each pair of q."""
    X, y, weights = setting._pairs(setting.q)
    values = setting.model._log_probabilities(setting.theta, X)[np.arange(len(y)), y]
    return values - weights @ values


def _variance(setting: Setting) -> float:
    variance = float(setting._cells(setting.q).ravel() @ setting._once(_deviations) ** 2)
    if variance < 1e-24:
        raise PremiseError("The log-likelihood is the same for every pair here. Try another θ.")
    return variance


def _error_of_the_mean(run: Replicates) -> np.ndarray:
    return run.average(lambda X, y: run.setting._once(_deviations))


def _mean_score(run: Replicates) -> np.ndarray:
    """In units of the score's root mean square, so that the features' units do not count."""
    X, y, weights = run.setting._pairs(run.q)
    scores = run.model._gradient(run.theta, X, y)
    return run.average(lambda *_: scores) / _units(weights @ scores**2)


def _gap_between_forms(run: Replicates) -> np.ndarray:
    X, y, _ = run.setting._pairs(run.q)
    scores, gaps = run.model._gradient(run.theta, X, y), []
    for shares in run.counts.reshape(run.size, -1) / run.n:
        square = (scores.T * shares) @ scores
        gaps.append(_relative_gap(-run.model._hessian(run.theta, X, y, shares), square))
    return np.array(gaps)


def _error_of_the_pool(run: Replicates) -> np.ndarray:
    delta = real_number(run.options["delta"], "delta")
    shares = run.rng.multinomial(run.n, run.p.weights, (run.size, 1)) / run.n
    thetas = np.tile(run.theta, (run.size, 1))
    pools = run.model._informations(thetas, run.p.points, shares) + delta * np.eye(len(run.theta))
    return _relative_gap(pools, run.setting.information_p)


def _relative_gap(matrix: np.ndarray, target: np.ndarray) -> np.ndarray:
    """‖A − B‖ / √d, once both are scaled to give B a unit diagonal."""
    units = _units(np.diag(target))
    return np.linalg.norm((matrix - target) / np.outer(units, units), axis=(-2, -1)) / np.sqrt(
        len(target)
    )


def _units(squares: np.ndarray) -> np.ndarray:
    return np.sqrt(np.where(squares > 0, squares, 1))


CLAIMS = [
    Claim(
        "law-of-large-numbers",
        lambda run: _error_of_the_mean(run) / np.sqrt(_variance(run.setting)),
        **vanishing(),
        statement=(
            "An average of independent draws settles on their expectation. Here a draw is the "
            "log-likelihood ℓ(θ₀; x, y) of one training pair."
        ),
        source="Sourati et al., Theorem 8",
        assumptions=f"{INDEPENDENT} The expectation is finite.",
        names=("error of the average, in SDs of one draw", "no error"),
    ),
    Claim(
        "central-limit-theorem",
        _error_of_the_mean,
        _variance,
        summary="variance",
        rate=0.5,
        law=lambda setting: centred_normal(_variance(setting)),
        statement=(
            "√n times the error of an average becomes normal, with the variance of one draw. Here "
            "a draw is the log-likelihood ℓ(θ₀; x, y) of one training pair."
        ),
        source="Sourati et al., Theorem 9",
        assumptions=f"{INDEPENDENT} The variance is finite.",
        names=("variance of √n·(average − mean)", "variance of one draw"),
        defaults=ONE_SQUARE,
    ),
    Claim(
        "zero-mean-score",
        _mean_score,
        **vanishing(),
        statement="At the true θ the score ∇ℓ has mean zero, so its average over n pairs vanishes.",
        source="Sourati et al., section 3.1, after (7)",
        assumptions=FAITHFUL,
        names=("length of the average score, in SDs", "zero"),
    ),
    Claim(
        "information-two-forms",
        _gap_between_forms,
        **vanishing(),
        statement=(
            "The mean of ∇ℓ·∇ℓᵀ equals the mean of −∇²ℓ: the score's spread and the likelihood's "
            "curvature are the same matrix, the Fisher information."
        ),
        source="Sourati et al., (10) and (11)",
        assumptions=FAITHFUL,
        names=("relative gap between the two averages", "no gap"),
    ),
    Claim(
        "monte-carlo-information",
        _error_of_the_pool,
        **vanishing(delta=0.0),
        statement=(
            "The mean information of a pool of n points drawn from p, plus δ·Id, approaches I_p. "
            "It needs no labels."
        ),
        source="Sourati et al., (30)",
        assumptions="The pool is drawn independently from p, and δ is negligible: it is a bias.",
        names=("relative gap between Î(pool) and I_p", "no gap"),
    ),
]
