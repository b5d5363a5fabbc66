"""An audit at a glance: a mark for each claim."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from alviz.claims._audit import Audit
from alviz.claims._audit_table import STANDINGS, standing
from alviz.plots._figure import StillFigure, add_legend, label_axes
from alviz.plots._palette import MEASURED, MUTED, PREDICTED

_STYLES = {
    "holds": {"marker": "o", "color": MEASURED},
    "fails": {"marker": "X", "color": PREDICTED},
    "inconclusive": {"marker": "o", "color": MUTED, "markerfacecolor": "none"},
}


def audit_figure(audit: Audit) -> StillFigure:
    figure = StillFigure(7.2, 3)
    figure.headline(audit._tally)
    draw_tally(figure.subplots(), audit)
    return figure


def draw_tally(ax: Axes, audit: Audit) -> None:
    found = [(standing(verdict.claim), verdict.outcome) for verdict in audit.verdicts.values()]
    rows = [name for name in STANDINGS if name in dict(found)]
    used = dict.fromkeys(rows, 0)
    for outcome, style in _STYLES.items():
        places = []
        for name in (name for name, each in found if each == outcome):
            used[name] += 1
            places.append((used[name], rows.index(name)))
        x, y = zip(*places, strict=True) if places else ((), ())
        ax.plot(x, y, linestyle="", markersize=10, label=outcome, **style)  # type: ignore[arg-type]
    ax.set_yticks(range(len(rows)), rows)
    ax.set(xlim=(0.3, max(10, *used.values()) + 0.7), ylim=(len(rows) - 0.4, -0.6))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    label_axes(ax, "claims", "")
    add_legend(ax, len(_STYLES), below=True)
