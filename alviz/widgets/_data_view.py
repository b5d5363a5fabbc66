"""`alviz.bring_data`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import ipywidgets

from alviz._checks import look_up
from alviz.data._dataset import Dataset
from alviz.learning._learner import Learner
from alviz.models._logistic import Logistic
from alviz.plots._figure import StillFigure
from alviz.widgets._controls import row, show_if
from alviz.widgets._dispatch import explore
from alviz.widgets._drawing_panel import DrawingPanel
from alviz.widgets._labelling import label
from alviz.widgets._upload_panel import UploadPanel
from alviz.widgets._view import View

_WAYS = {"upload": "Upload a table", "draw": "Draw points"}
_ENOUGH_TO_SPLIT = 60


def bring_data(way: str = "upload") -> DataView:
    """A live view in which to "upload" a CSV, TSV or xlsx file, or to "draw" points by clicking.

    `view.data` is the Dataset, or None until there is one. Buttons open the explorer on it or,
    if labels are missing, the labelling view; `view.learner` is then the run on show.
    """
    return DataView(look_up(way, {name: name for name in _WAYS}, "way to bring data"))


class DataView(View):
    """Made by `alviz.bring_data`."""

    def __init__(self, way: str) -> None:
        super().__init__()
        self._learners: dict[Dataset, Learner] = {}  # kept, as each may hold a reader's labels
        self._opened_on: Dataset | None = None
        self._way = ipywidgets.ToggleButtons(
            description="Your data",
            options=[(title, name) for name, title in _WAYS.items()],
            value=way,
        )
        self._watch(self._refresh, self._way)
        self._upload = UploadPanel(self, self._refresh)
        self._drawing = DrawingPanel(self, self._refresh)
        self._go = self._button(
            "Explore", "arrow-right", "Learn from this data", lambda: self._open(explore)
        )
        self._label = self._button(
            "Label the rest",
            "tag",
            "Answer the learner's queries yourself",
            lambda: self._open(label),
        )
        self._go.button_style = self._label.button_style = "primary"
        self._words, self._panel, self._below = (
            ipywidgets.HTML(),
            ipywidgets.VBox(),
            ipywidgets.VBox(),
        )
        way_on = row(self._label, self._go, self._words)
        self.children = [self._style, self._way, self._panel, self._message, way_on, self._below]
        self._refresh()

    @property
    def data(self) -> Dataset | None:
        """What has been uploaded or drawn, whichever is on show."""
        return (self._drawing if self._is_drawing else self._upload).data

    @property
    def learner(self) -> Learner | None:
        """The run on show below, once there is one."""
        return next((view.learner for view in self._below.children), None)

    def close(self) -> None:
        if getattr(self, "comm", None) is not None:
            self._panel.children = [self._upload.widget, self._drawing.widget]
        super().close()

    def __repr__(self) -> str:
        return f"<Your data: {self.data or 'none yet'}>"

    @property
    def _is_drawing(self) -> bool:
        return bool(self._way.value == "draw")

    def _refresh(self) -> None:
        self._panel.children = [(self._drawing if self._is_drawing else self._upload).widget]
        data = self.data
        is_ready = data is not None and (len(data.classes) > 1 or not data.known.all())
        self._go.disabled = not is_ready
        show_if(self._label, data is not None and not data.known.all())
        words = "In Python, it is this view's <code>.data</code>." if data else ""
        if data and self._opened_on not in (None, data):
            words = "The view below still has the earlier data."
        self._words.value = f'<div class="alviz-note">{words}</div>'

    def _open(self, make_view: Callable[[Learner], Any]) -> None:
        """The explorer and the labelling view drive the same learner."""
        if (data := self.data) is None:
            return
        if data not in self._learners:
            can_split = data.known.all() and len(data) >= _ENOUGH_TO_SPLIT and not self._is_drawing
            pool, test = data.split() if can_split else (data, None)
            # Drawn classes are seldom parted by a line.
            model = Logistic(0.1, features="rbf") if self._is_drawing else None
            self._learners[data] = Learner(pool, model=model, test=test)
        earlier, self._below.children = self._below.children, [make_view(self._learners[data])]
        self._opened_on = data
        for view in earlier:
            view.close()
        self._refresh()

    def _still(self) -> StillFigure | None:
        if self._is_drawing:
            return self._drawing.still()
        data, figure = self.data, StillFigure(6, 0.8)
        words = "Run this cell to upload a table, or to draw points."
        figure.headline(words if data is None else f"{data.name}: {data._sizes()}")
        return figure
