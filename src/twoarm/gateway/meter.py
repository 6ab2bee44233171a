"""What one session has spent through the gateway, whether it may spend more, and how its requests ended."""

from collections import Counter
from dataclasses import replace

from twoarm.core.errors import listing
from twoarm.core.money import to_micro
from twoarm.gateway.formats import Answer, Asked
from twoarm.gateway.process import GatewaySpec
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
_BYTES_A_TOKEN = 4
_UNSEEN = "its logs show more tokens than the gateway saw, so it may have spent on another route, unmetered"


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
        self._latest, self._abandoned = -1, False
        self._failure: Cause | None = None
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

    def check_price(self, model: str) -> None:
        """A model with no price stops the session."""
        if not self.stopped and not self._has_price(self._prefix + model):
            self.unpriced_model = self._prefix + model

    def _has_price(self, model: str) -> bool:
        if model not in self._priced:
            declared = [key for key in self._agent.prices if prices.stands_for(key, model)]
            if declared:
                self._prices.setdefault(model, self._agent.prices[declared[0]])
            elif prices.unpriced(self._agent, model):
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
        if not (request and answer.has_final_usage) and (answer.begun or not answer.error):
            # Its cost is unknown. So that such answers cannot go on for ever, its input counts towards the cap.
            guess = Request(self._prefix + asked.model, Tokens(len(asked.body) // _BYTES_A_TOKEN))
            self._estimated += 0 if request else to_micro(prices.cost(guess, self._prices) or 0)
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
        self.note_ending(number, failure, abandoned=outlived_session and not answer.error)

    def note_ending(self, number: int, failure: Cause | None, *, abandoned: bool = False) -> None:
        """Only the newest request's ending is kept, so a failure that was retried leaves no mark."""
        if number > self._latest:
            self._latest, self._failure, self._abandoned = number, failure, abandoned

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
        # A request that was under way when twoarm stopped the agent is not why it stopped.
        if self._failure and not trusted and not (self._abandoned and exit_code is None):
            return self._failure
        if self._agent.gateway and not self._turns and own.ending is not Ending.RATE_LIMITED:
            refused = f"refused: {listing(sorted(self.refused))}" if self.refused else "it may not use the base URL"
            return Cause(Ending.VOID, f"the agent had no answer through the gateway ({own.detail}; {refused})")
        return Cause(own.ending, own.detail.partition(endings.COST_UNKNOWN)[0].removesuffix("; "))
