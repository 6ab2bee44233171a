"""Cost, the cap, and what else the gateway reads from answers."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from agents import model_server as scripted
from gateway.provider import COST, MODEL, SHELL, TOKENS, message, message_chunks, sse, stream, whole
from hypothesis import given, settings
from hypothesis import strategies as st
from support.studies import wait_until

from twoarm.gateway import formats, server
from twoarm.harnesses.protocol import Agent, Ending, Price, Report, Step, StepKind, Tokens, Usage

HOUSE = {"house": Price(1, 0.5, 2)}
GEMINI = "/v1beta/models/house:"


def events(speak, tokens=TOKENS):
    return list(speak(1, "house", SHELL, tokens))


def answers():
    """Each API's path and answer, streamed and not, for the same tokens and the same call."""
    messages, responses = events(scripted.anthropic_events), events(scripted.openai_events)
    chat, gemini = events(scripted.chat_events), events(scripted.gemini_events)
    start = messages[0]["message"]
    one_message = start | {"usage": start["usage"] | {"output_tokens": 50}}
    one_message["content"] = [{"type": "tool_use", "name": "bash", "input": SHELL["input"]}]
    early = {"candidates": [{"content": {"parts": [{"text": "So"}]}}], "usageMetadata": {"promptTokenCount": 3400}}
    return [
        ("/v1/messages?beta=true", stream(sse(messages))),
        ("/v1/messages", whole(one_message)),
        ("/v1/responses", stream(sse(responses))),
        ("/v1/responses", whole(responses[-1]["response"] | {"output": [responses[1]["item"]]})),
        ("/v1/chat/completions", stream([*sse(chat), b"data: [DONE]\n\n"])),
        ("/v1/chat/completions", whole(scripted.whole_chat(chat))),
        (f"{GEMINI}streamGenerateContent?alt=sse", stream(sse([early, *gemini]))),
        (f"{GEMINI}streamGenerateContent", whole([early, *gemini])),
        (f"{GEMINI}generateContent", whole(gemini[0])),
    ]


@pytest.mark.parametrize("size", [7, 10**6], ids=["in pieces", "at once"])
@pytest.mark.parametrize(("path", "answer"), answers(), ids=lambda each: each if isinstance(each, str) else "")
def test_each_api_is_passed_on_unchanged_and_metered(provider, session, path, answer, size):
    status, headers, chunks = answer
    content = b"".join(chunks)
    provider.answers = [(status, headers, [content[at : at + size] for at in range(0, len(content), size)])]
    client = session(prices=HOUSE)
    assert client.ask(path, model="house").content == content
    report = client.ends()
    assert [request.path for request in provider.requests] == [path]
    # Gemini's API has no count of cache writes.
    tokens = Tokens(1400, 0, 2000, 50) if "models" in path else Tokens(*TOKENS)
    assert report.usage == Usage(1400 * 1 + 2000 * 0.5 + 50 * 2, {"house": tokens})
    assert (report.ending, report.turns, report.answered_by) == (Ending.FINISHED, 1, ("house",))
    assert report.steps == (Step(StepKind.COMMAND, "pytest"),)


def test_a_chat_stream_is_asked_for_the_usage_that_its_agent_is_spared(provider, session):
    provider.answers = [stream(sse(events(scripted.chat_events)))]
    client = session(prices=HOUSE)
    unasked = client.ask("/v1/chat/completions", model="house", stream=True)
    asked = client.ask("/v1/chat/completions", model="house", stream=True, stream_options={"include_usage": True})
    assert [json.loads(each.body)["stream_options"] for each in provider.requests] == [{"include_usage": True}] * 2
    assert ("usage" in unasked.text, "usage" in asked.text, client.ends().usage.cost_microusd) == (False, True, 5000)


def test_each_request_has_its_own_models_price_and_the_main_model_has_most_input(provider, session):
    haiku, long = "claude-haiku-4-5", (150_000, 0, 0, 1)
    provider.answers = [*[message(tokens=long)] * 2, *[message(model=f"{haiku}-20251001", tokens=(1000, 0, 0, 10))] * 3]
    client = session()
    for model in (MODEL, MODEL, haiku, haiku, haiku):
        client.ask(model=model)
    report = client.ends()
    # As one request, 300,000 tokens would have the rate for long ones.
    assert report.usage.cost_microusd == 300_000 * 3 + 2 * 15 + 3 * (1000 * 1 + 10 * 5)
    assert (report.turns, report.answered_by, set(report.usage.tokens_by_model)) == (5, (MODEL,), {MODEL, haiku})


@pytest.mark.parametrize(("answered", "cost"), [("claude-haiku-4-5", 1005), ("/models/local.gguf", 3015)])
def test_an_answer_from_another_model_has_that_ones_price_if_it_has_any(provider, session, answered, cost):
    provider.answers = [message(model=answered, tokens=(1000, 0, 0, 1))]
    (client := session()).ask()
    report = client.ends()
    assert (report.usage.cost_microusd, report.answered_by) == (cost, (answered,))


@pytest.mark.parametrize("declared", [MODEL, f"anthropic/{MODEL}", f"{MODEL}[1m]", "sonnet"])
def test_the_suites_price_holds_under_the_name_that_the_agent_sends(session, declared):
    (client := session(prices={declared: Price(1, 0, 0)})).ask()
    assert client.ends().usage.cost_microusd == 1400


def test_searches_and_long_lived_cache_writes_are_charged(provider, session):
    usage = {"input_tokens": 0, "cache_creation_input_tokens": 1000, "output_tokens": 0}
    usage |= {"cache_creation": {"ephemeral_1h_input_tokens": 1000}, "server_tool_use": {"web_search_requests": 3}}
    provider.answers = [whole({"type": "message", "usage": usage})]
    (client := session(open_network=True)).ask(tools=[{"type": "web_search_20250305"}])
    assert client.ends().usage.cost_microusd == 6000 + 30_000


def test_a_chunk_is_passed_on_as_it_arrives_and_is_paid_for_before_the_agent_has_it(provider, session):
    *early, usage, stop = message_chunks()
    second, third = threading.Event(), threading.Event()
    provider.answers = [stream([*early, second.wait, usage, third.wait, stop])]
    client = session()
    with client.streaming() as response:
        lines = response.iter_lines()
        assert "message_start" in next(lines)
        second.set()
        next(line for line in lines if "message_delta" in line)
        assert client.noted[-1] == COST
        third.set()
        list(lines)
    assert client.ends().usage.cost_microusd == COST


def test_nothing_is_forwarded_once_the_cap_is_reached(provider, session):
    client = session(cap=2 * COST)
    assert [client.ask().status_code for _ in range(4)] == [200, 200, 400, 400]
    assert client.ask("/v1/messages/count_tokens").status_code == 400
    report = client.ends(1)
    assert (report.ending, report.usage.cost_microusd, len(provider.requests)) == (Ending.CAP, 2 * COST, 2)
    assert client.meter.refused == {"cap": 3}


@pytest.mark.parametrize(
    ("cap", "at_once", "forwarded"), [(None, server.MAX_AT_ONCE, 40), (1, 1, 1), (10 * COST, 1, 10), (10**6, 3, 40)]
)
def test_many_requests_at_once_keep_to_the_cap_and_each_is_charged_once(provider, session, cap, at_once, forwarded):
    provider.answers = [stream([provider.released.wait, *message_chunks()])]
    client = session(cap=cap)
    with ThreadPoolExecutor(40) as threads:
        asked = [threads.submit(client.ask) for _ in range(40)]
        wait_until(lambda: client.meter.requests == 40 and len(provider.requests) >= at_once)
        assert len(provider.requests) == at_once
        provider.released.set()
    assert [each.result().status_code for each in asked].count(200) == len(provider.requests) == forwarded
    assert client.ends().usage.cost_microusd == forwarded * COST


@pytest.mark.parametrize("prices", [{}, {MODEL: HOUSE["house"]}])
def test_a_model_with_no_price_is_not_forwarded_and_stops_the_session(provider, session, prices):
    client = session(agent=Agent("command", MODEL, prices=prices, gateway="anthropic"))
    assert [client.ask(model=model).status_code for model in (MODEL, "house", MODEL)] == [200, 400, 400]
    assert (client.meter.stopped, client.meter.unpriced_model, len(provider.requests)) == (True, "house", 1)


def test_logs_cannot_change_the_cost_but_spend_that_passed_the_gateway_by_is_a_warning(session):
    def report(own_usage):
        (client := session(agent=Agent("codex", MODEL))).ask()
        detail = "the cost is unknown, since the log is damaged" * (own_usage.cost_microusd is None)
        return client.ends(own=Report(Ending.FINISHED, own_usage, detail))

    damaged, more = report(Usage()), report(Usage(10**9, {"other": Tokens(10**6)}))
    assert (damaged.usage.cost_microusd, damaged.detail, damaged.warnings) == (COST, "", ())
    assert more.usage.cost_microusd == COST and "another route" in more.warnings[0]


KEYS = "type usage message delta response choices candidates usageMetadata content parts output item error model index"
TOKEN_KEYS = "input_tokens output_tokens prompt_tokens completion_tokens promptTokenCount cache_read_input_tokens"
LEAVES = [None, True, -1, 7, 10**30, 1.5, float("nan"), "\ud800", "message_delta", "response.completed", "tool_use"]
DOCUMENTS = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(f"{KEYS} {TOKEN_KEYS}".split()), inner, max_size=4)
    ),
    max_leaves=12,
)
USAGES = st.dictionaries(st.sampled_from(TOKEN_KEYS.split()), st.sampled_from(LEAVES))


@settings(max_examples=60)
@given(st.lists(DOCUMENTS | USAGES.map(lambda usage: {"usage": usage, "usageMetadata": usage}), max_size=3))
def test_any_events_can_be_read(documents):
    for api in formats.Answer.__subclasses__():
        answer = api()
        for document in documents:
            answer.take(document)
        request = answer.request(MODEL)
        assert request is None or all(0 <= count <= 10**10 for count in vars(request.tokens).values())
