"""Statements about the log-likelihood ratio ℓ(θ̂; x, y) − ℓ(θ₀; x, y)."""

import numpy as np

from alviz.claims._claim import Claim
from alviz.claims._setting import Setting
from alviz.claims._simulator import CHUNK_ENTRIES
from alviz.fisher._information import fir


def expected_variance(setting: Setting, n: int, estimates: np.ndarray) -> np.ndarray:
    """Each replicate's share of E_p[Var_q(√n·(ℓ(θ̂; x, y) − ℓ(θ₀; x, y)))], equation (21).

    The variance is over replicates, and the expectation is an exact sum over the test pairs
    (x, y). ℓ(θ₀) is the same in every replicate, so it drops out of the variance.
    """
    model, p, size = setting.model, setting.p, len(estimates)
    pair_weights = p.weights[:, None] * np.exp(model._log_probabilities(setting.theta, p.points))
    chunks = np.array_split(estimates, min(size, 1 + size * pair_weights.size // CHUNK_ENTRIES))
    mean = sum(model._log_probabilities(chunk, p.points).sum(axis=0) for chunk in chunks) / size
    squares = [
        np.einsum(
            "rxy,xy->r", (model._log_probabilities(chunk, p.points) - mean) ** 2, pair_weights
        )
        for chunk in chunks
    ]
    return n * size / (size - 1) * np.concatenate(squares)


FIR_BOUND = Claim(
    id="fir-bound",
    statement=(
        "As n grows, n times the variance of the log-likelihood ratio, averaged over test points, "
        "approaches FIR = tr[I_q⁻¹·I_p]. The paper states this as an upper bound; it is always "
        "attained, so both directions are tested."
    ),
    source="Sourati et al., Theorem 4",
    measured_name="n · expected variance of the ratio",
    predicted_name="FIR",
    measure=expected_variance,
    predict=lambda setting: fir(setting.information_q, setting.information_p),
)
