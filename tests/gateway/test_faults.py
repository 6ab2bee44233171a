"""Providers and agents that misbehave: each gives a clear ending, and no cost that is too small."""

import itertools
import socket
from contextlib import suppress

import httpx2
import pytest
from gateway.provider import COST, CUT, failure, message, message_chunks, sse, stream, whole
from support.studies import wait_until

from twoarm.gateway import server
from twoarm.harnesses.protocol import Agent, Ending, Report, Usage

START = message_chunks()[0]
OVERLOADED = sse([{"type": "error", "error": {"type": "overloaded_error"}}])


def after_one_answer(provider, session, *answers, exit_code=0, **options):
    provider.answers, client = [message(), *answers], session(**options)
    for _ in range(1 + len(answers)):
        with suppress(httpx2.RemoteProtocolError):
            client.ask()
    return client.ends(exit_code)


@pytest.mark.parametrize(
    ("answer", "ending", "words"),
    [
        (failure(401), Ending.VOID, "credentials"),
        (failure(429), Ending.RATE_LIMITED, "rate limit"),
        (failure(400, "Your credit balance is too low"), Ending.RATE_LIMITED, "quota"),
        (failure(529), Ending.VOID, "server error"),
        (failure(400, "Something that nobody has seen"), Ending.VOID, "not known to be the agent's"),
        (failure(400, "exceed_context_size_error"), Ending.FAILED, "too long"),
        (stream(OVERLOADED), Ending.VOID, "server error"),
    ],
)
def test_a_failure_costs_nothing_and_ends_the_session_by_the_table(provider, session, answer, ending, words):
    report = after_one_answer(provider, session, answer)
    assert (report.ending, report.usage.cost_microusd) == (ending, COST)
    assert words in report.detail


def test_a_session_that_retried_and_went_on_is_not_void(provider, session):
    report = after_one_answer(provider, session, failure(429), failure(503), message())
    assert (report.ending, report.usage.cost_microusd, report.turns) == (Ending.FINISHED, 2 * COST, 2)


def test_a_session_that_was_stopped_while_it_waited_out_an_outage_is_void(provider, session):
    assert after_one_answer(provider, session, failure(503), exit_code=None).ending is Ending.VOID


@pytest.mark.parametrize(
    ("answers", "exit_code", "ending"),
    [
        ([failure(503), message()], 1, Ending.VOID),
        ([failure(503), message()], 0, Ending.FINISHED),
        ([message(), failure(429)], 0, Ending.FINISHED),
        ([message(), failure(429)], 1, Ending.RATE_LIMITED),
    ],
)
def test_a_side_request_neither_hides_an_outage_nor_voids_finished_work(provider, session, answers, exit_code, ending):
    provider.answers, client = [message(), *answers], session()
    client.ask(), client.ask(), client.ask(model="claude-haiku-4-5")
    assert client.ends(exit_code).ending is ending


def test_long_answers_with_no_usage_reach_the_cap_by_their_length(provider, session):
    provider.answers, client = [whole({"type": "message", "text": "word" * 10_000})], session(cap=400_000)
    assert [client.ask().status_code for _ in range(4)] == [200, 200, 200, 400]


def test_a_built_in_agent_that_finished_is_not_voided_by_a_side_request(provider, session):
    provider.answers, client = [message(), failure(503)], session(agent=Agent("codex", "gpt-5.5"))
    client.ask(), client.ask()
    assert client.ends(own=Report(Ending.FINISHED, Usage())).ending is Ending.FINISHED


def test_a_provider_that_cannot_be_reached_costs_nothing(session):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        client = session(f"http://127.0.0.1:{closed.getsockname()[1]}")
        assert client.ask().status_code == 502
    report = client.ends(1)
    assert (report.ending, report.usage.cost_microusd) == (Ending.VOID, 0)
    assert "could not be reached" in report.detail


BROKEN = {
    "no answer": lambda _: CUT,
    "cut": lambda _: stream([START, CUT]),
    "ended early": lambda _: stream([START]),
    "an error midway": lambda _: stream([START, *OVERLOADED]),
    "cut JSON": lambda _: (200, {}, [b'{"usage"', CUT]),
    "no JSON": lambda _: (200, {}, [b"<html>"]),
    "broken events": lambda _: stream([b"data: {\n\n", b"\xff\x00\n", b"data: " + b"[" * 10**5 + b"\n\n"]),
    "stalled": lambda provider: provider.stall,
    "stalled midway": lambda provider: stream([START, provider.stall]),
    "endless events": lambda _: stream(itertools.repeat(b'data: {"type": "ping"}\n\n' * 100)),
    "an endless line": lambda _: stream(itertools.repeat(b"x" * 10**4)),
    "endless JSON": lambda _: (200, {}, itertools.repeat(b" " * 10**4)),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_an_answer_without_its_usage_voids_the_session_and_its_cost_is_unknown(provider, session, monkeypatch, fault):
    monkeypatch.setattr(server, "MAX_EVENT_BYTES", 200_000)
    monkeypatch.setattr(server, "MAX_ANSWER_BYTES", 300_000)
    monkeypatch.setattr(server, "SILENCE_TIMEOUT_S", 1.5 if "stalled" in fault else 60)
    report = after_one_answer(provider, session, BROKEN[fault](provider))
    assert (report.ending, report.usage.cost_microusd) == (Ending.VOID, None)
    assert "the cost is unknown, since an answer ended before its usage" in report.detail


def test_a_cut_is_passed_on_and_a_retry_leaves_the_cost_unknown_but_noted(provider, session):
    provider.answers, client = [stream([START, CUT]), message()], session()
    with pytest.raises(httpx2.RemoteProtocolError):
        client.ask()
    client.ask()
    report = client.ends()
    assert (report.ending, report.usage.cost_microusd, client.noted[-1]) == (Ending.FINISHED, None, 2 * COST - 49 * 15)


def test_answers_that_never_have_usage_still_reach_the_cap(provider, session):
    provider.answers, client = [whole({"type": "message"})], session(cap=7000)
    assert [client.ask(system="word" * 1000).status_code for _ in range(4)] == [200, 200, 200, 400]
    assert client.ends().ending is Ending.CAP


def test_an_answer_is_read_to_its_end_though_its_agent_has_hung_up_and_ended(provider, session):
    client = session()
    first, *rest = message_chunks()
    provider.answers = [stream([first, lambda: wait_until(client.gateway._ended.done), *rest])]
    with client.streaming() as response:
        next(response.iter_lines())
    report = client.ends(None)
    assert (report.usage.cost_microusd, client.noted[-1], report.detail) == (COST, COST, "exit None")


@pytest.mark.parametrize(("exit_code", "ending"), [(None, Ending.FAILED), (1, Ending.VOID)], ids=["stopped", "gave up"])
def test_a_session_does_not_wait_for_ever_for_its_last_answer(provider, session, exit_code, ending):
    provider.answers, client = [message(), stream([START, provider.stall])], session()
    client.drain_s = 0.05
    client.ask()
    with client.streaming() as response:
        next(response.iter_lines())
    report = client.ends(exit_code)
    assert (report.ending, report.usage.cost_microusd) == (ending, None)


def test_a_request_whose_agent_hung_up_midway_is_not_forwarded(provider, session):
    client = session()
    with socket.create_connection(("127.0.0.1", client.gateway.port)) as connection:
        head = f"POST /v1/messages HTTP/1.1\r\nHost: a\r\nx-api-key: {client.key}\r\nContent-Length: 99\r\n\r\n{{"
        connection.sendall(head.encode())
        wait_until(lambda: client.meter.requests)
    assert (client.ends().usage.cost_microusd, provider.requests) == (0, [])
