"""The rules that choose which rows to ask about.

Pass a Learner one of `names()`, one of these classes with its options, or a function from an
`alviz.State` to one score a row.
"""

from alviz.strategies._baselines import Entropy, Margin, Random
from alviz.strategies._hoi import Hoi
from alviz.strategies._registry import names

__all__ = ["Entropy", "Hoi", "Margin", "Random", "names"]
