"""Switches that break an assumption on purpose, and say which."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from alviz._checks import RefusalError, one_of
from alviz.claims._marginal import Marginal, weighted
from alviz.claims._setting import Oracle, Setting, with_oracle
from alviz.fisher._information import fir
from alviz.models._blind import blind_direction

SWITCHES = {
    "misspecified": "Misspecified oracle",
    "singular": "Singular design",
    "separable": "Separable small samples",
    "uncovered": "q misses part of p",
}
_CONTRARY = 0.05
_UNCOVERED = 0.8
_LABELS_PER_PARAMETER = 5


def as_switches(broken: Any) -> frozenset[str]:
    given: Iterable[Any] = [broken] if isinstance(broken, str) else broken or ()
    return frozenset(one_of(name, SWITCHES, "switch") for name in given)


def small_n(setting: Setting) -> int:
    """The n of the separable switch."""
    return _LABELS_PER_PARAMETER * len(setting.theta)


def break_assumptions(setting: Setting, switches: frozenset[str], oracle: Any, n: int) -> Setting:
    notes = []
    if "uncovered" in switches:
        setting, note = _uncover(setting)
        notes.append(note)
    if "singular" in switches:
        setting, note = _flatten(setting)
        notes.append(note)
    if oracle is not None or "misspecified" in switches:
        if oracle is None:
            oracle, how = _contrary(setting)
        else:
            how = (
                "your function gives the labels" if callable(oracle) else "some labels are swapped"
            )
        setting = with_oracle(setting, oracle)
        notes.append(f"(A3), a faithful model: {how}. θ₀ is now the model's best fit on q.")
    if "separable" in switches:
        notes.append(
            f"(A7), a bounded parameter space, and a large n: with {n:,} labels the classes can "
            "often be split perfectly, and then the likelihood keeps rising as θ grows."
        )
    return replace(setting, broken=tuple(notes))


def _contrary(setting: Setting) -> tuple[Oracle, str]:
    """A pocket of the wrong class. Evenly spread noise is a much milder fault."""
    edge = _first_feature_at(setting.q, _CONTRARY)

    def oracle(X: np.ndarray) -> np.ndarray:
        chances = setting._chances(X)
        return np.where(X[:, :1] <= edge, np.roll(chances, 1, axis=1), chances)

    share = setting.q.weights[setting.q.points[:, 0] <= edge].sum()
    return oracle, f"the oracle swaps the classes where x₁ ≤ {edge:.3g}, which is {share:.0%} of q"


def _first_feature_at(marginal: Marginal, share: float) -> float:
    values = marginal.points[:, 0]
    return float(np.quantile(values, share, weights=marginal.weights, method="inverted_cdf"))


def _uncover(setting: Setting) -> tuple[Setting, str]:
    p, q = setting.p, setting.q
    edge = _first_feature_at(p, _UNCOVERED)
    kept = q.points[:, 0] >= edge
    if not kept.any() or kept.all():
        raise RefusalError("This q cannot be cut to miss part of p. Pass a q that does instead.")
    cut = replace(
        setting, q=weighted(q.points[kept], q.weights[kept], f"{{}} with x₁ ≥ {edge:.3g}")
    )
    note = f"Coverage: q never visits the {p.weights[p.points[:, 0] < edge].sum():.0%} of p with "
    note += f"x₁ < {edge:.3g}. The paper does not need it to, while I_q stays invertible (A8)."
    if not blind_direction(cut.information_q):
        before, after = (fir(each.information_q, each.information_p) for each in (setting, cut))
        note += f" The model extrapolates, and FIR goes from {before:.3g} to {after:.3g}."
    return cut, note


def _flatten(setting: Setting) -> tuple[Setting, str]:
    """Squash q onto a line or, if the model is still identifiable from that, onto a point."""
    q = setting.q
    centre = q.weights @ q.points
    line = np.tile(centre, (len(q.points), 1))
    line[:, 0] = q.points[:, 0]
    for shape, points, weights in [("line", line, q.weights), ("point", centre[None], None)]:
        flat = replace(setting, q=weighted(points, weights, f"a single {shape}"))
        if blind_direction(flat.information_q):
            return flat, f"(A8), an invertible information: q lies on one {shape}."
    raise RefusalError("Even one point identifies this model, so no design is singular.")
