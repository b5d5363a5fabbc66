"""`alviz.plot`."""

from typing import cast

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from alviz.claims._verdict import Verdict
from alviz.learning._learner import Learner
from alviz.plots._learner import draw_pool, scene_figure
from alviz.plots._scene import Stage
from alviz.plots._verdict import verdict_figure, verdict_panels


def plot(result: Learner | Verdict, *, ax: Axes | None = None) -> Figure:
    """The still figure of a Learner or a Verdict.

    A Learner gets its pool, map and learning curve. A Verdict gets its convergence in n and, where
    the claim has them, its limit law and its rate; or every case of a search. With `ax`, only the
    main panel is drawn, there. Save the result with its `savefig`.
    """
    if isinstance(result, Learner):
        stage = Stage(result)
        scene = stage.scene(len(result.history))
        if ax is None:
            return scene_figure(stage, scene)
        draw_pool(ax, stage, scene)
    elif isinstance(result, Verdict):
        if ax is None:
            return verdict_figure(result)
        verdict_panels(result)[0](ax, result)
    else:
        raise TypeError(
            f"plot takes a Learner or a Verdict, not {type(result).__name__}. To see a data set, "
            "plot alviz.Learner(data); to see a claim, plot alviz.verify(claim)."
        )
    return cast(Figure, ax.figure)
