"""The explorer's row on Fisher information: FIR over time, and the confidence ellipse."""

import ipywidgets

from alviz.plots._precision import ellipse_chart, fir_chart
from alviz.plots._scene import Stage
from alviz.widgets._chart_panel import ChartPanel
from alviz.widgets._view import styled


class InformationPanels:
    """Its figures are made when first wanted, so that other runs do not wait for them."""

    def __init__(self) -> None:
        self._panels: list[ChartPanel] = []
        self.widget = styled(ipywidgets.HBox(), "panels")

    def draw(self, stage: Stage, step: int, *, wanted: bool) -> None:
        shown = wanted and stage.precision.applies
        self.widget.layout.display = None if shown else "none"
        if not shown:
            return
        track = stage.precision.through(step)
        d = max((len(found.theta) for found in track.values()), default=2)
        names = stage.learner._setting.template._parameter_names(d)
        self._panels = self._panels or [ChartPanel("chart"), ChartPanel("chart")]
        self._panels[0].draw(fir_chart(track, step))
        self._panels[1].draw(ellipse_chart(track, step, names))
        self.widget.children = [panel.widget for panel in self._panels]
