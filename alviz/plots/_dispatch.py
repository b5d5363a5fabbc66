"""`alviz.plot`."""

from typing import cast

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from alviz.claims._verdict import Verdict
from alviz.learning._learner import Learner
from alviz.plots._figure import StillFigure
from alviz.plots._learner import draw_pool, scene_figure
from alviz.plots._scene import Stage
from alviz.plots._verdict import draw_convergence


def plot(result: Learner | Verdict, *, ax: Axes | None = None) -> Figure:
    """The still figure of a Learner or a Verdict.

    A Learner gets its pool, map and learning curve; a Verdict, its convergence in n. With `ax`,
    only the main panel is drawn, there. Save the result with its `savefig`.
    """
    if isinstance(result, Learner):
        stage = Stage(result)
        scene = stage.scene(len(result.history))
        if ax is None:
            return scene_figure(stage, scene)
        draw_pool(ax, stage, scene)
    elif isinstance(result, Verdict):
        ax = ax or StillFigure(7, 4).subplots()
        draw_convergence(ax, result)
    else:
        raise TypeError(
            f"plot takes a Learner or a Verdict, not {type(result).__name__}. "
            "To see a data set, plot alviz.Learner(data)."
        )
    return cast(Figure, ax.figure)
