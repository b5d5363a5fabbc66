"""Choosing queries."""

from collections.abc import Iterator

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

import alviz
from benchmarks.harness import Result, in_turn, speed_up


def entropy() -> Iterator[Result]:
    from skactiveml.classifier import SklearnClassifier
    from skactiveml.pool import UncertaintySampling

    pool, _ = alviz.load("wdbc").split(seed=0)
    start, truth = [0, 50, 100, 150, 200, 250], (pool.y == "malignant").astype(float)

    def ours() -> list[int]:
        learner = alviz.Learner(pool, "entropy", labelled=start)
        return [int(learner.step().rows[0]) for _ in range(100)]

    def theirs() -> list[int]:
        X, y, picks = scale(pool.X), np.full(len(pool), np.nan), []
        y[start] = truth[start]
        # Newton is scikit-learn's quickest way to a tight tolerance on this problem.
        model = LogisticRegression(tol=1e-10, solver="newton-cholesky")
        classifier = SklearnClassifier(model, classes=[0, 1], random_state=0)
        strategy = UncertaintySampling(method="entropy", random_state=0)
        for _ in range(100):
            picks.append(int(strategy.query(X, y, classifier)[0]))
            y[picks[-1]] = truth[picks[-1]]
        return picks

    seconds, picks = in_turn(ours, theirs)
    what = "100 entropy queries with refits on half of Wdbc, against scikit-activeml"
    yield speed_up(what, *seconds, target=10, agree=picks[0] == picks[1])


def hoi() -> Iterator[Result]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2_060, 30))
    y = X @ rng.normal(size=30) / 3 + rng.logistic(size=len(X)) > 0
    learner = alviz.Learner(alviz.Dataset(X, y), "hoi", labelled=range(60), standardize=False)
    model, delta = learner.model, learner.strategy.delta

    def one_solve_each() -> list[int]:
        factors = model.factors(model.theta_, X[60:])
        each, ridge = factors @ factors.mT, delta * np.eye(31)
        target, total, picks = each.mean(axis=0) + ridge, np.zeros((31, 31)), []
        for size in range(1, 11):
            ratios = np.einsum("nii->n", np.linalg.solve(each + (total + size * ridge), target))
            ratios[picks] = np.inf
            picks.append(int(ratios.argmin()))
            total += each[picks[-1]]
        return [60 + pick for pick in picks]

    seconds, picks = in_turn(lambda: learner.ask(10).rows.tolist(), one_solve_each, rounds=9)
    what = "hoi, batch 10 from 2,000 x 30, against one batched solve per candidate"
    yield speed_up(what, *seconds, target=50, agree=picks[0] == picks[1])


BENCHMARKS = [entropy, hoi]
