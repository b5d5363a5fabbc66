"""One simulation at one sample size."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from scipy.special import stdtrit

from alviz._checks import read_only
from alviz.claims._claim import Claim
from alviz.claims._setting import Setting
from alviz.claims._simulator import estimates

CONFIDENCE = 0.99


@dataclass(frozen=True, eq=False)
class Trial:
    """The measured side at one n, with its 99% interval.

    `samples` has a row for each replicate, NaN for the `missing` ones that have no MLE.
    """

    n: int
    measured: float
    interval: tuple[float, float]
    missing: int
    samples: np.ndarray = field(repr=False)


def run_trial(claim: Claim, setting: Setting, n: int, replicates: int, seed: int) -> Trial:
    samples = read_only(estimates(setting, n, replicates, seed))
    usable = samples[~np.isnan(samples[:, 0])]
    missing = replicates - len(usable)
    if len(usable) < 2:
        return Trial(n, np.nan, (np.nan, np.nan), missing, samples)
    values = claim.measure(setting, n, usable)
    mean = float(values.mean())
    quantile = stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2)
    half_width = float(quantile * values.std(ddof=1) / np.sqrt(len(values)))
    return Trial(n, mean, (mean - half_width, mean + half_width), missing, samples)
