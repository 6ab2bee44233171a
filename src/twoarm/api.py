"""The Python API. `study` is a study's folder, or one inside it. Each function raises `Refused` for exit code 2.

Imports wait for the call, since every command loads this module first.
"""

from os import PathLike
from typing import Any, overload

from twoarm.findings import refusing_system_errors


def digest(value: Any) -> str:
    """`sha256:` and the hex SHA-256 of the value's RFC 8785 form."""
    from twoarm.plans import digest as digests

    return digests.digest(value)


def load(study: str | PathLike[str] = ".") -> dict[str, Any]:
    """Load and validate everything, as `twoarm check` does."""
    from twoarm import operations
    from twoarm.study.load import Study

    with refusing_system_errors():
        return operations.check(Study(study))


def plan(study: str | PathLike[str], suite: str) -> dict[str, Any]:
    """Every job in its order, as `twoarm run --dry-run` gives them."""
    from twoarm import operations
    from twoarm.study.load import Study

    with refusing_system_errors():
        return operations.plan(Study(study), suite)


def register(
    study: str | PathLike[str], suite: str, *, accept_underpowered: bool = False, jobs: int = 1
) -> dict[str, Any]:
    """Check and seal a suite, as `twoarm register` does."""
    from twoarm.runner.listener import Listener
    from twoarm.runner.register import register as seal
    from twoarm.study.design import design_of
    from twoarm.study.load import Study

    with refusing_system_errors():
        design = design_of(Study(study), suite)
        return seal(design, accept_underpowered=accept_underpowered, jobs=jobs, listener=Listener())


def run(
    study: str | PathLike[str],
    suite: str,
    *,
    jobs: int = 1,
    ceiling_usd: float | None = None,
    max_wait_s: float = 6 * 3600,
    cluster: str | None = None,
) -> dict[str, Any]:
    """Run or resume a suite, as `twoarm run` does. The summary has the key `halt` if it ended early."""
    from twoarm import operations
    from twoarm.runner.listener import Listener
    from twoarm.runner.options import Options
    from twoarm.study.load import Study

    with refusing_system_errors():
        return operations.run(Study(study), suite, Options(jobs, ceiling_usd, max_wait_s, cluster), Listener())


@overload
def summarise(study: str | PathLike[str] = ".") -> list[dict[str, Any]]: ...
@overload
def summarise(study: str | PathLike[str], suite: str, *, suite_version: int | None = None) -> dict[str, Any]: ...
def summarise(
    study: str | PathLike[str] = ".", suite: str | None = None, *, suite_version: int | None = None
) -> dict[str, Any] | list[dict[str, Any]]:
    """One suite's summary, or with no suite a list of all, as `twoarm summary` gives them."""
    from twoarm.results.summary import all_summaries, summary_of
    from twoarm.study.load import Study

    with refusing_system_errors():
        return all_summaries(Study(study)) if suite is None else summary_of(Study(study), suite, suite_version)
