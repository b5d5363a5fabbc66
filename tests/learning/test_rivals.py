import numpy as np

import alviz
from alviz import Dataset, Learner
from alviz.learning._rivals import Rivals

POOL, TEST = alviz.load("linear", n=200).split()


def errors(learner):
    return [learner.at(step).error() for step in range(len(learner.history) + 1)]


def test_a_run_left_to_the_strategy_has_no_shadow():
    learner = Learner(POOL, "hoi", test=TEST)
    for size in (1, 3, 2):
        learner.step(size)
    curves = Rivals(learner).curves()
    assert curves.alone is None
    assert (curves.labels.tolist(), curves.error.tolist()) == ([6, 7, 10, 12], errors(learner))


def test_the_shadow_is_the_strategy_alone_through_skips_and_undos():
    mine, alone = Learner(POOL, "random", test=TEST), Learner(POOL, "random", test=TEST)
    rivals = Rivals(mine)
    mine.step()
    mine.reveal(mine.candidates[:2])
    mine.skip(mine.candidates[0])
    mine.step(3)
    for size in (1, 2, 3):
        alone.step(size)
    assert rivals.curves().alone.tolist() == [errors(alone)[step] for step in (0, 1, 2, 2, 3)]
    for _ in range(3):
        mine.undo()
    assert rivals.curves().alone is None


def test_random_runs_share_the_start_and_the_oracle():
    learner = Learner(POOL, test=TEST, oracle=0.3)
    rivals = Rivals(learner)
    learner.step(10)
    curves = rivals.curves()
    assert (curves.random_errors[:, 0] == curves.error[0]).all()
    for order, line in zip(rivals.orders, curves.random_errors, strict=True):
        replay = learner.at(0)
        replay.reveal(order[:10])
        assert line[-1] == replay.error()
    assert len(np.unique(curves.random_errors[:, -1])) > 3


def test_rivals_never_call_a_users_oracle():
    asked = []
    learner = Learner(POOL, oracle=lambda points: asked.append(1) or points[:, 0] > 0)
    learner.reveal(learner.candidates[0])
    assert Rivals(learner).curves().random_errors.size == 0
    assert len(asked) == 2


def test_no_known_labels_no_curve():
    assert Rivals(Learner(Dataset(POOL.X))).curves() is None
