"""A file that is read to a model: a task's prompt, or a judge's rubric."""

from twoarm.files import text_of


def prompt_text(content: bytes) -> str:
    if (text := text_of(content)) is None:
        raise UnicodeError("it is not text")
    return text
