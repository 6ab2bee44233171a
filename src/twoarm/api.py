"""The Python API. `study` is a study's folder, or one inside it. Each function raises `Refused` for exit code 2."""

from os import PathLike
from pathlib import Path
from typing import Any, overload

from twoarm import operations
from twoarm.runner.listener import Listener
from twoarm.study.design import design_of
from twoarm.study.load import Study


def load(study: str | PathLike[str] = ".") -> dict[str, Any]:
    """Load and validate everything, as `twoarm check` does."""
    return operations.check(Study(Path(study)))


def plan(study: str | PathLike[str], suite: str) -> dict[str, Any]:
    """Every job in its order, as `twoarm run --dry-run` gives them."""
    return operations.plan(Study(Path(study)), suite)


def register(
    study: str | PathLike[str], suite: str, *, accept_underpowered: bool = False, jobs: int = 1
) -> dict[str, Any]:
    """Check and seal a suite, as `twoarm register` does."""
    from twoarm.runner.register import register as seal

    design = design_of(Study(Path(study)), suite)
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
    from twoarm.runner.run import Options

    return operations.run(Study(Path(study)), suite, Options(jobs, ceiling_usd, max_wait_s, cluster), Listener())


@overload
def summarise(study: str | PathLike[str] = ".") -> list[dict[str, Any]]: ...
@overload
def summarise(study: str | PathLike[str], suite: str, *, suite_version: int | None = None) -> dict[str, Any]: ...
def summarise(
    study: str | PathLike[str] = ".", suite: str | None = None, *, suite_version: int | None = None
) -> dict[str, Any] | list[dict[str, Any]]:
    """One suite's summary, or with no suite a list of all, as `twoarm summary` gives them."""
    from twoarm.analysis.summary import all_summaries, summary_of

    loaded = Study(Path(study))
    return all_summaries(loaded) if suite is None else summary_of(loaded, suite, suite_version)
