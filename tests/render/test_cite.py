import json
import re

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from support.studies import Study

from twoarm.analysis.suites import read_suite
from twoarm.cli.results import cite
from twoarm.core.errors import Refused
from twoarm.render.cite import Citable, Page
from twoarm.study import load

AGENT = '[ "$ARM" = baseline ] && spend 0.5 || spend 0.25; [ "$ARM" = guided -o "$task" = a0 ] && solve; exit 0'


def mark(key, shown="", suite="main"):
    return f"<!-- twoarm {suite} {key} -->{shown}<!-- /twoarm -->"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("one"), AGENT, strata=(2, 2), alpha=0.25).seal()
    study.run()
    return study


@pytest.fixture
def page(tmp_path):
    return tmp_path / "page.md"


def cited(study, page, *flags):
    done = CliRunner().invoke(cite, [str(page), *flags, "--json"], obj=study.folder, catch_exceptions=False)
    return done.exit_code, [(each["code"], each["line"]) for each in json.loads(done.stdout)["findings"]]


def figures_of(study, suite="main"):
    return Citable(read_suite(load.Study(study.folder), suite)).figure


def leaves(value, path=()):
    if isinstance(value, dict):
        for key, each in value.items():
            yield from leaves(each, (*path, key))
    elif isinstance(value, list) and not path[-1].endswith("interval"):
        for each in (each for each in value if isinstance(each, dict)):
            if name := each.get("id") or each.get("outcome") or each.get("treatment"):
                yield from leaves(each, (*path, name))
    else:
        yield ".".join(path), value


def test_a_figure_is_written_as_the_summary_writes_it(study):
    expected = {
        "primary.control": "25.0%",
        "primary.difference": "+75.0 points",
        "primary.p_value": "0.25",
        "primary.level": "75%",
        "secondary.spend.difference": "-$0.25",
        "secondary.spend.interval": "-$0.73 to +$0.23",
        "secondary.spend.totals.control": "$2.00",
        "strata.a.difference": "+50.0 points",
        "spend.ceiling_usd": "$100.00",
        "pairs.complete": "4",
    }
    figure, text = figures_of(study), " ".join(study.command("summary", "main", "--full").stdout.split())
    assert {key: figure(key) for key in expected} == expected
    assert not [key for key in [*expected, "primary.interval", "plan_digest"] if figure(key) not in text]
    assert figure("primary.interval") == f"{figure('primary.interval.low')} to {figure('primary.interval.1')}"
    assert (figure("primary.totals.treatment"), figure("primary.verdict")) == ("4", "favourable")


def test_several_treatments_are_cited_by_their_contrasts(tmp_path, page):
    study = Study(tmp_path, AGENT, strata=(5,), alpha=0.4, treatments=["guided", "guided.2"])
    del study.suite["treatment"]
    study.methodology["variants"].append({"id": "guided.2", "env": {"ARM": "other"}})
    study.registration |= {"analysis": {"test": "score", "alpha": 0.4}, "decision": {"margin": 0.1, "saving": 0.2}}
    study.seal()
    page.write_text(mark("contrasts.guided.decision.action"))
    assert cited(study, page) == (2, [("blinded", 1)])
    summary, figure = study.run(), figures_of(study)
    assert figure("contrasts.guided.decision.action") == "adopt"
    assert figure("contrasts.guided.decision.bill.difference") == "-50.0%"
    assert figure("contrasts.guided.2.primary.difference") == "0.0 points"
    assert not [key for key, _ in leaves(summary) if re.search(r"\.\d{7}", figure(key))]
    with pytest.raises(Refused, match=r"contrasts\.guided\.primary"):
        figure("primary.difference")


def test_a_pilots_figures(tmp_path):
    study = Study.tiny(tmp_path, AGENT).unregistered()
    study.run()
    figure = figures_of(study)
    assert (figure("metrics.cost_reduction.value"), figure("metrics.cost_reduction.n")) == ("50.0%", "1")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_only_what_is_in_the_marks_changes(study, page, encoding):
    def text(shown):
        return f"# Café\r\n\r\n{mark('primary.difference', shown, 'main@1')} more.  \r\n".encode(encoding)

    (target := page.with_name("target.md")).write_bytes(text("+5.0 points"))
    page.symlink_to(target)
    assert (cited(study, page, "--check"), page.read_bytes()) == ((1, [("stale_figure", 3)]), text("+5.0 points"))
    assert (cited(study, page), target.read_bytes()) == ((0, []), text("+75.0 points"))
    page.write_bytes(text("+75.0\r\npoints"))
    assert cited(study, page, "--check") == (0, [])


@pytest.mark.parametrize(
    "code",
    ["```\n{}\n```", "~~~md\n{}\n~~~", "````\n```\n{}\n````", "    {}", "- a\n\n  ```\n  {}\n  ```", "See `{}`."],
)
def test_marks_in_code_are_left_alone(code):
    page = Page(code.format(mark("no.such", "5%")) + f"\n\nText.\n\n- a\n\n    {mark('status')}", "page.md")
    assert ([each.key for each in page.marks], list(page.typed_figures(["main"]))) == (["status"], [])


@pytest.mark.parametrize(
    "figure",
    [
        *("12%", "12.5 %", "12 percent", "+5.0 points", "**5** points", "5\npercentage points", "a 5-point gain"),
        *("$3", "\\$1,200.50", "3 dollars", "p = 0.03", "*p* < .001", "a p-value of 0.03", "p=1e-5"),
    ],
)
def test_a_typed_figure_is_found_beside_a_mark_or_a_suites_name(figure):
    def lines(text):
        return [each.line for each in Page(text, "page.md").typed_figures(["main"])]

    assert lines(f"{mark('status', '5%')} and\nthen {figure}.") == [2]
    assert lines(f"In `main` it was {figure}.") == [1]
    assert lines(f"In `other` or main it was {figure}.\n\n{mark('status')}\n\n{figure}") == []


@pytest.mark.parametrize(
    "text",
    ["20 tasks", "step 3 of 4", "[a](b%20c/1%20d)", '<img width="50%">', "`--ceiling $5`", f"p = {mark('p', '0.5')}"],
)
def test_what_is_no_typed_figure(text):
    assert not list(Page(f"`main`: {text}", "page.md").typed_figures(["main"]))


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (f"<!-- twoarm main status --> prose {mark('status')}", "invalid_mark"),
        ("<!-- twoarm main status -->\n\nprose <!-- /twoarm -->", "invalid_mark"),
        (mark(""), "invalid_mark"),
        (mark("primary.diference"), "unknown_figure"),
        (mark("primary"), "unknown_figure"),
        (mark("status", suite="mian"), "unknown_suite"),
        (mark("status", suite="main@2"), "unknown_version"),
    ],
)
def test_a_bad_mark_is_refused_and_nothing_is_written(study, page, text, code):
    page.write_text(before := f"{mark('status')}\n\n{text}")
    exit_code, findings = cited(study, page)
    assert (exit_code, findings[0], page.read_text()) == (2, (code, 3), before)


def test_a_sealed_input_is_never_rewritten(study):
    page = study.write("fixture/notes.md", mark("status"))
    assert cited(study, page) == (2, [("study_file", None)])
    page.unlink()


@given(
    st.lists(st.sampled_from([mark("a", "old"), "\n", "\r", "`", "```", "    ", "> ", "5%", "\f", "é"]), max_size=12)
)
def test_filling_changes_only_figures_and_finds_the_same_marks_again(parts):
    page = Page(text := "".join(parts), "page.md")
    filled = page.filled(dict.fromkeys(page.marks, "new"))
    assert (filled.replace("new", "old"), filled.count("new")) == (text, len(page.marks))
    assert [each.line for each in Page(filled, "page.md").marks] == [each.line for each in page.marks]
