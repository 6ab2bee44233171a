"""One figure of a summary, found by the path of its JSON keys and written as the summary's text writes it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

from twoarm.documents import typed
from twoarm.findings import Finding, Refused, listing, suggestion
from twoarm.money import dollars
from twoarm.render import comparison as figures
from twoarm.render.report.markup import markdown_text
from twoarm.render.standing import status_words
from twoarm.render.summary_json import summary_json
from twoarm.results.comparison import Comparison
from twoarm.results.suites import Summary
from twoarm.results.trial import Blinded, Trial

# A list's item is named by the first of these keys that it has.
_NAMING_KEYS = ("id", "outcome", "code", "threshold", "version", "treatment")
_ENDS = ("low", "high")
_RESULT_KEYS = ("primary", "secondary", "strata", "decision")

# Each key on the way to a figure, with the value under it.
_Trail = Sequence[tuple[str, object]]


class Citable:
    def __init__(self, summary: Summary) -> None:
        self._summary = summary

    @cached_property
    def _document(self) -> object:
        return summary_json(self._summary)

    def figure(self, path: str) -> str:
        """As Markdown."""
        trail: list[tuple[str, object]] = [("", self._document)]
        rest = f"{path}."
        while rest:
            children = _children(*trail[-1])
            # An id may hold a full stop, so the longest that fits is meant.
            if (key := max((each for each in children if rest.startswith(f"{each}.")), key=len, default=None)) is None:
                raise self._unknown(trail, rest, list(children))
            trail.append((key, children[key]))
            rest = rest[len(key) + 1 :]
        return self._written(trail)

    def _unknown(self, trail: _Trail, rest: str, known: Sequence[str]) -> Refused:
        place, wanted = ".".join(key for key, _ in trail[1:]), rest.partition(".")[0]
        if isinstance(self._summary, Blinded) and trail[-1][0] in _RESULT_KEYS:
            message = f"'{self._summary.plan.suite}' has no result to cite until its stopping rule is met."
            return Refused(Finding("blinded", message))
        if (
            not known
            and place in _RESULT_KEYS
            and isinstance(self._summary, Trial)
            and self._summary.plan.treatments[1:]
        ):
            names = listing(f"contrasts.{each}.{place}" for each in self._summary.plan.treatments)
            return Refused(Finding("unknown_figure", f"There are several treatments. Begin with one of: {names}."))
        remedy = suggestion(wanted, known) if known else "`twoarm summary --json` shows what there is."
        where = f" under '{place}'" if place else ""
        return Refused(Finding("unknown_figure", f"The summary has no '{wanted}'{where}. {remedy}"))

    def _written(self, trail: _Trail) -> str:
        (above, _), (key, value) = trail[-2:]
        if value is None:
            return figures.UNKNOWN
        if isinstance(value, str):
            return markdown_text(status_words(value) if key == "status" else value)
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, list) and key.endswith("interval"):
            return " to ".join(self._written([*trail, end]) for end in zip(_ENDS, value, strict=True))
        if not isinstance(value, int | float):
            names = listing(_children(key, value), 30) or "none"
            raise Refused(Finding("unknown_figure", f"'{key}' is not one figure. Add one of its keys: {names}."))
        if key == "usd" or (key.endswith("_usd") and isinstance(value, float)):
            return dollars(value)
        if found := next(filter(None, (typed(each, Comparison) for _, each in reversed(trail))), None):
            return self._of_comparison(found, above, key, value)
        if "metrics" in dict(trail) and key != "n":
            return f"{value * 100:g}%" if key == "level" else f"{value:.1%}"
        return str(value) if key == "version" else f"{value:,}"

    def _of_comparison(self, found: Comparison, above: str, key: str, value: float) -> str:
        if above.endswith("interval") or key == "difference":
            return figures.change(found.of, value, unit=key == "difference")
        if key in ("control", "treatment"):
            return f"{value:,.0f}" if above == "totals" and found.of.binary else figures.amount(found.of, value)
        if key == "p_value" and isinstance(self._summary, Trial):
            return figures.p_value(value, self._summary.plan.alpha)
        return figures.level(found) if key == "level" else f"{value:,}"


def _children(key: str, value: object) -> Mapping[str, object]:
    if isinstance(value, dict):
        return value
    if not isinstance(value, list):
        return {}
    if key.endswith("interval"):
        return dict(zip((*_ENDS, "0", "1"), value * 2, strict=True))
    items = (each for each in value if isinstance(each, dict))
    named = [(next((str(item[name]) for name in _NAMING_KEYS if name in item), None), item) for item in items]
    uses = Counter(name for name, _ in named)
    return {name: item for name, item in named if name and uses[name] == 1}
