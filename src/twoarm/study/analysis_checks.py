"""A registration's test, decision and looks against each other and against the size of the design."""

from twoarm.findings import counted
from twoarm.stats.looks import MOST_LOOKS, Boundary, Size, look_sizes
from twoarm.stats.methods import Score, method_for
from twoarm.study.document import Document
from twoarm.study.fields import MOST_REPETITIONS

BLOCK = "registration"
REPETITIONS = (BLOCK, "stopping", "repetitions")
_TEST, _ABOUT = (BLOCK, "analysis", "test"), (BLOCK, "analysis", "about")
_LOOKS = (BLOCK, "stopping", "interim_analysis", "looks")


def check_analysis(document: Document, tasks: int, sealed: bool) -> None:
    test = document.text(*_TEST)
    if test == Score.name:
        _check_primary(document)
    elif test and method_for(test):
        for place in (_ABOUT, (BLOCK, "decision"), _LOOKS):
            if document.has(*place):
                document.fault("invalid_value", place, f"`{place[-1]}` needs `test: score`. Use that, or remove this.")
    repetitions, looks = document.number(*REPETITIONS), document.number(*_LOOKS) or 1
    if tasks and repetitions in range(1, MOST_REPETITIONS + 1) and looks in range(1, MOST_LOOKS + 1):
        _check_size(document, Size(tasks, int(repetitions)), int(looks), sealed)


def _check_primary(document: Document) -> None:
    for place, outcome in document.texts(BLOCK, "outcomes", key="id"):
        if outcome != "acceptance" and document.text(*place[:-1], "role") == "primary":
            message = f"`test: score` needs acceptance as the primary outcome. For {outcome}, use `test: sign_flip`."
            document.fault("invalid_value", _TEST, message)


def _check_size(document: Document, size: Size, looks: int, sealed: bool) -> None:
    """A sealed trial may have named the first version of its test, which needs the fewest tasks."""
    about, alpha = document.text(*_ABOUT) or "similar_tasks", document.number(BLOCK, "analysis", "alpha")
    method = method_for(document.text(*_TEST) or "", 1 if sealed else None, about=about)
    if method is None or not 0 < (alpha or 0) <= 0.5:
        return
    if look_sizes(*size, looks, about) is None:
        message = (
            f"{counted(size.tasks, 'task')} x {counted(size.repetitions, 'repetition')} cannot be cut into {looks} "
            f"looks. Use a multiple of {looks} repetitions or, with `about: similar_tasks`, one."
        )
        document.fault("invalid_looks", _LOOKS, message)
        return
    boundary = Boundary(alpha, looks, max(1, len(document.entries("treatments"))))
    if not method.can_reject(size, boundary):
        shares = [counted(boundary.treatments, "treatment")] * (boundary.treatments > 1) + [f"{looks} looks"] * (
            looks > 1
        )
        shared = f", shared among {' and '.join(shares)}" if shares else ""
        message = (
            f"With {counted(size.tasks, 'task')} no result could reach alpha {alpha:g}{shared}. "
            f"Use at least {method.fewest_tasks(boundary.last_alpha, size.repetitions)} tasks."
        )
        document.fault("cannot_reject", (BLOCK, "strata"), message)
