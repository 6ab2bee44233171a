"""Whose fault a failed request was. It is scored only where it is known to be the agent's, and else is void."""

import re
from dataclasses import dataclass

from twoarm.harnesses.protocol import Ending


@dataclass(frozen=True)
class Cause:
    """An ending, and its reason in words that may be published."""

    ending: Ending
    detail: str = ""


FINISHED = Cause(Ending.FINISHED)
AT_CAP = Cause(Ending.CAP, "the session reached its cap")
RATE_LIMIT = Cause(Ending.RATE_LIMITED, "the provider's rate limit was reached")
QUOTA = Cause(Ending.RATE_LIMITED, "the account's quota or credit is spent")
CREDENTIALS = Cause(Ending.VOID, "the provider refused the credentials")
NO_MODEL = Cause(Ending.VOID, "the provider does not offer this model at this address")
SERVER = Cause(Ending.VOID, "the provider failed with a server error")
CONNECTION = Cause(Ending.VOID, "the provider could not be reached, or gave no usable answer")
TOO_LONG = Cause(Ending.FAILED, "the request was too long for the model")
REFUSED = Cause(Ending.FAILED, "the provider refused what the agent sent, or the model gave no usable answer")
REJECTED = Cause(Ending.VOID, "the provider rejected a request, for a reason that is not known to be the agent's")
BLOCKED = Cause(Ending.VOID, "a proxy refused the provider's host: if the suite has `network`, list the host there")
COST_UNKNOWN = "the cost is unknown, since "
NO_MCP_SERVER = "an MCP server did not start"
REVISION = "a provider's error is scored only where it is known to be the agent's own"

_BY_STATUS = {401: CREDENTIALS, 402: QUOTA, 404: NO_MODEL, 429: RATE_LIMIT}
_UNEXPLAINED = {0: CONNECTION, 200: CONNECTION, 400: REJECTED, 403: CREDENTIALS, 413: TOO_LONG, 422: REJECTED}
# Providers and gateways also answer 400 for faults that are the account's and not the request's.
_BY_WORDS = (
    (r"quota|billing|credit.balance|(out of|insufficient).(credit|balance|fund)|extra usage|out of usage", QUOTA),
    (r"(usage|spend|spending|key).limit|budget.{0,20}exceeded|exceeded.{0,20}budget|over budget", QUOTA),
    (r"rate.limit|resource_exhausted|too many requests", RATE_LIMIT),
    (r"context.?(window|length|overflow|size)|(prompt|input).(is.)?too.long|request_too_large", TOO_LONG),
    (r"input token count.{0,30}exceeds|string_above_max_length|exceed context limit", TOO_LONG),
    (r"authentication|unauthorized|api.key|org_disabled|organization.{0,20}disabled", CREDENTIALS),
    (r"model_?not_?found|(invalid|unknown|unsupported) model|model identifier is invalid", NO_MODEL),
    (r"model.{0,80}(does not exist|is not supported when)", NO_MODEL),
    (r"invalid.prompt|(usage|content|cyber|bio).policy|policy_violation|content.filter", REFUSED),
    (r"incomplete.{0,40}max_output_tokens", REFUSED),
    (r"(image|pdf).(was.)?(too.large|exceeds)|invalid.(image|pdf)|could not process (image|pdf)", REFUSED),
    (r"proxy.?tunnel|proxy response|tunnel.{0,20}(error|failed|unsuccessful)|proxy connection", BLOCKED),
    (r"connection.failed", CONNECTION),
    (r"server_error|overloaded|high demand", SERVER),
)
# An error quotes the request's own names, and a tool may well be called `billing`.
_QUOTED_NAME = re.compile(r"mcp__[\w-]+|\b(function|tool|parameter|property|field):? \\?['\"`][\w.\[\]-]+")


def failed_request(status: int, description: str) -> Cause:
    """The cause of an HTTP status, or 0 for none. What nothing explains is void: it halts a trial, and bends none."""
    if status in _BY_STATUS:
        return _BY_STATUS[status]
    if status >= 500:
        return SERVER
    if status not in _UNEXPLAINED:
        return CONNECTION
    description = _QUOTED_NAME.sub("", description[:4000])
    for pattern, cause in _BY_WORDS:
        if re.search(pattern, description, re.IGNORECASE) and not (status == 403 and cause.ending is Ending.FAILED):
            return cause
    return _UNEXPLAINED[status]


def is_outage(cause: Cause) -> bool:
    return cause.ending in (Ending.VOID, Ending.RATE_LIMITED)


def unexplained(exit_code: int | None, *, answered: bool) -> Cause:
    """The cause for a session that neither finished nor ended on a failed request."""
    if exit_code is None:
        if answered:
            return Cause(Ending.FAILED, "the program was stopped")
        return Cause(Ending.VOID, "the program was stopped before the model had answered any request")
    if answered:
        return Cause(Ending.FAILED, f"the program ended without finishing (exit {exit_code})")
    return Cause(
        Ending.VOID,
        f"the program ended before the model had answered any request (exit {exit_code}): check its args and settings",
    )


def warnings(cause: Cause, *, answered: bool) -> set[str]:
    """Warn of a first request that was refused: it is scored, but may make an arm fail every task."""
    refused_outright = cause in (REFUSED, TOO_LONG) and not answered
    return {"the provider rejected a session's first request"} if refused_outright else set()


def detail(ending: str, why_cost_unknown: str) -> str:
    return "; ".join(filter(None, [ending, why_cost_unknown and COST_UNKNOWN + why_cost_unknown]))
