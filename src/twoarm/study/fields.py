"""The kinds of value that declarations hold."""

import re
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, Strict
from pydantic_core import PydanticCustomError

from twoarm.core.money import MAX_USD
from twoarm.harnesses.registry import HARNESSES

MAX_TASKS = 100_000
MAX_REPETITIONS = 1_000
MAX_TREATMENTS = 8
MAX_JOBS = 1_000_000
LARGEST_WHOLE = 2**53 - 1


class Declared(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("holds a NUL character. Remove it")
    return text


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty. Fill it in")
    return text


def _safe_id(text: str) -> str:
    if "--" in text or len(text.encode()) > 100 or not re.fullmatch(r"\w([\w.+-]*[\w+])?", text):
        raise PydanticCustomError(
            "invalid_id",
            "is no safe id. Use up to 100 letters, digits, '.', '_' or '-', with no '--' and no '.' or '-' at an end",
        )
    return text


def _inside_workspace(text: str) -> str:
    if text.startswith("/") or ".." in text.split("/"):
        raise ValueError("must stay inside the workspace. Give a relative path with no '..'")
    if "\\" in text or text.startswith("!"):
        raise ValueError("holds '\\' or starts with '!'. Separate folders with '/', and name only what is meant")
    return text


def _variable_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text):
        raise ValueError("is no variable name. Give the name alone, in letters, digits and '_'")
    return text


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"is no regular expression ({error}). Put '\\' before symbols meant literally") from None
    return text


Text = Annotated[str, Strict(), AfterValidator(_without_nul)]
Filled = Annotated[Text, AfterValidator(_filled)]
# Unquoted, YAML reads `{prompt}` as a mapping.
Argument = Annotated[
    Text, BeforeValidator(lambda item: f"{{{min(item)}}}" if item in ({"prompt": None}, {"model": None}) else item)
]
Provider = Literal["anthropic", "openai", "google"]
Id = Annotated[Text, AfterValidator(_safe_id)]
WorkspacePath = Annotated[Filled, AfterValidator(_inside_workspace)]
VariableName = Annotated[Text, AfterValidator(_variable_name)]
Pattern = Annotated[Filled, AfterValidator(_pattern)]
Flag = Annotated[bool, Strict()]
Whole = Annotated[int, Strict(), Field(ge=0, le=LARGEST_WHOLE)]
Version = Annotated[int, Strict(), Field(ge=1, le=LARGEST_WHOLE)]
Repetitions = Annotated[int, Strict(), Field(ge=1, le=MAX_REPETITIONS)]
Number = Annotated[float, Strict()]
Dollars = Annotated[Number, Field(ge=0.000001, le=MAX_USD)]
Seconds = Annotated[Number, Field(gt=0, le=31_536_000)]
if TYPE_CHECKING:
    HarnessName = str
else:
    HarnessName = Literal[tuple(HARNESSES)]
