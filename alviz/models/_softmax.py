"""From log-odds to probabilities. Log-odds are against class 0, and have shape (…, c − 1, N)."""

import numpy as np


def log_softmax(logits: np.ndarray) -> np.ndarray:
    """log p(y | x), shape (…, c, N)."""
    full = np.zeros((*logits.shape[:-2], logits.shape[-2] + 1, logits.shape[-1]))
    full[..., 1:, :] = logits
    full -= full.max(axis=-2, keepdims=True)
    full -= np.log(np.exp(full).sum(axis=-2, keepdims=True))
    return full


def normalise(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """log(1 + Σ exp(logit)) and the probabilities of classes 1, 2, …"""
    if logits.max(initial=0) < 500:  # exp cannot overflow, so skip the shift
        odds = np.exp(logits)
        total = 1 + (odds[:, 0] if logits.shape[1] == 1 else odds.sum(axis=1))
        odds /= total[:, None, :]
        return np.log(total, out=total), odds
    shift = logits.max(axis=1, initial=0)
    odds = np.exp(logits - shift[:, None, :])
    total = np.exp(-shift) + odds.sum(axis=1)
    return shift + np.log(total), odds / total[:, None, :]


def multinomial_root(proba: np.ndarray) -> np.ndarray:
    """L, shape (c − 1, c − 1, N), with L·L' = diag(p) − pp' over classes 1, 2, …

    With s = √p, L = diag(s)·(Id − ss' / (1 + √p₀)). Its diagonal is written so that nothing
    cancels when one class takes nearly all the probability.
    """
    root, rest = np.sqrt(proba), proba[1:]
    others = (1 - np.eye(len(proba)))[1:] @ proba
    mixing = -rest[:, None] * root[1:]
    np.einsum("kkn->kn", mixing)[:] = root[1:] * (others + root[0])
    return mixing / (1 + root[0])
