"""Laying out terminal text, and keeping any text from acting."""

import re
import textwrap
from collections.abc import Iterable, Sequence

# Escapes and bidirectional overrides in users' or agents' text would act on a terminal or a page, and XML refuses some.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def inert(text: str) -> str:
    return _ACTIVE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def table(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Aligned columns: the first `left` to the left, figures to the right."""
    from rich.cells import cell_len

    def padded(cell: str, index: int) -> str:
        gap = " " * (widths[index] - cell_len(cell))
        return cell + gap if index < left else gap + cell

    # A line break in a name must not begin a row of its own.
    rows = [[inert(cell).replace("\n", "\\n") for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("".join(f"  {padded(cell, index)}" for index, cell in enumerate(row)).rstrip() for row in rows)


def paragraph(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text,
        100,
        initial_indent=indent,
        subsequent_indent=" " * len(indent),
        break_long_words=False,
        break_on_hyphens=False,
    )


def paragraphs(texts: Iterable[str], indent: str = "") -> str:
    return "\n".join(paragraph(text, indent) for text in texts)


def bullets(title: str, items: Sequence[str]) -> str:
    return f"{title}:\n{paragraphs(items, '  - ')}" if items else ""


def blocks(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)
