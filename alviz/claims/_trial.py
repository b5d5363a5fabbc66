"""One simulation at one sample size, run block by block."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from scipy.special import stdtrit

from alviz._checks import read_only
from alviz._parallel import Pieces, block_sizes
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


class Block(NamedTuple):
    """The values of some replicates, their MLEs if any were fitted, and if they are yes or no."""

    values: np.ndarray
    estimates: np.ndarray | None
    yes_or_no: bool


class Simulation:
    """Working memory is that of one block a worker, however many replicates there are."""

    def __init__(
        self,
        claim: Claim,
        setting: Setting,
        n: int,
        replicates: int,
        seed: int,
        n_jobs: int | None = 1,
    ) -> None:
        self.claim, self.n = claim, n
        self.done, self.total = 0, replicates
        points = max(len(setting.p.points), len(setting.q.points))
        most = np.clip(_BLOCK_WORK // (points * max(len(setting.theta) ** 2, 25)), 10, 250)
        sizes = block_sizes(replicates, int(most))
        work = partial(_simulate_block, claim, setting, n, seed, sizes)
        self._coming = Pieces(work, len(sizes), n_jobs)
        self._blocks: list[Block] = []

    def advance(self) -> None:
        self._blocks.append(self._coming.take())
        self.done += len(self._blocks[-1].values)

    def finish(self) -> Trial:
        while self.done < self.total:
            self.advance()
        return self.trial()

    def trial(self) -> Trial:
        """Of the replicates so far."""
        values = [block.values for block in self._blocks]
        fitted = [block.estimates for block in self._blocks if block.estimates is not None]
        shape = max((block.shape[1:] for block in values), default=())
        blocks = [
            block if block.shape[1:] == shape else np.full((len(block), *shape), np.nan)
            for block in values
        ]
        samples = read_only(np.concatenate([np.empty((0, *shape)), *blocks]))
        usable = samples[_complete(samples)]
        measured, low, high = summarise(usable, self.claim.summary)
        yes_or_no = all(block.yes_or_no for block in self._blocks)
        if yes_or_no and len(usable) > 1 and self.claim.summary == "mean":
            low, high = stats.binomtest(int((usable > 0).sum()), len(usable)).proportion_ci(LEVEL)
            low, high = (float(end * self.n**self.claim.rate) for end in (low, high))
        estimates = read_only(np.concatenate(fitted)) if fitted else None
        return Trial(self.n, measured, (low, high), len(samples) - len(usable), samples, estimates)


def _simulate_block(
    claim: Claim, setting: Setting, n: int, seed: int, sizes: list[int], block: int
) -> Block:
    run = Replicates(setting, n, sizes[block], generator(seed, Stream.SIMULATION, n, block))
    try:
        return _checked(claim, claim.simulate(run), run)
    except NoEstimateError:
        return Block(np.full(run.size, np.nan), run._fitted, True)


def _checked(claim: Claim, result: Any, run: Replicates) -> Block:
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
    if values.ndim == 2 and claim.summary == "mean":
        raise ValueError(
            "The claim's simulate returned vectors, and a mean needs one number a replicate. "
            "Reduce them, or pass summary='variance' or 'absolute'."
        )
    full = np.full((run.size, *values.shape[1:]), np.nan)
    full[exists] = values[exists] if len(values) == run.size else values
    return Block(full * float(run.n) ** claim.rate, run._fitted, given.dtype == bool)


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
