"""The events here are those of the pinned program, cut down to the keys that are read."""

import tomllib
from functools import partial

import pytest

from twoarm.harnesses.protocol import Agent, Ending, Tokens
from twoarm.harnesses.registry import HARNESSES

MODEL = "gpt-5.5"  # $5 in, $0.50 read and $30 out, a million tokens
STARTED = {"type": "thread.started", "thread_id": "main"}
ANSWER = {"type": "item.completed", "item": {"type": "agent_message", "text": "Done."}}
NOTICE = {"type": "item.completed", "item": {"type": "error", "message": "A flag is enabled."}}
RETRY = {"type": "error", "message": "Reconnecting... 1/5 (unexpected status 503 Service Unavailable: down)"}
META = {"type": "session_meta", "payload": {"cli_version": "0.177.3"}}
USAGE = {"input_tokens": 3000, "cached_input_tokens": 2000, "output_tokens": 50}
COMPLETED = {"type": "turn.completed", "usage": USAGE}
REQUEST_COST = 1000 * 5 + 2000 * 0.5 + 50 * 30
OWN_PROVIDER = ("-c", 'model_provider="own"', "-c", 'model_providers.own={env_key="OWN_KEY"}')


@pytest.fixture
def codex(replay):
    return partial(replay, "codex", model=MODEL)


def request(number, thread="main", model=MODEL, response=None):
    payload = {"thread_id": thread, "response_id": response or f"resp_{number}", "model": model, "usage": USAGE}
    return {"type": "token_usage_record", "payload": payload | {"thread_token_usage": {"total_tokens": 3050 * number}}}


def failed(message):
    return {"type": "turn.failed", "error": {"message": message}}


def logged_failure(kind):
    error = {"message": "It failed.", "codex_error_info": kind}
    return {"type": "event_msg", "payload": {"type": "task_complete", "error": error}}


def test_delegated_work_is_charged_and_a_forks_copy_of_its_parent_is_not(codex):
    session = codex().prints(STARTED, ANSWER, COMPLETED).writes(META, request(1))
    report = session.writes(request(1), request(1, "child"), file="2026/child.jsonl").ends(0)
    assert (report.ending, report.version, report.turns) == (Ending.FINISHED, "0.177.3", 2)
    assert report.usage.cost_microusd == 2 * REQUEST_COST
    assert report.usage.tokens_by_model == {MODEL: Tokens(2000, 0, 4000, 100)}


def test_requests_that_a_gateway_gave_one_id_are_each_charged(codex):
    session = codex().writes(request(1, response="same"), request(2, response="same"))
    assert session.conversation.usage().cost_microusd == 2 * REQUEST_COST


def test_an_unpriced_delegate_counts_towards_the_cap_and_leaves_the_cost_unknown(codex):
    session = codex().prints(STARTED, ANSWER, COMPLETED).writes(request(1), request(1, "child", "house-model"))
    assert session.conversation.usage().cost_microusd == 2 * REQUEST_COST
    report = session.ends(0)
    assert (report.usage.cost_microusd, report.detail) == (None, "the cost is unknown, since house-model has no price")


@pytest.mark.parametrize("harm", ["delete", "empty", "garble", "link"])
def test_a_harmed_log_gives_an_unknown_cost_and_not_a_smaller_one(codex, harm):
    session = codex().prints(STARTED, ANSWER).writes(request(1))
    session.conversation.usage()
    log = session.logs / "main.jsonl"
    if harm == "delete":
        log.unlink()
    elif harm == "link":
        session.logs.symlink_to(session.logs.rename(session.home / "elsewhere"))
    else:
        log.write_text("" if harm == "empty" else log.read_text() + '{"type": "token_usage_record", \n')
    assert session.ends(1).usage.cost_microusd is None


def test_a_log_that_holds_less_than_was_printed_gives_an_unknown_cost(codex):
    more = {"type": "turn.completed", "usage": USAGE | {"output_tokens": 51}}
    assert codex().writes(request(1)).prints(STARTED, ANSWER, more).ends(0).usage.cost_microusd is None


def test_a_line_is_read_only_once_it_is_whole(codex):
    session = codex().writes(request(1))
    log = session.logs / "main.jsonl"
    line = log.read_bytes()
    log.write_bytes(line[:60])
    assert session.conversation.usage().cost_microusd == 0
    log.write_bytes(line)
    assert session.ends(None).usage.cost_microusd == REQUEST_COST


@pytest.mark.parametrize(
    ("events", "exit_code", "ending", "detail"),
    [
        ([failed("unexpected status 401 Unauthorized: no")], 1, Ending.VOID, "credentials"),
        ([failed("exceeded retry limit, last status: 429 Too Many Requests")], 1, Ending.RATE_LIMITED, "rate limit"),
        ([failed("Connection failed: error sending request")], 1, Ending.VOID, "could not be reached"),
        ([failed('{"error": {"message": "Bad"}}')], 1, Ending.VOID, "rejected"),
        ([failed("Something new")], 1, Ending.VOID, "no usable answer"),
        ([RETRY, NOTICE], None, Ending.VOID, "server"),
        ([RETRY, ANSWER, COMPLETED], 0, Ending.FINISHED, ""),
        ([], 139, Ending.FAILED, "exit 139"),
    ],
)
def test_endings_after_an_answered_request(codex, events, exit_code, ending, detail):
    report = codex().writes(request(1)).prints(STARTED, ANSWER, *events).ends(exit_code)
    assert (report.ending, report.usage.cost_microusd) == (ending, REQUEST_COST)
    assert detail in report.detail


def test_the_log_tells_what_kind_of_failure_it_was(codex):
    session = codex().writes(request(1), logged_failure("context_window_exceeded"))
    assert session.prints(STARTED, ANSWER, failed("It failed.")).ends(1).ending == Ending.FAILED


@pytest.mark.parametrize(
    ("kind", "ending"), [("usage_limit_exceeded", Ending.RATE_LIMITED), ("context_window_exceeded", Ending.FINISHED)]
)
def test_an_outage_in_delegated_work_counts_but_the_delegates_own_failure_does_not(codex, kind, ending):
    session = codex().prints(STARTED, ANSWER, COMPLETED).writes(request(1))
    assert session.writes(logged_failure(kind), file="child.jsonl").ends(0).ending == ending


def test_a_first_request_that_is_too_long_is_scored_with_a_warning(codex):
    rejected = failed('{"error": {"message": "context_length_exceeded"}}')
    first, later = (codex().writes(META, *log).prints(STARTED, rejected).ends(1) for log in ([], [request(1)]))
    assert (first.ending, first.warnings) == (Ending.FAILED, ("the provider rejected a session's first request",))
    assert (later.ending, later.warnings) == (Ending.FAILED, ())
    assert (first.answered_by, later.answered_by) == ((), (MODEL,))


def test_a_command_that_its_own_sandbox_lost_is_a_warning(codex):
    output = "Process exited with code 1\nOutput:\nbwrap: setting up uid map: Operation not permitted\n"
    lost = {"type": "response_item", "payload": {"type": "function_call_output", "output": output}}
    report = codex().writes(request(1), lost).prints(STARTED, ANSWER, COMPLETED).ends(0)
    assert report.warnings == ("Codex's own sandbox could not run a command",)


def test_a_program_that_refuses_its_args_is_void_and_free(codex):
    report = codex().ends(2)
    assert (report.ending, report.usage.cost_microusd) == (Ending.VOID, 0)


def test_a_gateway_becomes_the_provider_unless_the_arm_picks_its_own(codex):
    gateway = {"OPENAI_BASE_URL": "http://127.0.0.1:1/v1", "OPENAI_API_KEY": "k"}
    conversation = codex(environment=gateway).conversation
    assert 'base_url="http://127.0.0.1:1/v1"' in " ".join(conversation.argv)
    assert conversation.environment == {"CODEX_API_KEY": "k"}
    assert "gateway" not in " ".join(codex(environment=gateway, args=OWN_PROVIDER).conversation.argv)


def test_mcp_servers_are_required_in_a_jobs_first_session_unless_they_say_otherwise(codex, tmp_path):
    def overrides(session):
        return [tomllib.loads(word)["mcp_servers"] for word in session.conversation.argv if "mcp_servers" in word]

    (tmp_path / "workspace/.codex").mkdir(parents=True)
    (tmp_path / "workspace/.codex/config.toml").write_text(
        """[mcp_servers]
        near = {command = 'my "notes"', args = ["-v"]}
        far = {url = "http://127.0.0.1:1/mcp"}
        spare = {command = "spare", required = false}"""
    )
    first = codex(root=tmp_path).writes(META)
    assert overrides(first) == [
        {"near": {"command": 'my "notes"', "required": True}},
        {"far": {"url": "http://127.0.0.1:1/mcp", "required": True}},
    ]
    assert overrides(codex(root=tmp_path)) == []


def test_a_stray_api_key_does_not_displace_a_subscription(codex):
    assert codex(environment={"CODEX_ACCESS_TOKEN": "t", "OPENAI_API_KEY": "k"}).conversation.environment == {}


@pytest.mark.parametrize(
    ("environment", "args", "remedy"),
    [
        ({"OPENAI_API_KEY": "k"}, (), None),
        ({"CODEX_ACCESS_TOKEN": "t"}, (), None),
        ({"CODEX_ACCESS_TOKEN": "t", "OPENAI_BASE_URL": "http://127.0.0.1:1"}, (), "set CODEX_API_KEY"),
        ({"CODEX_API_KEY": "k", "CODEX_HOME": "/x"}, (), "take CODEX_HOME out"),
        ({"CODEX_API_KEY": "k"}, OWN_PROVIDER, "set OWN_KEY"),
        ({"OWN_KEY": "k"}, OWN_PROVIDER, None),
        ({}, ("--oss",), None),
    ],
)
def test_credentials(environment, args, remedy):
    said = HARNESSES["codex"].lacks_credentials(environment, Agent("codex", MODEL, args=args))
    assert said.startswith(remedy) if remedy else said is None
