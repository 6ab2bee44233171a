"""What `verify` prints."""

from twoarm.render.text import paragraph
from twoarm.results.audit import Audit


def audit_text(audit: Audit) -> str:
    if audit.findings:
        return "\n".join(map(str, audit.findings))
    found = (
        f"{audit.suite}, version {audit.version}: the seal, {audit.entries:,} journal entries and their "
        "records agree, and every launch kept to the order, the looks and the ceiling."
    )
    if (later := audit.entries_after_head) is None:
        proof = "A cut tail shows only against a head that was published elsewhere: give it as --head."
    else:
        proof = (
            f"The given head is in the journal, with {later:,} entries after it." if later else "It is the given head."
        )
    return f"{paragraph(found)}\nJournal head: {audit.head}\n{proof}"
