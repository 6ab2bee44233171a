"""Runs as `sitecustomize` in each Python that `verify` starts. twoarm never imports it.

unittest writes no results, so this notes them. And it names each pytest run's file, so that none overwrites another.
It also lets unittest load the files that it is given.
"""

# mypy: ignore-errors
import os
import sys

# Tests may replace these, or the variables, while they run.
_open, _write, _close = os.open, os.write, os.close
_folder = os.environ.get("TWOARM_RESULTS")
# A runner that a test starts is that test's business.
_outermost = not ("PYTEST_CURRENT_TEST" in os.environ or "TWOARM_IN_UNITTEST" in os.environ)


def _note(status, result, test):
    # Only the runner's own result has a stream; a worker's is replayed into it.
    if hasattr(result, "stream"):
        try:
            descriptor = _open(_folder + "/results.unittest", os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
            _write(descriptor, (status + " " + " ".join(test.id().split()) + "\n").encode("utf-8", "replace"))
            _close(descriptor)
        except Exception:
            pass


def _before(result_class, name, action):
    original = getattr(result_class, name)

    def method(*arguments, **named):
        action(*arguments, *named.values())
        return original(*arguments, **named)

    setattr(result_class, name, method)


def _watch(result_class):
    _before(result_class, "startTest", lambda *_: os.environ.update(TWOARM_IN_UNITTEST="1"))
    _before(result_class, "addSuccess", lambda result, test: _note("passed", result, test))
    _before(result_class, "addFailure", lambda result, test, _: _note("failed", result, test))
    _before(result_class, "addError", lambda result, test, _: _note("failed", result, test))
    _before(result_class, "addSubTest", lambda result, test, _, error: error and _note("failed", result, test))


class _OnImport:
    """Importing unittest here would slow every start, and some code asks whether it is loaded."""

    watching = False

    def find_spec(self, name, *_):
        if name == "unittest.case" and not self.watching:
            self.watching = True
            _watch(sys.modules["unittest.result"].TestResult)
        if self.watching and "pytest" not in sys.modules and _is_named_folder(name):
            from importlib.machinery import ModuleSpec, PathFinder

            # unittest imports `test/test_a.py` as `test.test_a`, and any real package named `test` would come first.
            other, spec = PathFinder.find_spec(name), ModuleSpec(name, None, is_package=True)
            spec.submodule_search_locations += [
                os.path.abspath(name),
                *((other and other.submodule_search_locations) or ()),
            ]
            return spec
        return None


def _is_named_folder(name):
    """Whether this is a folder of tests, with no `__init__.py`, that the command line names."""
    named = (os.path.normpath(word).startswith((name + "/", name + ".")) for word in sys.argv[1:])
    return (
        name in ("test", "tests") and os.path.isdir(name) and any(named) and not os.path.exists(name + "/__init__.py")
    )


if _folder and _outermost:
    os.environ["TWOARM_RUN"] = str(os.getpid())
    sys.meta_path.insert(0, _OnImport())

# The installation's or the project's own sitecustomize still runs.
sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
_this = sys.modules.pop("sitecustomize")
try:
    import sitecustomize  # noqa: F401
except ImportError:
    sys.modules["sitecustomize"] = _this
