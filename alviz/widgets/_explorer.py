"""The explorer: controls that drive a Learner, and panels that show it."""

from __future__ import annotations

import asyncio
from typing import Any

import ipywidgets
from IPython.core.getipython import get_ipython

from alviz._checks import RefusalError
from alviz.learning._history import Moment
from alviz.learning._learner import Learner
from alviz.plots._figure import StillFigure
from alviz.plots._learner import scene_figure
from alviz.plots._scene import Scene
from alviz.widgets._curve_panel import CurvePanel
from alviz.widgets._menus import Choice, Menus
from alviz.widgets._pool_panel import PoolPanel
from alviz.widgets._view import View, styled
from alviz.widgets._why_panel import why_html

_SECONDS_BETWEEN_STEPS = 0.4


class Explorer(View):
    """Made by `alviz.explore`."""

    def __init__(self, learner: Learner | None, batch_size: int) -> None:
        menus = Menus(learner)
        super().__init__()
        self._menus, self._choice, self._stage = menus, menus.first, menus.stage(menus.first)
        self._scene: Scene | None = None
        self._drawn_end: Moment | None = None
        self._before_reset: dict[Learner, list[list[Moment]]] = {}
        self._pool, self._curves = PoolPanel(self._on(self._click)), CurvePanel()
        self._why = ipywidgets.HTML()
        panels = [
            styled(ipywidgets.VBox([self._layer_row(), self._pool.widget]), "main"),
            styled(ipywidgets.VBox([self._curves.widget, self._why]), "side"),
        ]
        self.children = [
            self._style,
            self._choice_row(batch_size),
            self._transport_row(),
            self._message,
            styled(ipywidgets.HBox(panels), "panels"),
        ]
        self._attempt(self._draw)
        self._shell = get_ipython()
        if self._shell:
            self._shell.events.register("post_run_cell", self._catch_up)

    @property
    def learner(self) -> Learner:
        """The run on show."""
        return self._stage.learner

    def close(self) -> None:
        shell, self._shell = getattr(self, "_shell", None), None
        if shell:
            shell.events.unregister("post_run_cell", self._catch_up)
        super().close()

    def __repr__(self) -> str:
        return f"<Explorer of {self.learner.strategy.name} on {self.learner.pool.name}>"

    def _choice_row(self, batch_size: int) -> ipywidgets.HBox:
        menus, first = self._menus, self._choice
        self._choosers = [
            ipywidgets.Dropdown(description="Data", options=list(menus.data), value=first.data),
            ipywidgets.Dropdown(description="Model", options=list(menus.models), value=first.model),
            ipywidgets.Dropdown(
                description="Strategy", options=list(menus.strategies), value=first.strategy
            ),
            ipywidgets.BoundedIntText(first.seed, 0, max(first.seed, 9_999), description="Seed"),
        ]
        for chooser in self._choosers:
            chooser.observe(self._on(lambda _: self._choose()), "value")
        self._batch = ipywidgets.BoundedIntText(
            batch_size, 1, max(batch_size, 50), description="Batch size"
        )
        self._batch.observe(self._on(self._redraw), "value")
        fields = [*self._choosers[:3], self._batch, self._choosers[3]]
        return styled(ipywidgets.HBox([styled(field, "field") for field in fields]), "row")

    def _transport_row(self) -> ipywidgets.HBox:
        button = self._button
        self._step_button = button("Step", "step-forward", "Label the next pick", self._step)
        self._step_button.button_style = "primary"
        self._play_button = button("Play", "play", "Keep stepping, or pause", self._play_or_pause)
        self._undo_button = button("Undo", "undo", "Take back the last step", self._undo)
        self._reset_button = button(
            "Reset", "fast-backward", "Start again; Undo reverts this", self._reset
        )
        self._scrubber = ipywidgets.IntSlider(description="History", max=0)
        self._scrubber.observe(self._on(self._scrub), "value")
        buttons = [self._step_button, self._play_button, self._undo_button, self._reset_button]
        return styled(ipywidgets.HBox([*buttons, self._scrubber]), "row")

    def _layer_row(self) -> ipywidgets.HBox:
        self._map = ipywidgets.ToggleButtons(
            description="Map",
            options=["Probability", "Score"],
            tooltips=["What the model believes", "Where the strategy wants to ask"],
        )
        self._hints = ipywidgets.Checkbox(True, description="Next pick", indent=False)
        self._truth = ipywidgets.Checkbox(True, description="True boundary", indent=False)
        layers = [self._map, self._hints, self._truth]
        for control in layers:
            control.observe(self._on(self._redraw), "value")
        return styled(ipywidgets.HBox(layers), "row")

    @property
    def _end(self) -> int:
        return len(self.learner._moments) - 1

    @property
    def _position(self) -> int:
        """The step on show; the end, if the learner has changed since it was drawn."""
        unchanged = self.learner._moments[-1] is self._drawn_end
        return self._scrubber.value if unchanged else self._end

    def _choose(self) -> None:
        self._pause()
        choice = Choice(*(chooser.value for chooser in self._choosers))
        try:
            self._stage, self._choice = self._menus.stage(choice), choice
        finally:  # after a refusal, the menus go back to the run on show
            self._sync(self._position)
        self._draw()

    def _step(self) -> None:
        if self._position < self._end:
            self._draw(self._position + 1)
        else:
            self.learner.reveal(self._stage.rivals.ask(self.learner, self._batch.value).rows)
            self._draw()

    def _click(self, row: int | None) -> None:
        self._pause()
        if row is None:
            raise RefusalError("That point has its label already. Click a grey dot.")
        if self._position < self._end:
            raise RefusalError(
                "You are looking at an earlier step. Drag History to its end to go on, or press "
                "Undo to take steps back."
            )
        self.learner.reveal(row)
        self._draw()

    def _undo(self) -> None:
        self._pause()
        if self._end == 0 and self._before_reset.get(self.learner):
            self.learner._go_to(self._before_reset[self.learner].pop())
        else:
            self.learner.undo()
        self._draw()

    def _reset(self) -> None:
        self._pause()
        if self._end:
            self._before_reset.setdefault(self.learner, []).append(self.learner._moments)
            self.learner._go_to(self.learner._moments[:1])
        self._draw()

    def _scrub(self, _: Any) -> None:
        self._pause()
        self._draw(self._position)

    def _redraw(self, _: Any) -> None:
        self._draw(self._position)

    def _catch_up(self, _: Any) -> None:
        """After any cell, show what it did to the learner."""
        if self.learner._moments[-1] is not self._drawn_end:
            self._attempt(self._draw)

    def _play_or_pause(self) -> None:
        if self._task is None:
            self._start(self._play)
            self._play_button.description, self._play_button.icon = "Pause", "pause"
        else:
            self._pause()

    async def _play(self) -> None:
        while self._attempt(self._step) and not self._step_button.disabled:
            await asyncio.sleep(_SECONDS_BETWEEN_STEPS)
        self._task = None  # finished, so there is nothing to cancel
        self._pause()

    def _pause(self) -> None:
        self._stop()
        self._play_button.description, self._play_button.icon = "Play", "play"

    def _draw(self, step: int | None = None) -> None:
        step = self._end if step is None else step
        scores, scene = self._map.value == "Score", None
        try:
            scene = self._stage.scene(step, batch_size=self._batch.value, score_map=scores)
        finally:  # if the strategy raised, the rest of the picture still stands
            self._scene = scene = scene or self._stage.scene(step, batch_size=None)
            hints = self._hints.value and scene.query is not None
            scores = scores and scene.query is not None
            self._pool.draw(self._stage, scene, hints=hints, truth=self._truth.value, scores=scores)
            self._curves.draw(self._stage, scene)
            self._why.value = why_html(self._stage, scene, hints)
            self._sync(step)  # last, as a slider is slow to redraw and would hold up the picture

    def _sync(self, step: int) -> None:
        """Make the controls tell the truth about the run."""
        self._drawn_end = self.learner._moments[-1]
        with self._own_changes():
            for chooser, value in zip(self._choosers, self._choice, strict=True):
                chooser.value = value
            # In separate messages: given both at once, the browser may send the old value back.
            self._scrubber.max = self._end
            self._scrubber.value = step
        finished = step == self._end and len(self.learner.candidates) == 0
        self._step_button.disabled = self._play_button.disabled = finished
        self._undo_button.disabled = self._end == 0 and not self._before_reset.get(self.learner)
        self._reset_button.disabled = self._scrubber.disabled = self._end == 0
        self._truth.disabled = self._stage.truth is None

    def _still(self) -> StillFigure | None:
        self._catch_up(None)
        return None if self._scene is None else scene_figure(self._stage, self._scene)
