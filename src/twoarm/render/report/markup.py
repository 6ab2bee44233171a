"""An outline as HTML, Markdown or SVG. Users' text is made harmless here, and nowhere else."""

import re
from functools import cache
from urllib.parse import quote

import jinja2

from twoarm.render.outline import Outline
from twoarm.render.report.drawing import Drawing
from twoarm.render.text import inert

# Markdown's own marks, and what GitHub adds: tables, mathematics, and links made of bare addresses.
_MARKS = re.compile(r"[\\`*\[\]<>|~$&#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE)
_OPENS_A_BLOCK = re.compile(r"^(\d+(?=[.)]( |$))|(?=[-+=]([-= ]|$)))")
# GitHub finds mentions, e-mail addresses, issue numbers and emoji after unescaping, so a word joiner must part them.
_FOUND_LATER = re.compile(r"@(?=\S)|#(?=\d)|:(?=[\w+\\-]{1,60}:)|\bGH(?=-\d)", re.IGNORECASE)


def html(report: Outline) -> str:
    return inert(templates().get_template("report.html").render(report=report))


def svg(drawing: Drawing) -> str:
    """A drawing as a file of its own."""
    return inert(templates().get_template("figure.svg").render(drawing=drawing))


def markdown(report: Outline, figure_files: dict[str, str]) -> str:
    links = {name: quote(file, errors="surrogateescape") for name, file in figure_files.items()}
    return inert(templates().get_template("report.md").render(report=report, links=links))


def markdown_text(text: str) -> str:
    escaped = _MARKS.sub(r"\\\g<0>", " ".join(inert(text).split()))
    return _FOUND_LATER.sub(r"\g<0>&#8288;", _OPENS_A_BLOCK.sub(r"\1\\", escaped))


def _anchor(title: str) -> str:
    """A heading's id, as GitHub makes it for Markdown."""
    return quote(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-"))


def _coordinate(value: float) -> str:
    return f"{round(value, 2) + 0.0:g}"


@cache
def templates() -> jinja2.Environment:
    """The report's and the viewer's templates."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(f"twoarm.render.{each}") for each in ("report", "viewer")]),
        undefined=jinja2.StrictUndefined,
        autoescape=jinja2.select_autoescape(["html", "svg"]),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(text=markdown_text, n=_coordinate, anchor=_anchor, kind=lambda of: type(of).__name__)
    return environment
