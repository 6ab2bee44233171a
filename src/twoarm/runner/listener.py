"""How long work tells of itself. It is never told an outcome."""

import logging


class Listener:
    """This one logs its notes and shows no progress."""

    def note(self, message: str) -> None:
        logging.getLogger("twoarm").warning(message)

    def progress(self, noun: str, done: int, total: int, detail: str = "") -> None:
        pass
