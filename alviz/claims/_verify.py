"""Running a claim's experiment."""

from typing import Any

from alviz._checks import look_up, whole_number
from alviz.claims._claim import Claim
from alviz.claims._judge import judge
from alviz.claims._likelihood_ratio import FIR_BOUND
from alviz.claims._setting import make_setting
from alviz.claims._trial import run_trial
from alviz.claims._verdict import Verdict

CLAIMS = {claim.id: claim for claim in (FIR_BOUND,)}

MAX_N = 10**9
MAX_REPLICATES = 10**6


def verify(
    claim: str | Claim,
    *,
    model: Any = None,
    theta: Any = None,
    p: Any = None,
    q: Any = None,
    n: int = 100_000,
    replicates: int = 4_000,
    seed: int = 0,
) -> Verdict:
    """Test a claim by simulation.

    Parameters
    ----------
    claim : str
        Its id: "fir-bound".
    model : str or Logistic
        Fitted by maximum likelihood, whatever its ridge, since the theorems are about the MLE.
    theta : array
        The true parameter. By default a fitted model's `theta_`, else (0.5, 1.5, −1).
    p, q
        Where test points and training points come from: a frozen scipy.stats distribution (or a
        list, one a feature), a Dataset, an array of points, or (points, weights). By default p is
        N(0, Id), and q is N((1, 0, …), 4·Id), or p itself if p is a set of points.
    n : int
        The size of each training set.
    replicates : int
        How many training sets to draw.
    seed : int
    """
    tested = claim if isinstance(claim, Claim) else look_up(claim, CLAIMS, "claim")
    n = whole_number(n, "n", least=1, most=MAX_N)
    replicates = whole_number(replicates, "replicates", least=2, most=MAX_REPLICATES)
    seed = whole_number(seed, "seed")
    setting = make_setting(model, theta, p, q)
    predicted = tested.predict(setting)
    outcome, reason, trials = judge(
        lambda size: run_trial(tested, setting, size, replicates, seed), n, predicted, tested.margin
    )
    return Verdict(outcome, reason, predicted, tested, setting, seed, trials)
