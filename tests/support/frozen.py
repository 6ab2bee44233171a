"""Comparing today's output with a release's."""

import pytest


def assert_holds(now, then):
    """Keys may be added and messages reworded; nothing else may change."""
    if isinstance(then, dict):
        for key in then.keys() - {"message"}:
            assert_holds(now[key], then[key])
    elif isinstance(then, list):
        for one, other in zip(now, then, strict=True):
            assert_holds(one, other)
    else:
        assert now == (pytest.approx(then, rel=1e-9) if isinstance(then, float) else then)
