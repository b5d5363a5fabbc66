"""The posterior of a cluster's mean, and upper credible bounds on the two criteria.

By symmetry they depend only on T and on the minority's count, min(S, T − S).
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import betainc, betaincc, betainccinv

from alviz.optimism._arguments import as_delta, as_tallies
from alviz.optimism._level_sets import solved_bound
from alviz.optimism._loss import gain_against_lead


def posterior(n: Any, successes: Any) -> Any:
    """The law of μ after n samples, from a uniform prior: Beta(successes + 1, n − successes + 1).

    A frozen scipy.stats distribution. Collet and Pietquin, section 4.3.
    """
    from scipy import stats  # slow to import, and no rule needs it

    T, S = as_tallies(n, successes)
    return stats.beta(S + 1, T - S + 1)


def independent_bound(n: Any, successes: Any, delta: float) -> Any:
    """OALC-DI's score: the Uᵢ with P(Cᵢ(μ, n) > Uᵢ) = δ under the posterior. Broadcasts.

    It is a quantile of the criterion itself. Cᵢ peaks between μ = ½ and each end, so its values at
    the ends of an interval for μ are no bound. Our reconstruction of Collet and Pietquin,
    section 4.3.
    """
    T, S = as_tallies(n, successes)
    return independent_quantile(T, np.minimum(S, T - S), as_delta(delta))[()]


def dependent_bound(n: Any, successes: Any, delta: float) -> Any:
    """OALC-DD's score: the U_d with P(C_d(μ, n, successes) > U_d) = δ under the posterior.

    It is negative once the label is wrong with a probability below δ. Broadcasts. Our
    reconstruction of Collet and Pietquin, section 4.3.
    """
    T, S = as_tallies(n, successes)
    return dependent_quantile(T, np.minimum(S, T - S), as_delta(delta))[()]


def chance_wrong(T: np.ndarray, minority: np.ndarray) -> np.ndarray:
    """e, the posterior probability that the majority is on the wrong side of ½."""
    return betainc(T - minority + 1, minority + 1, 0.5)


def posterior_regret(T: np.ndarray, minority: np.ndarray) -> np.ndarray:
    """E[(2r − 1)⁺], where r ~ Beta(a, b) is the chance that a sample contradicts the label."""
    a, b = minority + 1, T - minority + 1
    return 2 * a / (T + 2) * betainc(b, a + 1, 0.5) - betainc(b, a, 0.5)


def independent_quantile(
    T: np.ndarray, minority: np.ndarray, delta: float, solve: Callable = solved_bound
) -> np.ndarray:
    """`independent_bound`, unchecked. With no sample, Uᵢ = (1 − δ)·arcsin(1 − δ)/π."""
    bound = np.full(T.shape, (1 - delta) * np.arcsin(1 - delta) / np.pi)
    if (seen := T > 0).any():
        bound[seen] = solve(T[seen], minority[seen], delta)
    return bound


def dependent_quantile(T: np.ndarray, minority: np.ndarray, delta: float) -> np.ndarray:
    """`dependent_bound`, unchecked: the U_d with P(C_d > U_d) = δ."""
    bound = _from_upper_tail(T, minority, delta)
    negative = (2 * minority < T) & (chance_wrong(T, minority) < delta * (1 - 1e-12))
    if negative.any():
        bound[negative] = _from_both_tails(T[negative], minority[negative], delta)
    return bound


def guarded_quantile(T: np.ndarray, minority: np.ndarray, delta: float) -> np.ndarray:
    """U_d where it is positive. Elsewhere the cluster is settled, and this is −e."""
    score = -np.maximum(chance_wrong(T, minority), 1e-290)
    open_ = (2 * minority == T) | (-score > delta * (1 + 1e-12))
    score[open_] = _from_upper_tail(T[open_], minority[open_], delta)
    return score


def _from_upper_tail(T: np.ndarray, minority: np.ndarray, delta: float) -> np.ndarray:
    """C_d rises with r above ½, so it maps quantile to quantile. A tie has two such tails."""
    lead = T - 2 * minority
    r = betainccinv(minority + 1, T - minority + 1, np.where(lead == 0, delta / 2, delta))
    return gain_against_lead(r, lead)


def _from_both_tails(T: np.ndarray, minority: np.ndarray, delta: float) -> np.ndarray:
    """Below r = ½, C_d has a trough. It is equal at r₂ = (1 − zᵈ)/(2 − 2zᵈ⁺¹) and r₁ = z·r₂."""

    def ends(depth: np.ndarray, lead: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        log_z = -np.exp(depth)
        upper = np.expm1(lead * log_z) / (2 * np.expm1((lead + 1) * log_z))
        return np.exp(log_z) * upper, upper

    def surplus(depth: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        lower, upper = ends(depth, b - a)
        return betainc(a, b, lower) + betaincc(a, b, upper) - delta

    a, b = minority + 1, T - minority + 1
    root = find_root(surplus, (-45, 6.5), args=(a, b), tolerances={"xatol": 1e-13})
    return gain_against_lead(ends(root.x, b - a)[0], b - a)
