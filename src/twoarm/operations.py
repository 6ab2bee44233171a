"""What the commands and the Python API both do. Each returns the command's JSON document."""

import re
import shlex
from pathlib import Path

from twoarm.findings import Finding, Json, Refused, refuse_any
from twoarm.money import to_micro
from twoarm.plans.digest import digest
from twoarm.runner.listener import Listener
from twoarm.runner.options import Options
from twoarm.study.design import design_of
from twoarm.study.load import Study


def check(study: Study) -> Json:
    refuse_any(study.all_findings())
    blocks = {name: study.suite(name).written.get("registration") for name in study.suite_ids}
    suites = [{"id": name, "registration_digest": block and digest(block)} for name, block in blocks.items()]
    return {"findings": [], "suites": suites, "tasks": len(study.task_ids)}


def plan(study: Study, suite_id: str) -> Json:
    from twoarm.plans.seal import order_of

    design = design_of(study, suite_id)
    block = design.written_registration
    return {"registration_digest": block and digest(block), "jobs": [job._asdict() for job in order_of(design)]}


def run(study: Study, suite_id: str, options: Options, listener: Listener) -> Json:
    from twoarm.results.summary import summary_of
    from twoarm.runner import run as running

    design = design_of(study, suite_id)
    halt = running.run(design, options, listener)
    version = design.suite.version if design.suite.registration else None
    ceiling = None if options.ceiling_usd is None else to_micro(options.ceiling_usd)
    try:
        # Loaded afresh, so that an edit made during the run shows as a deviation.
        summary = summary_of(Study(study.location.folder) if version else study, suite_id, version, ceiling)
    except Refused as refused:
        raise Refused(*([Finding(halt.code, halt.message)] if halt else []), *refused.findings) from None
    if halt is None:
        return summary
    resume = command_line(study, "run", suite_id, *options.flags())
    message = halt.message
    if halt.job:
        show, give_up = command_line(study, "show", suite_id, halt.job), command_line(study, "skip", suite_id, halt.job)
        message += f"\nSee why: {show}\nIf it can never run, give up its pair: {give_up} --why TEXT"
    return summary | {"halt": {"code": halt.code, "message": f"{message}\nResume with: {resume}"}}


def command_line(study: Study, *words: str) -> str:
    """As it is to be typed in the current folder."""
    here, folder = Path.cwd(), study.location.folder
    inside = here == study.location.root or folder in (here, *here.parents)
    place = () if inside else ("-C", str(folder.relative_to(here) if here in folder.parents else folder))
    return shlex.join(("twoarm", *place, *words))


def skip(study: Study, suite_id: str, job_id: str, why: str, listener: Listener) -> Json:
    from twoarm.results.choice import version_to_read
    from twoarm.results.results import not_sealed
    from twoarm.results.summary import summary_of
    from twoarm.runner import run as running

    if (version := version_to_read(study, suite_id, None)) is not None:
        running.skip(study.location, suite_id, version, job_id, why, listener)
    elif (design := design_of(study, suite_id)).suite.registration:
        raise not_sealed(suite_id)
    else:
        running.skip_unsealed(design, job_id, why, listener)
    return summary_of(study, suite_id, version)


def verify(study: Study, suite_id: str, version: int | None, head: str | None) -> Json:
    from twoarm.ledger.audit import audit
    from twoarm.ledger.sealed import sealed_versions
    from twoarm.results.choice import newest_sealed
    from twoarm.results.results import not_sealed

    if head is not None:
        if not (found := re.fullmatch(r"(?:sha256:)?([0-9a-f]{64})", head.strip().lower())):
            raise Refused(Finding("invalid_head", "--head is no digest. Give all of it: sha256: and 64 hex digits."))
        head = f"sha256:{found[1]}"
    if (chosen := newest_sealed(study, suite_id, version)) is None:
        raise not_sealed(suite_id)
    document = audit(study.location, suite_id, chosen, head)
    # The summary vouches for the earlier versions too.
    for earlier in sealed_versions(study.location, suite_id)[:-1] if version is None else ():
        document["findings"] += audit(study.location, suite_id, earlier, None)["findings"]
    return document
