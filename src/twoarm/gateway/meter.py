"""What one session has spent through the gateway, whether it may spend more, and how its requests ended."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from twoarm.core.errors import listing
from twoarm.core.money import to_micro
from twoarm.gateway import GatewaySpec
from twoarm.gateway.formats import Answer, Asked
from twoarm.harnesses import endings, prices
from twoarm.harnesses.endings import Cause
from twoarm.harnesses.logs import Steps
from twoarm.harnesses.prices import Bill, Request, same_model
from twoarm.harnesses.protocol import Ending, Report, StepKind, Tokens
from twoarm.harnesses.shapes import parse

# The names under which agents commonly offer a shell.
_TOOLS = dict.fromkeys(("bash", "Bash", "shell", "run_shell_command"), (StepKind.COMMAND, "command")) | {
    "exec_command": (StepKind.COMMAND, "cmd")
}
BYTES_A_TOKEN = 4
_UNSEEN = "its logs show more tokens than the gateway saw, so it may have spent on another route, unmetered"


class _RequestEnd(NamedTuple):
    """How a request ended. One that was `abandoned` was still under way when its session ended."""

    number: int
    failure: Cause | None
    abandoned: bool


class Meter:
    """One session's requests. Money is in micro-dollars."""

    def __init__(self, spec: GatewaySpec) -> None:
        agent, session = spec.agent, spec.session
        self._agent, self._cap, self._prefix = agent, session.cap_microusd, spec.route.model_prefix
        self._prices, self._on_spend = dict(agent.prices), spec.on_spend
        self._bill, self._steps = Bill(self._prices, agent.model or ""), Steps(session, _TOOLS)
        self._priced: set[str] = set()
        self._spent = self._estimated = self._cut = self._turns = 0
        self._input_tokens: Counter[tuple[str, str]] = Counter()  # by the model asked for, and the one that answered
        # By the model asked for: the bytes that were sent, and how its newest request ended.
        self._sent: Counter[str] = Counter()
        self._endings: dict[str, _RequestEnd] = {}
        self._under_way: dict[int, Asked] = {}
        self._dearest = 0
        self.requests = 0
        self.refused: Counter[str] = Counter()
        self.unpriced_model: str | None = None

    @property
    def at_cap(self) -> bool:
        return self._bill.overflowed or (self._cap is not None and self._spent + self._estimated >= self._cap)

    @property
    def stopped(self) -> bool:
        """Whether the session may spend no more."""
        return self.at_cap or self.unpriced_model is not None

    def admits(self, number: int, asked: Asked) -> bool:
        """Count a request as under way, unless those that already are could reach the cap."""
        if self._cap is not None and self._under_way:
            most = (max(self._dearest, self._guess(each, each.output_limit)) for each in self._under_way.values())
            if self._spent + self._estimated + sum(most) >= self._cap:
                return False
        self._under_way[number] = asked
        return True

    def _guess(self, asked: Asked, output_tokens: int, *, with_input: bool = True) -> int:
        tokens = Tokens(with_input * len(asked.body) // BYTES_A_TOKEN, 0, 0, output_tokens)
        return to_micro(prices.cost(Request(self._prefix + asked.model, tokens), self._prices) or 0)

    def check_price(self, model: str) -> None:
        """A model with no price stops the session."""
        if not self.stopped and not self._has_price(self._prefix + model):
            self.unpriced_model = self._prefix + model

    def _has_price(self, model: str) -> bool:
        if model not in self._priced:
            declared = [key for key in self._agent.prices if prices.stands_for(key, model)]
            if declared:
                self._prices.setdefault(model, self._agent.prices[declared[0]])
            elif prices.unpriced(replace(self._agent, model=model), model):
                return False
            self._priced.add(model)
        return True

    def book(self, number: int, asked: Asked, answer: Answer) -> Request | None:
        """Put the usage so far on the bill: as the model asked for, unless another that has a price answered."""
        model, other = self._prefix + asked.model, self._prefix + (answer.model or asked.model)
        if model not in self._prices and not same_model(model, other) and self._has_price(other):
            model = other
        if request := answer.request(model):
            self._bill.add(number, request)
            self._spent = self._bill.so_far().cost_microusd or 0
            if self._on_spend:
                self._on_spend(self._spent)
        return request

    def settle(self, number: int, asked: Asked, answer: Answer, *, outlived_session: bool) -> None:
        """Take the end of a request. Without its usage it is free only if it failed before the model began."""
        request = self.book(number, asked, answer)
        self._under_way.pop(number, None)
        if request and self._cap is not None:
            self._dearest = max(self._dearest, to_micro(prices.cost(request, self._prices) or 0))
        if not (request and answer.has_final_usage) and (answer.begun or not answer.error):
            # Its cost is unknown. So that such answers cannot go on for ever, a guess counts towards the cap.
            self._estimated += self._guess(asked, answer.guessed_tokens, with_input=not request)
            self._cut += 1
        if answer.begun and (request or answer.finished):
            self._turns += 1
            models = self._prefix + asked.model, self._prefix + (answer.model or asked.model)
            if len(self._input_tokens) < prices.MAX_MODELS or models in self._input_tokens:
                self._input_tokens[models] += (
                    prices.total(request.tokens) - request.tokens.output_tokens if request else 0
                )
        for key, (tool, arguments) in answer.calls.items():
            self._steps.call((number, key), tool, parse(arguments) or {"input": arguments}, "", delegated=False)
        failure = answer.error or (None if answer.finished else endings.CONNECTION)
        if len(self._sent) < prices.MAX_MODELS or asked.model in self._sent:
            self._sent[asked.model] += len(asked.body)
        self.note_ending(number, failure, asked.model, abandoned=outlived_session and not answer.error)

    def note_ending(self, number: int, failure: Cause | None, model: str = "", *, abandoned: bool = False) -> None:
        """Keep how each model's newest request ended, so that a failure that was retried leaves no mark."""
        model = model if model in self._sent else ""
        if model not in self._endings or number > self._endings[model].number:
            self._endings[model] = _RequestEnd(number, failure, abandoned)

    def _failure(self, exit_code: int | None) -> Cause | None:
        """The failed request that ended the session, if one did.

        An agent may exit 0 on a failure, and may make side requests to another model before it exits. So one that
        exits 0 has failed only if both its last request and its main model's last did; any other, if either did.
        """
        if not self._endings:
            return None
        newest = max(self._endings.values(), key=lambda each: each.number)
        main = self._endings[max(self._sent, key=self._sent.__getitem__)] if self._sent else newest
        # A request that was under way when twoarm stopped the agent is not why it stopped.
        failures = [None if each.abandoned and exit_code is None else each.failure for each in (newest, main)]
        return None if exit_code == 0 and None in failures else next(filter(None, failures), None)

    def report(self, own: Report, exit_code: int | None) -> Report:
        """The harness's `own` report, with all that the gateway knows better."""
        usage, cause = self._bill.settled(complete=not self._cut), self._cause(own, exit_code)
        unknown = "an answer ended before its usage" if usage.cost_microusd is None else ""
        warnings = {*own.warnings, *endings.warnings(cause, answered=bool(self._turns))}
        if self.refused["provider_tool"]:
            warnings.add("the gateway refused a search or fetch at the provider, since the network is limited")
        report = replace(own, ending=cause.ending, usage=usage, detail=endings.detail(cause.detail, unknown))
        if self._agent.gateway:
            main = tuple(answered for (_, answered), _ in self._input_tokens.most_common(1))
            steps = self._steps.in_order()
            return replace(report, turns=self._turns, answered_by=main, steps=steps, warnings=tuple(sorted(warnings)))
        if not self._cut and sum(map(prices.total, own.usage.tokens_by_model.values())) > self._bill.tokens:
            warnings.add(_UNSEEN)
        # Its logs know which conversation was the main one, but may name only the model that it asked for.
        others = [pair for pair in self._input_tokens if not same_model(*pair)]
        main_models = {next((other for asked, other in others if asked == each), each) for each in own.answered_by}
        return replace(report, answered_by=tuple(sorted(main_models)), warnings=tuple(sorted(warnings)))

    def _cause(self, own: Report, exit_code: int | None) -> Cause:
        if self.at_cap:
            return endings.AT_CAP
        # A built-in agent's logs know that it finished, though a side request failed. Another may exit 0 on a failure.
        trusted = own.ending in (Ending.FINISHED, Ending.CAP) and not self._agent.gateway
        if not trusted and (failure := self._failure(exit_code)):
            return failure
        if self._agent.gateway and not self._turns and own.ending is not Ending.RATE_LIMITED:
            refused = f"refused: {listing(sorted(self.refused))}" if self.refused else "it may not use the base URL"
            return Cause(Ending.VOID, f"the agent had no answer through the gateway ({own.detail}; {refused})")
        return Cause(own.ending, own.detail.partition(endings.COST_UNKNOWN)[0].removesuffix("; "))
