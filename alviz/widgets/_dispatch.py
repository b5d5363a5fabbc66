"""`alviz.explore`."""

from typing import Any

from alviz._checks import whole_number
from alviz.claims._catalogue import as_claim
from alviz.claims._claim import Claim
from alviz.claims._experiment import Experiment
from alviz.claims._verdict import Verdict
from alviz.learning._learner import Learner
from alviz.widgets._claim_view import ClaimView
from alviz.widgets._explorer import Explorer
from alviz.widgets._fir_view import FirView

_ABOUT_FIR = ("fir-bound", "expected-ratio")


def explore(subject: Learner | Claim | Verdict | str | None = None, **options: Any) -> Any:
    """The live view of a Learner or a claim; with no argument, of a built-in problem.

    For a Learner, the view drives that same learner; scrubbing only looks back. Another choice of
    data, model, strategy or seed starts a separate run, and choosing the first again returns to
    yours. `view.learner` is the run on show. The one option is `batch_size`.

    For a Claim, its id or a Verdict, the view runs the experiment behind sliders, and
    `view.verdict` is the result on show. The options are those of `verify`.
    """
    if isinstance(subject, Verdict):
        return _laboratory(subject.claim, dict(subject._options) | options)
    if isinstance(subject, Claim | str):
        return _laboratory(as_claim(subject), options)
    if not isinstance(subject, Learner | None):
        raise TypeError(
            f"explore takes a Learner or a claim, not {type(subject).__name__}. "
            "To see a data set, explore alviz.Learner(data)."
        )
    batch_size = whole_number(options.pop("batch_size", 1), "batch_size", least=1)
    if options:
        raise TypeError(f"A Learner's view has no option {next(iter(options))!r}, only batch_size.")
    return Explorer(subject, batch_size)


def _laboratory(claim: Claim, options: dict[str, Any]) -> ClaimView:
    experiment = Experiment(claim, options)
    setting = experiment.intact
    in_the_plane = setting.p.points.shape[1] == 2 and len(setting.theta) > 1
    return (FirView if claim.id in _ABOUT_FIR and in_the_plane else ClaimView)(experiment, options)
