"""The Python API. `study` is a study's folder, or one inside it. Each function raises `Refused` for exit code 2.

Imports wait for the call, since every command loads this module first.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from typing import TYPE_CHECKING, Any, overload

from twoarm.core.errors import refusing_system_errors

if TYPE_CHECKING:
    from twoarm.study.load import Study


@contextmanager
def _opened(study: str | PathLike[str]) -> Iterator["Study"]:
    from twoarm.study.load import Study

    with refusing_system_errors():
        yield Study(study)


def _document(answer: object) -> dict[str, Any]:
    from twoarm.core.documents import as_json

    return dict(as_json(answer))


def digest(value: Any) -> str:
    """`sha256:` and the hex SHA-256 of the value's RFC 8785 form."""
    from twoarm.core import digests

    return digests.digest(value)


def load(study: str | PathLike[str] = ".") -> dict[str, Any]:
    """Load and validate everything, as `twoarm check` does."""
    from twoarm.runner import checking

    with _opened(study) as opened:
        return _document(checking.check(opened))


def plan(study: str | PathLike[str], suite: str) -> dict[str, Any]:
    """Every job in its order, as `twoarm run --dry-run` gives them."""
    from twoarm.runner import checking

    with _opened(study) as opened:
        return _document(checking.plan(opened, suite))


def register(
    study: str | PathLike[str], suite: str, *, accept_underpowered: bool = False, jobs: int | None = None
) -> dict[str, Any]:
    """Check and seal a suite, as `twoarm register` does."""
    from twoarm.runner import register as registering
    from twoarm.runner.options import Listener

    with _opened(study) as opened:
        return _document(registering.register(opened, suite, accept_underpowered, jobs, Listener()))


def run(
    study: str | PathLike[str],
    suite: str,
    *,
    jobs: int = 1,
    ceiling_usd: float | None = None,
    max_wait_s: float = 6 * 3600,
    cluster: str | None = None,
    pause_at_ceiling: bool = False,
    finish: bool = False,
) -> dict[str, Any]:
    """Run or resume a suite, as `twoarm run` does. The summary has the key `halt` if it ended early."""
    from twoarm.api import operations
    from twoarm.render.summary_json import summary_json
    from twoarm.runner.options import Listener, Options

    with _opened(study) as opened:
        options = Options(jobs, ceiling_usd, max_wait_s, cluster, pause_at_ceiling, finish)
        return summary_json(*operations.run(opened, suite, options, Listener()))


@overload
def summarise(study: str | PathLike[str] = ".") -> list[dict[str, Any]]: ...
@overload
def summarise(study: str | PathLike[str], suite: str, *, suite_version: int | None = None) -> dict[str, Any]: ...
def summarise(
    study: str | PathLike[str] = ".", suite: str | None = None, *, suite_version: int | None = None
) -> dict[str, Any] | list[dict[str, Any]]:
    """One suite's summary, or with no suite a list of all, as `twoarm summary` gives them."""
    from twoarm.analysis.overview import Overview
    from twoarm.analysis.suites import read_suite
    from twoarm.render.summary import overview_json
    from twoarm.render.summary_json import summary_json

    with _opened(study) as opened:
        if suite is None:
            return overview_json(Overview(opened))
        return summary_json(read_suite(opened, suite, suite_version))
