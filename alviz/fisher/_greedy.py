"""What adding one point does to the Fisher information ratio."""

import numpy as np


def trace_after_adding(factors: np.ndarray, base: np.ndarray, target: np.ndarray) -> np.ndarray:
    """tr[(A + V·V')⁻¹·P] for each factor V, with A = `base` and P = `target`.

    By Woodbury's identity this is tr[A⁻¹P] − tr[(Id + V'A⁻¹V)⁻¹·V'A⁻¹PA⁻¹V], so each point
    costs O(d²c) where a fresh solve would cost O(d³).
    """
    n, d, rank = factors.shape
    inverse = np.linalg.inv(base)
    solved = factors.mT.reshape(-1, d) @ inverse
    pulled = (solved @ target).reshape(n, rank, d)
    solved = solved.reshape(n, rank, d)
    if rank == 1:
        gain = np.vecdot(pulled, solved)[:, 0] / (1 + np.vecdot(solved[:, 0], factors[..., 0]))
    else:
        small = np.linalg.solve(np.eye(rank) + solved @ factors, pulled @ solved.mT)
        gain = np.einsum("nkk->n", small)
    return np.sum(inverse * target) - gain


def fir_with_each(
    factors: np.ndarray, batch_sum: np.ndarray, size: int, target: np.ndarray, delta: float
) -> np.ndarray:
    """tr[Î(S + x)⁻¹·P] for each point x (Sourati et al., Algorithm 5, line 3).

    Î(S + x) = (Σ_S I + I(x)) / j + δ·Id (equation 30), where `batch_sum` is Σ_S I and
    j = `size` counts S and x together.
    """
    base = batch_sum + size * delta * np.eye(len(target))
    return size * trace_after_adding(factors, base, target)
