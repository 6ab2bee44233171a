"""Models' names, and what requests to them cost: by the suite's `prices`, or else by genai-prices' list."""

import re
from collections.abc import Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass, replace
from decimal import Decimal
from functools import cache
from importlib import import_module
from typing import NamedTuple

from twoarm.core.money import MAX_USD, to_micro
from twoarm.harnesses.protocol import Agent, Price, Tokens, Usage

# A provider's path or Bedrock's region and vendor before the name; a context size or Bedrock's version after it.
_DECORATION = re.compile(r"^.*/|(?<![^/])([a-z-]+\.)+(?=[a-z])|\[\w+\]$|-v\d+(:\w+)+$|-v\d+(?=@)")
_RELEASE = re.compile(r"(-(preview|exp))?([-@](?P<date>\d{8}|\d{4}-\d\d-\d\d|\d\d-\d\d|\d\d-\d{4}|\d{4}|00\d))?$")
# Far past any real session. They bound what a forged log can make us hold.
MAX_REQUESTS = 50_000
MAX_MODELS = 32
# Models whose weights are not published. Any other may be run anywhere, so its name alone does not give its price.
_HOSTED_ONLY = re.compile(r"claude-|gemini-|grok-|gpt-\d|o\d|codex-")
_BEDROCK_ID = re.compile(r"([a-z-]+\.){1,2}[a-z]")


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
    """Whether two names mean one model. A name with no date stands for any of its dated forms."""
    one, other = ModelName.of(first), ModelName.of(second)
    return one.family == other.family and (None in (one.date, other.date) or one.date == other.date)


@cache
def is_alias(name: str) -> bool:
    """Whether only the provider can say which model this name means."""
    return name.lower().endswith("-latest") or unpriced(Agent(""), name) is not None


def stands_for(declared: str, model: str) -> bool:
    """Whether a name in the suite's `prices` is this model's: an agent sends it less its provider or context size."""
    bare = re.sub(r"\[\w+\]$", "", declared)
    return model in (bare, bare.partition("/")[2]) or model.startswith(f"claude-{bare}-")


@dataclass(frozen=True)
class Request:
    """The usage of one request."""

    model: str
    tokens: Tokens
    hour_cache_writes: int = 0
    web_searches: int = 0
    tier: str = ""
    # The program's own figure, which yields only to the suite's `prices`.
    reported_usd: Decimal | None = None


def total(tokens: Tokens) -> int:
    return sum(astuple(tokens))


def cost(request: Request, declared: Mapping[str, Price]) -> Decimal | None:
    """Dollars for one request. Long requests have higher rates, so a sum of requests must not be priced as one."""
    if price := declared.get(request.model):
        fresh, written, read, output = astuple(request.tokens)
        parts = ((fresh + written, price.input), (read, price.cached_input), (output, price.output))
        return sum((count * Decimal(str(rate)) for count, rate in parts), Decimal()) / 1_000_000
    return _listed_cost(request) if request.reported_usd is None else request.reported_usd


def load_list() -> None:
    import_module("genai_prices.data")


def _listed_cost(request: Request) -> Decimal | None:
    import genai_prices

    fresh, written, read, output = astuple(request.tokens)
    usage = genai_prices.Usage(
        input_tokens=fresh + written + read,
        cache_write_tokens=written,
        cache_write_1h_tokens=min(request.hour_cache_writes, written),
        cache_read_tokens=read,
        output_tokens=output,
        web_searches=request.web_searches,
    )
    context = {"service_tier": request.tier, "speed": request.tier} if request.tier else None
    for model, provider in _listings(request.model):
        with suppress(LookupError, ValueError):
            return genai_prices.calc_price(usage, model, provider_id=provider, price_context=context).total_price
    return None


def _listings(model: str) -> Iterator[tuple[str, str | None]]:
    """The model and provider under which the list may have this id: the provider that it names comes first."""
    provider, slash, rest = model.partition("/")
    if slash:
        yield rest, provider
        yield model, "openrouter"
        # Any other prefix is a gateway's, such as litellm/ or a Bedrock ARN, or else a server with its own prices.
        if _HOSTED_ONLY.match(last := rest.rpartition("/")[2]) or _BEDROCK_ID.match(last):
            yield from _listings(rest)
        return
    if _BEDROCK_ID.match(model):
        yield model, "aws"
    yield model, None


def unpriced(agent: Agent, model: str, *, listed: bool = True) -> str | None:
    """The remedy, if the model has no price. Without `listed`, it runs where the list's prices do not hold."""
    # A listed model that costs nothing is one whose price the list lacks.
    if {agent.model, model} & {*agent.prices} or (listed and _listed_cost(Request(model, Tokens(1, 0, 0, 1)))):
        return None
    return (
        f"no price is known for the model {model!r}, so its cost could not be capped. Check the name, or give the "
        f'suite its dollars a million tokens: prices: {{"{model}": {{input: 3, cached_input: 0.3, output: 15}}}}'
    )


class Bill:
    """A running total of requests, each of which may be heard of several times."""

    def __init__(self, declared: Mapping[str, Price], main_model: str) -> None:
        self._declared = declared
        self._main_model = main_model
        self._requests: dict[Hashable, tuple[Request, Decimal]] = {}
        self._tokens: dict[str, Tokens] = {}
        self._usd = Decimal()
        self.unpriced_model: str | None = None
        self.overflowed = False
        # The list takes half a second to load, which must not hold up the cap or count as the session's time.
        cost(Request(main_model, Tokens()), declared)

    def __len__(self) -> int:
        return len(self._requests)

    @property
    def tokens(self) -> int:
        return sum(map(total, self._tokens.values()))

    def add(self, key: Hashable, request: Request) -> None:
        """Count a request once, by its fullest account."""
        earlier, earlier_usd = self._requests.get(key, (None, Decimal()))
        if earlier and (total(earlier.tokens), earlier.web_searches) >= (total(request.tokens), request.web_searches):
            return
        if len(self._requests) >= MAX_REQUESTS or len({*self._tokens, request.model}) > MAX_MODELS:
            self.overflowed = True
            return
        if (usd := cost(request, self._declared)) is None:
            self.unpriced_model = request.model
            usd = cost(replace(request, model=self._main_model), self._declared) or Decimal()
        if earlier:
            self._count(earlier, -1)
        self._count(request, 1)
        self._requests[key] = request, usd
        self._usd += usd - earlier_usd

    def _count(self, request: Request, sign: int) -> None:
        before = astuple(self._tokens.get(request.model, Tokens()))
        added = astuple(request.tokens)
        self._tokens[request.model] = Tokens(*(old + sign * new for old, new in zip(before, added, strict=True)))

    def so_far(self) -> Usage:
        """The usage for the cap, which must hold though a model has no price: that one counts at the main one's."""
        tokens = {model: tokens for model, tokens in self._tokens.items() if total(tokens)}
        return Usage(to_micro(min(self._usd, Decimal(MAX_USD))), tokens)

    def settled(self, *, complete: bool) -> Usage:
        known = complete and not self.overflowed and self.unpriced_model is None
        return self.so_far() if known else replace(self.so_far(), cost_microusd=None)
