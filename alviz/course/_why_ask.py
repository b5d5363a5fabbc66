"""The exercises of lesson 01."""

import numpy as np

import alviz
from alviz.course._checking import numbers, sample_state
from alviz.course._exercise import Answer, Exercise, MistakeError


def entropy(proba: np.ndarray) -> np.ndarray:
    safe = np.where(proba > 0, proba, 1)  # log 1 = 0, so these terms vanish
    return -(proba * np.log(safe)).sum(axis=1)


def _check_entropy(answer: Answer) -> str:
    smooth = np.random.default_rng(0).dirichlet(np.ones(3), size=5)
    for proba in (smooth, np.array([[1.0, 0, 0], [0.5, 0.5, 0]])):
        with np.errstate(divide="ignore", invalid="ignore"):
            result, expected = numbers(answer(proba.copy()), (len(proba),)), entropy(proba)
        if np.allclose(result, -expected):
            raise MistakeError("The sign is wrong: logs of probabilities are negative.")
        if np.allclose(result, expected / np.log(2)):
            raise MistakeError("That is in bits. Use the natural logarithm, np.log.")
        if not np.allclose(result, expected, atol=1e-6):
            raise MistakeError(
                f"For the probabilities {proba[-1].round(2)} you get {result[-1]:.3f}, and the "
                f"entropy is {expected[-1]:.3f}. Sum over every class."
            )
    return "It copes with probabilities of exactly 0, too."


def margin(state: alviz.State) -> np.ndarray:
    ordered = np.sort(state.proba, axis=1)
    return ordered[:, -2] - ordered[:, -1]  # minus the gap, so that a small gap scores high


def _check_margin(answer: Answer) -> str:
    state = sample_state()
    scores = numbers(answer(state), (len(state.X),))
    rises = np.diff(scores[np.argsort(margin(state))])
    if (rises < 0).all():
        raise MistakeError("That picks the widest gap. The highest score wins, so negate it.")
    if not (rises > 0).all():
        raise MistakeError(
            "With three classes, the two likeliest differ from row to row. Sort each row first."
        )
    return 'It ranks rows exactly as the built-in "margin" does.'


def paired_error(a: np.ndarray, b: np.ndarray) -> float:
    differences = a - b
    return differences.std(ddof=1) / np.sqrt(len(differences))


def _check_paired(answer: Answer) -> str:
    rng = np.random.default_rng(0)
    a, b = rng.uniform(0.05, 0.3, size=12) + rng.normal(0, 0.01, size=(2, 12))
    result, right = numbers(answer(a.copy(), b.copy()), ()), paired_error(a, b)
    unpaired = np.sqrt((a.var(ddof=1) + b.var(ddof=1)) / len(a))
    if np.isclose(result, right * np.sqrt(1 - 1 / len(a))):
        raise MistakeError("Nearly: pass ddof=1 to std, for the sample standard deviation.")
    if np.isclose(result, unpaired, rtol=0.1):
        raise MistakeError("That treats the runs as unrelated. Subtract first, split by split.")
    if np.isclose(result, right * np.sqrt(len(a)), rtol=0.1):
        raise MistakeError("That is the spread of one difference. Divide by √(number of splits).")
    if not np.isclose(result, right):
        raise MistakeError(
            f"On the check's own example you get {result:.4g}, and the answer is {right:.4g}."
        )
    return f"In the check's example, ignoring the pairing gives {unpaired / right:.0f} times that."


EXERCISES = [
    Exercise(
        "01-entropy",
        _check_entropy,
        "Sum over axis=1. np.where can replace each 0 by 1 before you take the logarithm.",
        entropy,
    ),
    Exercise(
        "01-margin",
        _check_margin,
        "After np.sort(state.proba, axis=1), the two likeliest classes are columns -1 and -2.",
        margin,
    ),
    Exercise(
        "01-paired",
        _check_paired,
        "Form a - b. The standard error of a mean is std(ddof=1) over the root of the count.",
        paired_error,
    ),
]
