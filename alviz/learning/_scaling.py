"""From the user's units to the model's."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from alviz._checks import read_only
from alviz.data._features import pool_sd


@dataclass(frozen=True)
class Scaling:
    """Fills gaps with the pool's column means, and may standardise by the pool's mean and SD."""

    fill: np.ndarray
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, pool: np.ndarray, standardize: bool) -> Scaling:
        mean = np.nansum(pool, axis=0) / np.maximum((~np.isnan(pool)).sum(axis=0), 1)
        if not standardize:
            return cls(mean, np.zeros_like(mean), np.ones_like(mean))
        return cls(mean, mean, pool_sd(np.where(np.isnan(pool), mean, pool), mean))

    def impute(self, X: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(X), self.fill, X)

    def restore(self, X: np.ndarray) -> np.ndarray:
        return X * self.scale + self.centre

    def apply(self, X: np.ndarray) -> np.ndarray:
        return read_only((self.impute(X) - self.centre) / self.scale)
