"""Reading the output of `cargo test`, in which a test's own output may come between its name and its result."""

from twoarm.job.verifying.cases import MOST_TESTS, Cases, Status

_STATUS: dict[str, Status] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}


class Cargo:
    """A test whose line is unclear is settled by the list of failures and the count that end its target's run."""

    def __init__(self, cases: Cases) -> None:
        self._cases, self._target = cases, ""
        self._tests: dict[str, Status | None] = {}
        self._failures: set[str] | None = None

    def target(self, target: str) -> None:
        """Doc tests have none. They are part of the solution, and are named by their line."""
        self.close()
        self._target = target

    def test(self, name: str, result: str) -> None:
        if self._target and self._failures is None and len(self._tests) <= MOST_TESTS:
            self._tests[name] = _STATUS.get(result.partition(", ")[0] if result.startswith("ignored") else result)

    def report(self) -> None:
        """Tests' output comes under a first heading, and their names under a second."""
        self._failures = set()

    def listed(self, name: str) -> None:
        if self._failures is not None and name in self._tests:
            self._failures.add(name)

    def result(self, passed: str, failed: str) -> None:
        if int(failed):
            self._tests.update(dict.fromkeys(self._failures or (), "failed"))
        others = [name for name, status in self._tests.items() if status in ("passed", None)]
        if len(others) == int(passed):
            self._tests.update(dict.fromkeys(others, "passed"))
        self.close()

    def close(self) -> None:
        for name, status in self._tests.items():
            self._cases.add(f"{self._target}::{name}", status or "skipped")
        self._tests, self._failures = {}, None
