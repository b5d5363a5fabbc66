"""One simulation at one sample size, run block by block."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import stdtrit

from alviz._checks import read_only
from alviz._random import Stream, generator
from alviz.claims._claim import Claim
from alviz.claims._laws import LEVEL
from alviz.claims._replicates import NoEstimateError, Replicates
from alviz.claims._setting import Setting

_BLOCK_WORK = 50_000_000  # multiplications in one Newton step of a block


@dataclass(frozen=True, eq=False)
class Trial:
    """The measured side at one n, with its 99% interval.

    `samples` has an entry for each replicate, NaN for the `missing` ones.
    """

    n: int
    measured: float
    interval: tuple[float, float]
    missing: int
    samples: np.ndarray = field(repr=False)
    estimates: np.ndarray | None = field(default=None, repr=False)

    @property
    def usable(self) -> np.ndarray:
        return self.samples[_complete(self.samples)]


class Simulation:
    """Working memory is that of one block, however many replicates there are."""

    def __init__(self, claim: Claim, setting: Setting, n: int, replicates: int, seed: int) -> None:
        self.claim, self.setting, self.n, self.seed = claim, setting, n, seed
        self.done, self.total = 0, replicates
        points = max(len(setting.p.points), len(setting.q.points))
        most = np.clip(_BLOCK_WORK // (points * max(len(setting.theta) ** 2, 25)), 10, 250)
        self._blocks = math.ceil(replicates / most)
        self._values: list[np.ndarray] = []
        self._estimates: list[np.ndarray] = []
        self._yes_or_no = True

    def advance(self) -> None:
        block = len(self._values)
        size = self.total * (block + 1) // self._blocks - self.done
        rng = generator(self.seed, Stream.SIMULATION, self.n, block)
        run = Replicates(self.setting, self.n, size, rng)
        try:
            values = self._checked(self.claim.simulate(run), run)
        except NoEstimateError:
            values = np.full(size, np.nan)
        self._values.append(values * float(self.n) ** self.claim.rate)
        if run._fitted is not None:
            self._estimates.append(run._fitted)
        self.done += size

    def finish(self) -> Trial:
        while self.done < self.total:
            self.advance()
        return self.trial()

    def trial(self) -> Trial:
        """Of the replicates so far."""
        shape = max((block.shape[1:] for block in self._values), default=())
        blocks = [
            block if block.shape[1:] == shape else np.full((len(block), *shape), np.nan)
            for block in self._values
        ]
        samples = read_only(np.concatenate([np.empty((0, *shape)), *blocks]))
        usable = samples[_complete(samples)]
        measured, low, high = summarise(usable, self.claim.summary)
        if self._yes_or_no and len(usable) > 1 and self.claim.summary == "mean":
            low, high = stats.binomtest(int((usable > 0).sum()), len(usable)).proportion_ci(LEVEL)
            low, high = (float(end * self.n**self.claim.rate) for end in (low, high))
        estimates = read_only(np.concatenate(self._estimates)) if self._estimates else None
        return Trial(self.n, measured, (low, high), len(samples) - len(usable), samples, estimates)

    def _checked(self, result: Any, run: Replicates) -> np.ndarray:
        exists = run._exists
        wanted = f"simulate must return one value for each of the block's {run.size} replicates"
        try:
            given = np.asarray(result)
            values = given.astype(float)
        except (TypeError, ValueError):
            raise TypeError(f"The claim's {wanted}, not {type(result).__name__}.") from None
        if values.ndim not in (1, 2) or len(values) not in (run.size, exists.sum()):
            found = "None" if result is None else f"shape {values.shape}"
            raise ValueError(f"The claim's {wanted} (run.size), but it returned {found}.")
        if values.ndim == 2 and values.shape[1] == 1:
            values = values[:, 0]
        if values.ndim == 2 and self.claim.summary == "mean":
            raise ValueError(
                "The claim's simulate returned vectors, and a mean needs one number a replicate. "
                "Reduce them, or pass summary='variance' or 'absolute'."
            )
        self._yes_or_no &= given.dtype == bool
        full = np.full((run.size, *values.shape[1:]), np.nan)
        full[exists] = values[exists] if len(values) == run.size else values
        return full


def summarise(values: np.ndarray, summary: str) -> tuple[float, float, float]:
    """The measured number, and its 99% interval by Student's t on each replicate's share."""
    size = len(values)
    if size < 2:
        return math.nan, math.nan, math.nan
    shares, table = values, values.reshape(size, -1)
    if summary == "variance":
        shares = ((table - table.mean(axis=0)) ** 2).sum(axis=1) * size / (size - 1)
    elif summary == "absolute":
        shares = np.linalg.norm(table, axis=1)
    mean = float(shares.mean())
    reach = float(stdtrit(size - 1, (1 + LEVEL) / 2) * shares.std(ddof=1) / np.sqrt(size))
    low = mean - reach if summary == "mean" else max(mean - reach, 0)
    return mean, low, mean + reach


def _complete(samples: np.ndarray) -> np.ndarray:
    finite = np.isfinite(samples)
    return finite if samples.ndim == 1 else finite.all(axis=1)
