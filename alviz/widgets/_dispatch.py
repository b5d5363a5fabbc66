"""`alviz.explore`."""

from alviz._checks import whole_number
from alviz.learning._learner import Learner
from alviz.widgets._explorer import Explorer


def explore(subject: Learner | None = None, *, batch_size: int = 1) -> Explorer:
    """A live view of a Learner, or with no argument of a built-in problem.

    The view drives that same learner; scrubbing only looks back. Another choice of data, model,
    strategy or seed starts a separate run, and choosing the first again returns to yours.
    `view.learner` is the run on show.
    """
    if not isinstance(subject, Learner | None):
        raise TypeError(
            f"explore takes a Learner, not {type(subject).__name__}. "
            "To see a data set, explore alviz.Learner(data)."
        )
    return Explorer(subject, whole_number(batch_size, "batch_size", least=1))
