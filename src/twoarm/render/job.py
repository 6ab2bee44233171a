"""What `show` prints."""

from twoarm.findings import Json
from twoarm.ledger import records
from twoarm.money import dollars, to_usd
from twoarm.render.text import blocks, table

_MOST_LINES = 60
_LONGEST_LINE = 400


def job_text(view: Json) -> str:
    voids = [
        f"Attempt {void['attempt']} was void, and charged {dollars(void['charged_usd'])}: {void['message']}."
        for void in view["void_attempts"]
    ]
    record = view["record"]
    parts = ({"diff": view["diff"]} if view["diff"] else {}) | view["transcripts"]
    if view["folder"]:
        closing = f"The whole files are in {view['folder']}/."
    else:
        closing = "Its transcripts and diff are not in this copy of the study." if record or voids else ""
    return blocks(
        _recorded(record) if record else f"{view['job']}: {view['status'].replace('_', ' ')}.",
        "\n".join(voids),
        *(f"{name}:\n{_excerpt(text)}" for name, text in parts.items()),
        closing,
    )


def _recorded(record: Json) -> str:
    outcome, cost, tokens = record["outcome"], records.cost_microusd(record), records.tokens(record)
    heading = (
        f"{record['id']}: {'accepted' if outcome['completed'] else 'not accepted'}. "
        f"Cost {'unknown' if cost is None else dollars(to_usd(cost))}, "
        f"{'unknown' if tokens is None else format(tokens, ',')} tokens, sandbox {record.get('sandbox', 'unknown')}."
    )
    rows = [
        [f"session {number}", str(session.get("ended", "")), str(session.get("detail", ""))]
        for number, session in enumerate(record["sessions"], 1)
    ]
    rows += [
        [str(check.get("id")), "passed" if check.get("passed") else "FAILED", str(check.get("detail", ""))]
        for check in outcome.get("checks") or ()
    ]
    rows += [
        [name, "no value" if value is None else f"{value:g}", ""] for name, value in outcome.get("values", {}).items()
    ]
    warnings = [f"Warning: {warning}." for warning in records.in_any_session(record, "warnings")]
    return "\n".join([heading, table(rows, left=3), *warnings])


def _excerpt(text: str) -> str:
    lines, half = text.rstrip().split("\n"), _MOST_LINES // 2
    if len(lines) > _MOST_LINES:
        lines[half:-half] = [f"[{len(lines) - _MOST_LINES:,} lines left out]"]
    return "\n".join(f"  {line[:_LONGEST_LINE]}{' [...]' * (len(line) > _LONGEST_LINE)}".rstrip() for line in lines)
