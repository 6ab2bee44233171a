"""Which of the machine's variables reach a job, and which of them are secrets."""

import json
import os
import re
from collections.abc import Iterable
from urllib.parse import quote

from twoarm.environments.protocol import CERTIFICATES

_ALLOWED = re.compile(rf"PATH|LANG|LANGUAGE|LC_\w+|TZ|(?i:(https?|all|no)_proxy)|{'|'.join(CERTIFICATES)}")
_URL_PASSWORD = re.compile(r"://[^/:@]*:([^/]+)@")
# Masking a value such as `1` or `true` would wreck a transcript and hide nothing.
SHORTEST_SECRET = 6
MASK = b"[masked]"


def allowed() -> dict[str, str]:
    """What every command of a job gets."""
    return {"PATH": os.defpath} | {name: value for name, value in os.environ.items() if _ALLOWED.fullmatch(name)}


def inherited(names: Iterable[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}


class Secrets:
    def __init__(self, values: Iterable[str] = (), urls: Iterable[str] = ()) -> None:
        whole = [*values]
        parts = [password for url in (*urls, *whole) for password in _URL_PASSWORD.findall(url)]
        parts += [line.strip() for value in whole for line in value.splitlines()]
        forms = {
            os.fsencode(form)
            for value in (*whole, *parts)
            if len(value) >= SHORTEST_SECRET
            for form in (value, json.dumps(value)[1:-1], quote(os.fsencode(value), safe=""))
        }
        self._forms = sorted(forms, key=len, reverse=True)
        self.longest = max(map(len, forms), default=0)

    def mask(self, content: bytes) -> bytes:
        for form in self._forms:
            content = content.replace(form, MASK)
        return content

    def mask_text(self, text: str) -> str:
        """Also makes a file name that is not UTF-8 fit for JSON."""
        return self.mask(text.encode(errors="replace")).decode(errors="replace")
