"""Whether two names mean one model."""

import re
from functools import cache
from typing import NamedTuple

from twoarm.harnesses.prices import unpriced
from twoarm.harnesses.protocol import Agent

# A provider's path or Bedrock's region and vendor before the name; a context size or Bedrock's version after it.
_DECORATION = re.compile(r"^.*/|(?<![^/])([a-z-]+\.)+(?=[a-z])|\[\w+\]$|-v\d+(:\w+)+$|-v\d+(?=@)")
_RELEASE = re.compile(r"(-(preview|exp))?([-@](?P<date>\d{8}|\d{4}-\d\d-\d\d|\d\d-\d\d|\d\d-\d{4}|\d{4}|00\d))?$")


class ModelName(NamedTuple):
    family: str
    date: str | None

    @classmethod
    def of(cls, name: str) -> "ModelName":
        bare = _DECORATION.sub("", name.strip().lower()).removesuffix("-latest")
        release = _RELEASE.search(bare)
        assert release, "it matches the empty end of any name"
        family = bare[: release.start()].replace(".", "-").removesuffix("-0")
        return cls(family, release["date"] and release["date"].replace("-", ""))


@cache
def same_model(first: str, second: str) -> bool:
    """A name with no date stands for any of its dated forms."""
    one, other = ModelName.of(first), ModelName.of(second)
    return one.family == other.family and (None in (one.date, other.date) or one.date == other.date)


@cache
def is_alias(name: str) -> bool:
    """Whether only the provider can say which model this name means."""
    return name.lower().endswith("-latest") or unpriced(Agent(""), name) is not None
