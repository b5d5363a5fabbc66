"""Exercises by id."""

from importlib import import_module

from alviz._checks import look_up
from alviz.course._exercise import Exercise

_LESSONS = (
    "_start_here",
    "_why_ask",
    "_information",
    "_mle",
    "_delta_method",
    "_fir_bound",
    "_five_algorithms",
    "_batches",
    "_fair_races",
    "_clusters",
    "_optimism",
    "_sharing",
    "_stopping",
    "_bring_your_own",
    "_audit",
)


def catalogue() -> dict[str, Exercise]:
    """Loaded on demand, so that `alviz lab` starts without importing the models."""
    modules = [import_module(f"alviz.course.{name}") for name in _LESSONS]
    return {item.id: item for module in modules for item in module.EXERCISES}


def exercise(id: str) -> Exercise:
    """The exercise that a lesson names. It has `check(answer)`, `hint()` and `solution()`."""
    return look_up(id, catalogue(), "exercise")
