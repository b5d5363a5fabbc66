"""A pytest plugin that compares the lessons' outputs only where NumPy draws as it did for them."""

import numpy as np
from nbval.plugin import IPyNbCell

# From the NumPy that executed the lessons. Version 2.5 changed the binomial sampler.
_STORED_TOTAL = 300_007_050


def _draws_differ():
    return np.random.default_rng(0).binomial(10_000, 0.3, 100_000).sum() != _STORED_TOTAL


def pytest_collection_modifyitems(items):
    if _draws_differ():
        for item in items:
            if isinstance(item, IPyNbCell):
                item.options["check"] = False


def pytest_terminal_summary(terminalreporter):
    if _draws_differ():
        terminalreporter.write_line(
            f"NumPy {np.__version__} draws other numbers than the stored lessons have, so their "
            "cells are run but their outputs are not compared."
        )
