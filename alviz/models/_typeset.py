"""The score, Hessian and information of a symbolic model, as formulas."""

from typing import NamedTuple

import sympy as sp

from alviz.models._formula import LogOdds

_WIDEST_MATRIX = 6


class Derivation(NamedTuple):
    """Formulas in the shorthands pₖ, for p(k | x, θ), and yₖ, which is 1 if the label is k."""

    p: sp.Matrix
    y: sp.Matrix
    slopes: sp.Matrix
    score: sp.Matrix
    information: sp.Matrix
    bend: sp.Matrix


def derive(odds: LogOdds) -> Derivation:
    """With J = ∇η: score = J'(y − p), I = J'(diag p − pp')J and ∇²ℓ = −I + Σ (yₖ − pₖ)·∇²ηₖ."""
    blocks, d = len(odds.logits), len(odds.theta)
    taken = {symbol.name for symbol in (*odds.theta, *odds.x)}

    def shorthand(letter: str) -> sp.Matrix:
        names = [letter] if blocks == 1 else [f"{letter}_{k + 1}" for k in range(blocks)]
        return sp.Matrix([sp.Symbol(name + "'" * (name in taken)) for name in names])

    p, y, slopes = shorthand("p"), shorthand("y"), sp.Matrix(odds.slopes)
    spread = sp.Matrix(blocks, blocks, lambda j, k: p[j] * (int(j == k) - p[k]))
    bend = sp.zeros(d, d)
    for (k, i, j), entry in odds.bends.items():
        bend[i, j] = bend[j, i] = bend[i, j] + (y[k] - p[k]) * entry
    return Derivation(p, y, slopes, slopes.T @ (y - p), slopes.T @ spread @ slopes, bend)


def typeset(odds: LogOdds) -> str:
    """LaTeX for the model and what follows from it."""
    parts, binary = derive(odds), len(odds.logits) == 1
    p, y = sp.latex(parts.p[0]), sp.latex(parts.y[0])
    lines = [
        (r"\theta", sp.latex(sp.Tuple(*odds.theta))),
        (r"\text{log-odds } \eta", sp.latex(odds.logits[0] if binary else sp.Matrix(odds.logits))),
    ]
    if binary:
        slope = parts.slopes.T.applyfunc(sp.factor_terms)
        bend = parts.bend.xreplace({parts.y[0]: 1, parts.p[0]: 0}).applyfunc(sp.factor_terms)
        outer = _matrix(slope @ slope.T, r"\nabla\eta \, \nabla\eta^\top")
        curved = f" + ({y} - {p})" + _matrix(bend, r"\nabla^2\eta")
        lines += [
            (p, r"P(\text{class } 1) = 1 / (1 + e^{-\eta})"),
            (r"\text{score } \nabla\ell", f"({y} - {p}){sp.latex(slope)}"),
            (r"\text{information } I", f"{p}(1 - {p}){outer}"),
        ]
    else:
        outer = r"\nabla\eta^\top (\operatorname{diag} p - pp^\top) \nabla\eta"
        curved = " + " + _matrix(parts.bend, r"\sum_k (y_k - p_k) \nabla^2\eta_k")
        lines += [
            ("p_k", r"e^{\eta_k} / (1 + \textstyle\sum_j e^{\eta_j}), \quad y_k = [y = k]"),
            (r"\text{score } \nabla\ell", sp.latex(parts.score)),
            (r"\text{information } I", _matrix(parts.information, outer)),
        ]
    lines.append((r"\text{Hessian } \nabla^2\ell", "-I" + curved * bool(odds.bends)))
    body = r" \\[4pt] ".join(f"{left} &= {right}" for left, right in lines)
    return rf"$\displaystyle \begin{{aligned}} {body} \end{{aligned}}$"


def _matrix(matrix: sp.Matrix, instead: str) -> str:
    """Written out if it fits on a page."""
    fits = matrix.cols <= _WIDEST_MATRIX and len(str(matrix)) / matrix.rows < 160
    return sp.latex(matrix) if fits else rf"\, {instead}"
