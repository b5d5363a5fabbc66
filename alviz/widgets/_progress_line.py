"""A progress bar that appears only when a choice is slow."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import ipywidgets

from alviz.widgets._view import styled

_PATIENCE = 0.4  # seconds


class ProgressLine:
    def __init__(self) -> None:
        self._bar, self._words = ipywidgets.FloatProgress(max=1), ipywidgets.HTML()
        self.widget = styled(ipywidgets.HBox([self._bar, self._words]), "row")
        self.widget.layout.display = "none"

    @contextmanager
    def watching(self) -> Iterator[Callable[[int, int], None]]:
        """Gives a function of (done, total) to report to, while the block lasts."""
        started, watching = time.monotonic(), True

        def report(done: int, total: int) -> None:
            if watching and time.monotonic() - started > _PATIENCE:
                self._bar.value, self._words.value = done / total, f"Choosing: {done} of {total}"
                self.widget.layout.display = None

        try:
            yield report
        finally:
            watching, self.widget.layout.display = False, "none"
