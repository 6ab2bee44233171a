"""Writing commented declarations from templates, in which every value is written as YAML."""

import re
import sys
from functools import cache

import jinja2
import yaml

from twoarm.findings import Finding, Refused

_PLAIN = re.compile(r"(\.\.?/|[A-Za-z_]|\.[A-Za-z]{4})[\w./+-]*", re.ASCII)
# YAML 1.1 readers, which editors may be, take the last six for truth values too.
_WORDS = {"null", "true", "false", "yes", "no", "on", "off", "y", "n"}


def as_yaml(value: object) -> str:
    """One line that reads back as the value, in a block or between brackets."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_yaml, value))}]"
    if not isinstance(value, str):
        return repr(value).removesuffix(".0")
    if _PLAIN.fullmatch(value) and value.lower() not in _WORDS:
        return value
    if value != value.encode(errors="replace").decode():
        raise Refused(Finding("bad_encoding", f"'{value}' is not UTF-8 text, which a declaration must be. Rename it."))
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=sys.maxsize).strip()


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("twoarm.authoring"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["yaml"] = as_yaml
    return environment


def declaration(template: str, /, **values: object) -> bytes:
    return _templates().get_template(f"{template}.yaml.j2").render(values).encode()
