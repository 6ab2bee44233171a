"""Users' text stays text."""

import csv
import json
import shutil
import sys
from xml.etree import ElementTree

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from report import browser
from report.pages import HOSTILE, Page, invoke, rendered, report
from support import netns

from twoarm.render.outline import Facts, Figure, Notes, Opening, Outline, Paragraph, Section, Table
from twoarm.render.report import markup
from twoarm.render.report.drawing import Drawing, Label
from twoarm.render.text import inert

MARKS = [*"\\`*_[]()<>!|~$&#@:;/.-+=\"' \n\r\t\x00\x1b\u202e\uffffa1", "1. ", "---", "<b>", "&amp;", "www.", "    "]
texts = st.lists(st.sampled_from(MARKS) | st.characters(), max_size=12).map("".join).filter(lambda text: text.split())


def everywhere(text):
    drawing = Drawing(20, [Label(0, 10, text, narrow=text)], text)
    blocks = [Paragraph(text), Notes(text, [text]), Table([[text], [text]]), Facts([("name", text)])]
    sections = [Section(text, [*blocks, Figure("effect", drawing, text)])]
    whole = Outline(text, text, text, Opening([f"Yes: {text}."], blocks, text, blocks), sections)
    return [markup.html(whole), rendered(markup.markdown(whole, {"effect": "e.svg"})), markup.svg(drawing)]


@given(texts.filter(lambda text: "\u2060" not in text))
@example(HOSTILE)
def test_any_text_changes_no_structure_and_reads_back_as_it_was(text):
    shown, pages = " ".join(inert(text).split()), everywhere(text)
    for plain, page in zip(map(Page, everywhere("WORD")), map(Page, pages), strict=True):
        assert page.tags == plain.tags
        assert [name for name, _ in page.attributes] == [name for name, _ in plain.attributes]
        for (_, expected), (_, found) in zip(plain.pieces, page.pieces, strict=True):
            assert shown in found if expected.startswith("Yes") else found == expected.replace("WORD", shown)
    ElementTree.fromstring(pages[2].encode())


@pytest.mark.parametrize("live", ["@someone", "a@example.org", "#12", "GH-12", ":tada:", "http://x.org", "www.x.org"])
def test_markdown_breaks_up_what_github_would_turn_into_a_link_or_a_mention(live):
    text = markup.markdown(Outline("t", "k", None, Opening(["a"], [Paragraph(f"see {live} now")]), []), {})
    assert live not in text
    assert f"see {live} now" in Page(rendered(text)).text


@pytest.mark.parametrize("name", ["r.html", "r.md"])
def test_a_title_a_question_and_a_reason_stay_text(rough, tmp_path, name):
    page = report(rough.folder, tmp_path / name)
    assert page.texts("h1") == [HOSTILE]
    assert f"was given up: {HOSTILE} # heading \\x1b[2J" in page.text
    assert not {"script", "link", "iframe", "image", "em"} & {*page.tags}
    sources = [value for key, value in page.attributes if key in ("src", "href") or key.startswith("on")]
    contents = [f"#{title.lower().replace(' ', '-')}" for title in page.texts("h2")]
    assert sorted(sources) == sorted([*contents, *(path.name for path in tmp_path.glob("*.svg"))])


def test_the_names_in_a_table_stay_text(tmp_path):
    arms = "<b>old</b> {0}", f"{HOSTILE}\uffff"
    rows = [[f"<i>{n}]]>", arm, f"</text>{n % 2}", n % 2] for n in range(4) for arm in arms]
    with (tmp_path / "t.csv").open("w", encoding="utf-8") as file:
        csv.writer(file).writerows([["task", "arm", "stratum", "accepted"], *rows])
    for out in (tmp_path / "r.html", tmp_path / "r.md"):
        invoke("analyse", tmp_path / "t.csv", "--control", arms[0], "--treatment", arms[1], "--out", out)
        assert not {"script", "b", "i"} & {*Page.of(out).tags}
        assert Page.of(out).texts("a") == Page.of(out).texts("h2")
        assert ["<i>1]]>", "</text>1", "1 of 1", "1 of 1", "0.0 points"] in Page.of(out).rows
    drawn = {"".join(each.itertext()) for file in tmp_path.glob("*.svg") for each in ElementTree.parse(file).iter()}
    assert {"<i>1]]>", "</text>1", arms[0]} <= drawn


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs a browser: chromium is not on PATH")
@pytest.mark.skipif(bool(netns.unavailable()), reason=netns.unavailable())
def test_a_browser_loads_nothing_and_runs_no_script(rough, tmp_path):
    def visit(html):
        (tmp_path / "page.html").write_text(html, encoding="utf-8")
        argv = [sys.executable, browser.__file__, shutil.which("chromium"), tmp_path, "page.html"]
        done = netns.run(argv, {"HOME": tmp_path, "PATH": "/usr/bin:/bin"}, timeout=240)
        assert done.returncode == 0, done.stderr
        seen = json.loads(done.stdout)
        return Page(seen["dom"]), {*seen["requests"]} - {"/page.html", "/favicon.ico"}

    report(rough.folder, tmp_path / "r.html")
    # Without its content security policy, so that the page itself is tested and not only this second guard.
    bare = (tmp_path / "r.html").read_text(encoding="utf-8").replace("Content-Security-Policy", "none")
    page, requests = visit(bare)
    assert (page.texts("h1"), ("id", "ran") in page.attributes, requests) == ([HOSTILE], False, set())
    assert "//" not in bare.replace("http://example.org", "")

    page, requests = visit(bare.replace("<h1>", f"<h1>{HOSTILE.replace('alert(1)', '')}"))
    assert (("id", "ran") in page.attributes, requests) == (True, {"/beacon"})
