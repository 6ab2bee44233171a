"""`protocols.yaml`: the trials that a study plans, each held to its registration's digest."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from twoarm.study.fields import Declared, Id, Text


def whole_digest(text: str) -> str | None:
    """In its one spelling, however it was pasted."""
    matched = re.fullmatch(r"(?:sha256:)?([0-9a-f]{64})", text.strip().lower())
    return f"sha256:{matched[1]}" if matched else None


def _digest(text: str) -> str:
    if (digest := whole_digest(text)) is None:
        raise ValueError("is no digest. Give all of it, as `twoarm check` prints it: sha256: and 64 hex digits")
    return digest


class Protocol(Declared):
    id: Id = Field(description="The name under which this trial is published.")
    suite: Id = Field(description="The suite that carries it out.")
    registration_digest: Annotated[Text, AfterValidator(_digest)] = Field(
        description="The digest of that suite's registration, as `twoarm check` prints it."
    )


class Protocols(Declared):
    format: Literal["twoarm-protocols/v1"] = Field(alias="schema", description="The format of this file.")
    protocols: tuple[Protocol, ...] = Field(description="The study's planned trials.")
