"""What `show` prints."""

from twoarm.documents import typed
from twoarm.ledger.records import Record
from twoarm.money import dollars, to_usd
from twoarm.render.text import blocks, table
from twoarm.results.job_view import JobView

_MOST_LINES = 60
_LONGEST_LINE = 400


def job_text(view: JobView) -> str:
    voids = [
        f"Attempt {void.attempt} was void, and charged {dollars(void.charged_usd)}: {void.message}."
        for void in view.void_attempts
    ]
    record = typed(view.record, Record)
    parts = ({"diff": view.diff} if view.diff else {}) | view.transcripts
    if view.folder:
        closing = f"The whole files are in {view.folder}/."
    else:
        closing = "Its transcripts and diff are not in this copy of the study." if record or voids else ""
    return blocks(
        _recorded(record) if record else f"{view.job}: {view.status.replace('_', ' ')}.",
        "\n".join(voids),
        *(f"{name}:\n{_excerpt(text)}" for name, text in parts.items()),
        closing,
    )


def _recorded(record: Record) -> str:
    outcome, cost, tokens = record.outcome, record.cost_microusd, record.tokens
    heading = (
        f"{record.id}: {'accepted' if outcome.completed else 'not accepted'}. "
        f"Cost {'unknown' if cost is None else dollars(to_usd(cost))}, "
        f"{'unknown' if tokens is None else format(tokens, ',')} tokens, sandbox {record.sandbox or 'unknown'}."
    )
    rows = [[f"session {n}", each.ended or "", each.detail or ""] for n, each in enumerate(record.sessions, 1)]
    rows += [[str(each.id), "passed" if each.passed else "FAILED", each.detail or ""] for each in outcome.checks or ()]
    rows += [[name, "no value" if value is None else f"{value:g}", ""] for name, value in outcome.values.items()]
    warnings = [f"Warning: {warning}." for warning in record.warnings]
    return "\n".join([heading, table(rows, left=3), *warnings])


def _excerpt(text: str) -> str:
    lines, half = text.rstrip().split("\n"), _MOST_LINES // 2
    if len(lines) > _MOST_LINES:
        lines[half:-half] = [f"[{len(lines) - _MOST_LINES:,} lines left out]"]
    return "\n".join(f"  {line[:_LONGEST_LINE]}{' [...]' * (len(line) > _LONGEST_LINE)}".rstrip() for line in lines)
