"""Comparing today's output with a release's."""

import pytest

# What was always true of these trials, and went unsaid.
NEW_CAVEATS = {"open_network"}


def assert_holds(now, then):
    """Keys and those caveats may be added, and messages reworded; nothing else may change."""
    if isinstance(then, dict):
        for key in then.keys() - {"message"}:
            held = now[key]
            if key == "caveats":
                added = NEW_CAVEATS - {each["code"] for each in then[key]}
                held = [each for each in held if each["code"] not in added]
            assert_holds(held, then[key])
    elif isinstance(then, list):
        for one, other in zip(now, then, strict=True):
            assert_holds(one, other)
    else:
        assert now == (pytest.approx(then, rel=1e-9) if isinstance(then, float) else then)
