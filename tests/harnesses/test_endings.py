import pytest
from hypothesis import given
from hypothesis import strategies as st

from twoarm.harnesses import endings
from twoarm.harnesses.protocol import Ending


@pytest.mark.parametrize(
    ("status", "description", "cause"),
    [
        (400, "invalid_request prompt is too long: 210000 tokens > 200000 maximum", endings.TOO_LONG),
        (400, "invalid_request_error context_length_exceeded", endings.TOO_LONG),
        (413, "", endings.TOO_LONG),
        (400, "invalid_request messages.1: text content blocks must be non-empty", endings.REJECTED),
        (400, "invalid_request Your credit balance is too low", endings.QUOTA),
        (400, "invalid_request Budget has been exceeded! Current cost: 5", endings.QUOTA),
        (400, "invalid_request This organization has been disabled.", endings.CREDENTIALS),
        (400, "invalid_request_error The requested model 'x' does not exist.", endings.NO_MODEL),
        (400, "invalid_request_error Invalid schema for function 'mcp__billing__lookup'", endings.REJECTED),
        (400, "invalid_request_error Unknown parameter: 'api_key'", endings.REJECTED),
        (400, "invalid_request_error You're out of extra usage.", endings.QUOTA),
        (400, "budget_exceeded ExceededBudget: Spend=5", endings.QUOTA),
        (403, "Key limit exceeded", endings.QUOTA),
        (403, "The long context window is not for this plan", endings.CREDENTIALS),
        (413, "Request too large on tokens per minute: rate_limit_exceeded", endings.RATE_LIMIT),
        (400, "Input is too long for requested model.", endings.TOO_LONG),
        (400, "The input token count (1200000) exceeds the maximum", endings.TOO_LONG),
        (400, "bad_request Invalid prompt: it may violate our usage policy", endings.REFUSED),
        (400, "An organization_policy forbids this", endings.REJECTED),
        (404, "", endings.NO_MODEL),
        (408, "", endings.CONNECTION),
        (0, "server_error connection_failed", endings.CONNECTION),
        (0, "server_overloaded", endings.SERVER),
        (200, "a page of HTML", endings.CONNECTION),
    ],
)
def test_causes(status, description, cause):
    assert endings.failed_request(status, description) == cause


@given(st.sampled_from([401, 402, 403, 429, *range(500, 600)]), st.sampled_from(["prompt is too long"]) | st.text())
def test_no_wording_makes_an_outage_the_agents_own_failure(status, description):
    assert endings.failed_request(status, description).ending in (Ending.VOID, Ending.RATE_LIMITED)


@given(st.sampled_from([0, 200, 400, 422]), st.text("abcdefgh _"))
def test_an_error_that_is_not_known_is_not_scored(status, description):
    assert endings.failed_request(status, f"invalid_request_error {description}").ending is Ending.VOID


def test_a_setting_that_the_provider_refuses_is_not_the_agents_failure():
    assert endings.failed_request(400, "Unsupported parameter: max_output_tokens").ending is Ending.VOID
    assert endings.failed_request(0, "Incomplete response returned, reason: max_output_tokens").ending is Ending.FAILED
