"""Finding, and naming, a direction of θ that an information matrix cannot see."""

from collections.abc import Sequence

import numpy as np

SINGULAR = 1e-12  # an eigenvalue this small, at a unit diagonal, is rounding


def scaled_spectrum(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The scales that give a unit diagonal, so that units do not count, and then its `eigh`."""
    diagonal = np.diag(matrix)
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
    values, vectors = np.linalg.eigh(matrix * scale * scale[:, None])
    return scale, values, vectors


def blind_direction(matrix: np.ndarray, names: Sequence[str] | None = None) -> str:
    """'a change of (a, b) in the direction (1, -1)'; empty if the matrix is regular."""
    scale, values, vectors = scaled_spectrum(matrix)
    if values[0] > SINGULAR:
        return ""
    involved = np.flatnonzero(np.abs(vectors[:, 0]) > 1e-4)
    blind = (scale * vectors[:, 0])[involved]
    blind /= blind[(np.abs(blind) / np.abs(blind).max()).round(6).argmax()]
    which = ", ".join(names[index] if names else f"θ[{index}]" for index in involved.tolist())
    if len(involved) == 1:
        return f"a change in the direction of {which}"
    return f"a change of ({which}) in the direction ({', '.join(f'{v:.3g}' for v in blind)})"
