"""Whose fault a failed request was. The agent's own failures are scored; those around it void the attempt."""

import re
from dataclasses import dataclass

from twoarm.harnesses.prices import Bill
from twoarm.harnesses.protocol import Ending, Usage


@dataclass(frozen=True)
class Cause:
    ending: Ending
    detail: str = ""


FINISHED = Cause(Ending.FINISHED)
RATE_LIMIT = Cause(Ending.RATE_LIMITED, "the provider's rate limit was reached")
QUOTA = Cause(Ending.RATE_LIMITED, "the account's quota or credit is spent")
CREDENTIALS = Cause(Ending.VOID, "the provider refused the credentials")
NO_MODEL = Cause(Ending.VOID, "the provider does not offer this model at this address")
SERVER = Cause(Ending.VOID, "the provider failed with a server error")
CONNECTION = Cause(Ending.VOID, "the provider could not be reached, or gave no usable answer")
TOO_LONG = Cause(Ending.FAILED, "the request was too long for the model")
REJECTED = Cause(Ending.FAILED, "the provider rejected a request as invalid")
OUTAGES = (RATE_LIMIT, QUOTA, SERVER, CONNECTION)

_BY_STATUS = {401: CREDENTIALS, 402: QUOTA, 403: CREDENTIALS, 404: NO_MODEL, 413: TOO_LONG, 429: RATE_LIMIT}
# Providers and gateways also answer 400 for faults that are the account's and not the request's.
_BY_WORDS = (
    (r"context.(window|length)|prompt.is.too.long|prompt_too_long|request_too_large", TOO_LONG),
    (r"quota|billing|credit balance|usage.limit|spend(ing)?.limit|budget.{0,20}exceeded", QUOTA),
    (r"rate.limit", RATE_LIMIT),
    (r"authentication|unauthorized|api.key|org_disabled|organization.{0,20}disabled", CREDENTIALS),
    (r"model_not_found|(invalid|unknown|unsupported) model|model identifier is invalid", NO_MODEL),
    (r"model.{0,80}(does not exist|is not supported when)", NO_MODEL),
    (r"invalid_(prompt|request)|bad_request|_policy|policy_violation|content_filter|max_output_tokens", REJECTED),
    (r"connection.failed", CONNECTION),
    (r"server_error|overloaded|high demand", SERVER),
)
# An error quotes the request's own names, and a tool may well be called `billing`.
_QUOTED_NAME = re.compile(r"mcp__[\w-]+|\b(function|tool|parameter|property|field):? \\?['\"`][\w.\[\]-]+")


def failed_request(status: int, description: str) -> Cause:
    """`status` is the HTTP status, or 0. A failure that nothing explains is void: it halts a trial, and bends none."""
    if status in _BY_STATUS:
        return _BY_STATUS[status]
    if status >= 500:
        return SERVER
    if status not in (0, 200, 400, 422):
        return CONNECTION
    description = _QUOTED_NAME.sub("", description[:4000])
    for pattern, cause in _BY_WORDS:
        if re.search(pattern, description, re.IGNORECASE):
            return cause
    return REJECTED if status >= 400 else CONNECTION


def unexplained(exit_code: int | None, *, answered: bool) -> Cause:
    """For a session that neither finished nor ended on a failed request."""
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
    """A rejected request is scored, but a gateway that rejects them all would make an arm fail every task."""
    refused_outright = cause in (REJECTED, TOO_LONG) and not answered
    return {"the provider rejected a session's first request"} if refused_outright else set()


def detail(cause: Cause, bill: Bill, usage: Usage) -> str:
    details = [cause.detail]
    if usage.cost_microusd is None:
        reason = f"{bill.unpriced_model} has no price" if bill.unpriced_model else "the log is incomplete or damaged"
        details.append(f"the cost is unknown, since {reason}")
    return "; ".join(filter(None, details))
