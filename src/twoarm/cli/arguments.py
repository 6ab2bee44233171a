"""Arguments and options that several commands share."""

import re
from pathlib import Path

import click

from twoarm.findings import Refused, refusing_system_errors

_SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}


def complete_suite(context: click.Context, _: click.Parameter, begun: str) -> list[str]:
    from twoarm.study.location import SUFFIXES, locate

    try:
        suites = locate(context.find_root().params.get("folder") or Path()).folder / "suites"
    except Refused:
        return []
    return sorted(path.stem for path in suites.glob("*") if path.suffix in SUFFIXES and path.name.startswith(begun))


def complete_task_or_job(context: click.Context, parameter: click.Parameter, begun: str) -> list[str]:
    """From the plan alone, so that it is quick and tells nothing of a blinded trial."""
    from twoarm.results.job_names import completions, planned_order
    from twoarm.study.load import Study

    try:
        with refusing_system_errors():
            study = Study(context.find_root().params.get("folder") or Path())
            order = planned_order(study, context.params["suite"], context.params.get("suite_version"))
    except Refused:
        return []
    return completions(begun, order, jobs=parameter.name == "job")


suite_argument = click.argument("suite", shell_complete=complete_suite)
suite_version_option = click.option(
    "--suite-version", type=int, metavar="N", help="A sealed version of the suite. Default: the newest."
)


def seconds(_context: click.Context, _parameter: click.Parameter, text: str) -> float:
    found = re.fullmatch(r"(\d+\.?\d*|\.\d+) *([a-z]*)", text.strip().lower())
    if not found or found[2] not in _SECONDS:
        raise click.BadParameter(f"'{text}' is no time. Give seconds, or a unit as in 90s, 10m or 6h.")
    return float(found[1]) * _SECONDS[found[2]]
