import numpy as np
import pytest
from scipy import stats

import alviz
from alviz.course import exercise
from alviz.course._catalogue import catalogue

# For each exercise: typical wrong answers, with what the message should say.
MISTAKES = {
    "00-loop": [
        (lambda run, k: (run.step(k), run.error())[1], "one batch"),
        (lambda run, k: (run.ask(k), run.error())[1], "only looks"),
    ],
    "00-strategy": [
        (lambda state: state.proba.max(axis=1), "most confident"),
        (lambda state: 1 - state.proba.max(axis=0), "axis"),
        (lambda state: -abs(state.proba[:, 1] - 0.5), "three classes"),
    ],
    "00-fir": [
        (lambda q, p: np.trace(np.linalg.inv(p) @ q), "swapped"),
        (lambda q, p: np.trace(p / q), "entry by entry"),
    ],
    "01-entropy": [
        (lambda p: -(p * np.log(p)).sum(axis=1), "NaN"),
        (lambda p: stats.entropy(p, base=2, axis=1), "bits"),
        (lambda p: (p * np.log(p)).sum(axis=1), "sign"),
    ],
    "01-margin": [
        (lambda state: np.diff(np.sort(state.proba))[:, -1], "widest gap"),
        (lambda state: -abs(state.proba[:, 0] - state.proba[:, 1]), "Sort each row"),
    ],
    "01-paired": [
        (lambda a, b: np.hypot(stats.sem(a), stats.sem(b)), "unrelated"),
        (lambda a, b: stats.sem(a - b, ddof=0), "ddof=1"),
    ],
}
OTHER_METHODS = {
    "00-strategy": lambda state: -np.log(state.proba.max(axis=1)),
    "00-fir": lambda q, p: np.linalg.eigvals(np.linalg.solve(q, p)).real.sum(),
    "01-entropy": lambda p: list(stats.entropy(p, axis=1)),
    "01-margin": lambda state: 1 / np.diff(np.sort(state.proba))[:, -1],
    "01-paired": lambda a, b: stats.sem(b - a),
}
every_exercise = pytest.mark.parametrize("name", catalogue())


@every_exercise
def test_the_solution_passes_when_pasted_into_a_lesson(name):
    namespace = {"np": np, "alviz": alviz, "stats": stats}
    exec(exercise(name).solution().code, namespace)
    assert exercise(name).check(namespace[exercise(name)._solution.__name__]).status == "correct"
    assert exercise(name).hint().message


@every_exercise
def test_typical_mistakes_get_their_own_message(name):
    for answer, message in MISTAKES[name]:
        feedback = exercise(name).check(answer)
        assert feedback.status == "wrong"
        assert message in feedback.message


@pytest.mark.parametrize("name", OTHER_METHODS)
def test_other_correct_methods_pass(name):
    assert exercise(name).check(OTHER_METHODS[name]).status == "correct"


@every_exercise
def test_checking_never_raises(name):
    check = exercise(name).check
    assert check(...).status == check(lambda *_: ...).status == "unanswered"
    assert "return missing" in check(lambda *_: None).message
    assert "ZeroDivisionError" in check(lambda *_: 1 / 0).message
    assert check(lambda *_: "<b>")._repr_html_().count("<b>") == 1
    assert check(0.3).status == check(lambda *_: 0.3).status == "wrong"
