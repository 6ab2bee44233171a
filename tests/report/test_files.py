import json
import resource
import shutil
import subprocess

import pytest
from report.pages import contents, invoke, report
from support.studies import TWOARM, codes, commit_all, git


def answer(folder, out, *flags, exits=0):
    return json.loads(invoke("-C", folder, "report", "main", "--out", out, *flags, "--json", exits=exits).stdout)


def test_a_clone_gives_the_same_bytes_in_another_process_and_locale(finished, tmp_path):
    shutil.rmtree(finished / "variant")
    for name in ("r.html", "r.md"):
        assert "The study no longer loads" in report(finished, finished / name).text
    commit_all(finished)
    git(tmp_path, "-c", "core.autocrlf=true", "clone", "--quiet", finished, "elsewhere")
    environment = {"LC_ALL": "C", "TZ": "Pacific/Kiritimati", "PYTHONHASHSEED": "5", "PATH": "/usr/bin:/bin"}
    for name in ("r.html", "r.md"):
        argv = [TWOARM, "report", "main", "--out", name, "--check"]
        done = subprocess.run(argv, cwd=tmp_path / "elsewhere", env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert str(tmp_path) not in (finished / name).read_text()


def test_check_names_each_file_that_is_out_of_date_and_writes_nothing(finished, tmp_path):
    out = tmp_path / "new/folder/r.md"
    assert len(answer(finished, out, "--check", exits=1)["out_of_date"]) == 7
    assert not (tmp_path / "new").exists()
    assert sorted([*answer(finished, out)["figures"], str(out)]) == sorted(map(str, out.parent.iterdir()))
    assert answer(finished, out, "--check")["out_of_date"] == []
    out.with_name("r-effect.svg").write_text("<svg/>")
    out.with_name("r-flow.svg").unlink()
    before = contents(tmp_path)
    stale = answer(finished, out, "--check", exits=1)["out_of_date"]
    assert stale == [str(out.with_name(f"r-{name}.svg")) for name in ("effect", "flow")]
    assert contents(tmp_path) == before


def test_an_edit_to_a_sealed_input_puts_the_report_out_of_date(finished):
    answer(finished, finished / "r.html")
    answer(finished, finished / "r.html", "--check")
    (finished / "variant/AGENTS.md").write_text("Think harder.\n")
    answer(finished, finished / "r.html", "--check", exits=1)


def test_figures_that_the_report_no_longer_has_are_removed_but_not_a_users_own(finished):
    answer(finished, finished / "r.md")
    (finished / "r-flow.svg").write_text("<svg/>")
    suite = finished / "suites/main.yaml"
    suite.write_text(suite.read_text().replace("version: 1", "version: 2"))
    assert answer(finished, finished / "r.md")["figures"] == []
    assert [path.name for path in finished.glob("*.svg")] == ["r-flow.svg"]


def test_markdown_finds_its_figures_whatever_it_is_called(finished, tmp_path):
    page = report(finished, tmp_path / "my (final) #1.md")
    assert ("src", "my%20%28final%29%20%231-effect.svg") in page.attributes
    assert (tmp_path / "my (final) #1-effect.svg").exists()


@pytest.mark.parametrize(
    ("out", "code"),
    [
        *((out, "study_file") for out in ("variant/AGENTS.md", "variant/new.html", "prompts/shared.md", "notes/r.md")),
        *(
            (out, "study_file")
            for out in ("runs/main/v1/r.html", "tasks/a0/r.md", "fixture/r.html", "x/../suites/r.md")
        ),
        *((out, "study_file") for out in ("to-seal.html", "to-runs/r.html", "linked.md")),
        *((out, "unknown_format") for out in ("methodology.yaml", "r.pdf", "report", ".")),
        ("folder.html", "not_a_file"),
        ("agent.sh/r.html", "not_a_folder"),
        ("r" * 300 + ".html", "system_error"),
    ],
    ids=lambda value: value[:24],
)
def test_a_name_that_cannot_or_must_not_be_written_is_refused(finished, monkeypatch, out, code):
    (finished / "to-seal.html").symlink_to("runs/main/v1/seal.json")
    (finished / "to-runs").symlink_to("runs")
    (finished / "linked-effect.svg").symlink_to("methodology.yaml")
    (finished / "folder.html").mkdir()
    monkeypatch.chdir(finished)
    before = contents(finished)
    assert codes(answer(".", out, exits=2)["findings"]) == [code]
    assert contents(finished) == before


def test_a_sealed_input_is_kept_even_when_the_declarations_do_not_load(finished):
    (finished / "methodology.yaml").write_text("[")
    assert codes(answer(finished, finished / "variant/AGENTS.md", exits=2)["findings"]) == ["study_file"]


def test_the_files_of_another_study_are_kept_too(finished, tmp_path):
    other = shutil.copytree(finished, tmp_path / "other")
    assert codes(answer(finished, other / "variant/AGENTS.md", exits=2)["findings"]) == ["study_file"]


def test_a_write_that_fails_part_way_leaves_the_earlier_report_whole(finished, tmp_path):
    out = tmp_path / "out/r.md"
    answer(finished, out)
    sizes = [path.stat().st_size for path in out.parent.iterdir()]
    for path in out.parent.iterdir():
        path.write_text("earlier")
    before, most = contents(out.parent), max(sizes) - 1
    done = subprocess.run(
        [TWOARM, "-C", finished, "report", "main", "--out", out],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most, most)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "cannot be written: File too large" in done.stderr) == (2, True)
    assert contents(out.parent) == before


def test_a_link_stays_a_link_and_a_file_keeps_its_mode(finished, tmp_path):
    (tmp_path / "site.html").touch(0o640)
    (tmp_path / "r.html").symlink_to("site.html")
    report(finished, tmp_path / "r.html")
    assert (tmp_path / "r.html").is_symlink()
    assert (tmp_path / "site.html").stat().st_mode & 0o777 == 0o640
