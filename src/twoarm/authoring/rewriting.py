"""One task's prompt, rewritten as an issue: what the agent is asked, and what becomes of its answer."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from twoarm.authoring.flags import REVIEW, Fix, flags
from twoarm.authoring.mining.documentation import is_prose
from twoarm.authoring.mining.prompts import NOTE_HEADING
from twoarm.files import replace_whole, text_of
from twoarm.job import tree
from twoarm.job.spec import Input, JobSpec, Treatment
from twoarm.runner.stage import Stage
from twoarm.study.design import StudyFile, placed
from twoarm.study.load import Loaded
from twoarm.study.patches import changed_lines
from twoarm.study.task import Task

ANSWER, _SHOWN = "twoarm-issue.md", "twoarm-commit"
MOST_CHARACTERS = 20_000
_REQUEST = f"""\
Write the issue that a commit resolved. Do not change the code.

The current folder is the repository before that commit. {_SHOWN}/fix.patch is its change, and {_SHOWN}/tests/ holds \
its tests, at their paths in the repository. Someone will get your issue and this repository, without {_SHOWN}/, and \
must then make those tests pass unseen.

- Say what is wrong or missing, and what should happen, as a user would. Give an example.
- Cover each behaviour that the new tests demand, with every new name, signature and message that they rely on.
- Do not say how to do it. Quote nothing from the patch, name nothing private, and do not mention the tests.

Save the issue as Markdown in {ANSWER}, with nothing else in the file. This is how the commit was described:

"""
_MARK = "# The prompt is model-written"
_COMMENT = re.compile(r"\s*(#|//|/?\*|\"\"\"|--\s|:param)")


@dataclass(frozen=True)
class Rewrite:
    id: str
    file: Path
    prompt: Path
    reference: Path

    @property
    def original(self) -> Path:
        return self.prompt.with_suffix(f".original{self.prompt.suffix}")

    def job(self, stage: Stage, cap: int) -> JobSpec:
        """The control's agent, without the control's files and with no gate."""
        task, control = stage.specs.tasks[self.id], stage.specs.arms[0]
        inputs, shown = stage.slots.inputs, Input(f"describe-{self.id}")
        Path(inputs, shown.path, _SHOWN).mkdir(parents=True)
        Path(inputs, shown.path, _SHOWN, "fix.patch").write_bytes(self.reference.read_bytes())
        tests = f"{_SHOWN}/tests/{task.parts[0].acceptance_into}"
        tree.lay_over(f"{inputs}/{task.parts[0].acceptance.path}", f"{inputs}/{shown.path}", tests)
        return JobSpec(
            replace(task, fixture=replace(task.fixture, prepare=()), prompts=(_REQUEST + _text(self.prompt),)),
            replace(control, treatment=Treatment(files=shown, env=control.treatment.env), prompt_prefix=""),
            replace(stage.specs.rules, gates=(), outcomes=(), asks_status=False, cap_microusd=cap),
            seed=0,
        )

    def faults(self, issue: str) -> list[tuple[str, str]]:
        """Codes and reasons."""
        if not issue or len(issue) > MOST_CHARACTERS:
            return [("no_issue", f"The agent left no {ANSWER} of up to {MOST_CHARACTERS:,} characters.")]
        lines = [line for line in changed_lines(self.reference.read_bytes()) if not is_prose(line.file)]
        # The old prompt's quotations are the commit's docs, and its note is what the tests need.
        told, _, note = _text(self.prompt).partition(NOTE_HEADING)
        known = [note, *re.findall("(?m)^> (.*)", told), *(line.text for line in lines if not line.added)]
        fix = Fix([line.text for line in lines if line.added and not _COMMENT.match(line.text)], known)
        return [(flag.code, flag.message) for flag in flags(issue, fix)]

    def save(self, issue: str, author: str) -> None:
        """The note of what the tests need stays, whatever the agent left out."""
        _, heading, note = _text(self.prompt).partition(NOTE_HEADING)
        declared = REVIEW.sub("", re.sub(f"(?m)^{_MARK}.*\n?", "", _text(self.file))).rstrip("\n")
        mark = f"{_MARK}, by {' '.join(author.split())}. The earlier one is {self.original.name}."
        texts = {self.prompt: f"{issue}\n\n{heading}{note}".rstrip(), self.file: f"{declared}\n{mark}"}
        replace_whole(
            {self.original: self.prompt.read_bytes()} | {path: f"{text}\n".encode() for path, text in texts.items()}
        )


def rewrite_of(task_id: str, task: Loaded[Task], root: Path) -> Rewrite | None:
    """None unless it has a patch as its reference, and one prompt in a file of its own."""
    paths, file = placed(task), root / task.file
    match paths.prompts, paths.reference:
        case (StudyFile(name),), str(reference) if not paths.declared.harbor and (root / name).parent == file.parent:
            return Rewrite(task_id, file, root / name, root / reference)
    return None


def is_model_written(rewrite: Rewrite | None) -> bool:
    """To move the earlier prompt back undoes it."""
    return bool(rewrite and rewrite.original.exists() and _MARK in _text(rewrite.file))


def issue_in(diff: Path) -> str:
    lines = changed_lines(diff.read_bytes() if diff.exists() else b"")
    return "\n".join(line.text.rstrip("\r") for line in lines if line.added and line.file == ANSWER).strip()


def _text(path: Path) -> str:
    return text_of(path.read_bytes()) or ""
