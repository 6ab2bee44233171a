"""How long work tells of itself. It is never told an outcome."""

import logging
from collections.abc import Mapping


class Listener:
    """This one logs its notes and shows no progress."""

    def note(self, message: str) -> None:
        logging.getLogger("twoarm").warning(message)

    def progress(
        self,
        noun: str,
        done: int,
        total: int,
        detail: str = "",
        left: int | None = None,
        flying: Mapping[str, float] | None = None,
    ) -> None:
        """`left` is how many will still be done, if not all the rest. `flying` has the seconds of those under way."""
