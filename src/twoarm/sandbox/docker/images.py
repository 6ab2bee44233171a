"""Getting an image ready for jobs: building it, finding out what it holds, and mounting the agent's program."""

import os
import posixpath
import shlex
import shutil
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import msgspec

from twoarm.sandbox.base import HOME, WORK, Container, Supervise, Unavailable
from twoarm.sandbox.docker import engine
from twoarm.sandbox.installations import libraries

# Where a container sees this machine's files, so that they hide none of the image's.
HOST = "/.twoarm/host"
ON_PATH = "/.twoarm/bin"
_OUT = "/.twoarm/out"
_TRIED = "/.twoarm/tried"
_FRESH_HOME = "/.twoarm/home"
_BUILD_S = 3600
# An image needs no more than a POSIX shell and the commonest tools.
_SURVEY = f"""
set -e
uid=${{user%%:*}} gid=0 own=
[ -r /etc/passwd ] && while IFS=: read -r name _ number group _ folder _; do
    if [ "$uid" = "$name" ] || [ "$uid" = "$number" ]; then uid=$number gid=$group own=$folder; break; fi
done < /etc/passwd
[ "$uid" = root ] && uid=0
case $uid in *[!0-9]*) echo "The image has no user $uid." >&2; exit 1;; esac
home=${{home:-$own}} home=${{home%/}}
case $home/ in "$work"/* | /usr/sbin/ | /bin/ | /dev/* | /tmp/) home=;; esac
[ -d "$work" ] && cp -a "$work/." {_OUT}/{WORK}
[ -d "$home" ] && cp -a "$home/." {_OUT}/{HOME}
# One mount within another would not survive HOME being put back, so the copy goes elsewhere.
[ -n "$home" ] && case $work in "$home"/*) rm -rf "{_OUT}/{HOME}${{work#"$home"}}"; home=;; esac
owner=$(stat -c %u:%g {_OUT})
chown -hR "$owner" {_OUT}
chmod -R u+rX {_OUT}
find {_OUT} -type d -exec chmod u+w {{}} +
echo "$owner"; echo "$uid:$gid"; echo "${{home:-{_FRESH_HOME}}}"
"""


@dataclass(frozen=True)
class HostBinary:
    """A program of this machine. `script` starts it from its `files` under HOST; an image may lack its `libraries`."""

    name: str
    script: str
    files: frozenset[str]
    libraries: frozenset[str]

    @property
    def place(self) -> str:
        return os.path.join(ON_PATH, self.name)


def host_binary_for(name: str, script: str) -> HostBinary | None:
    """Find a program and write its `script`. Node.js stays off the image's PATH, where the task may have another."""
    if sys.platform != "linux" or ("/" in name and not os.path.isabs(name)) or not (program := shutil.which(name)):
        return None
    argv = [os.path.realpath(program)]
    with open(argv[0], "rb") as file:
        first = file.readline(200).split()
    if first and first[0].startswith(b"#!") and any(word.endswith(b"node") for word in first):
        if not (node := shutil.which("node")):
            return None
        argv.insert(0, os.path.realpath(node))
    with open(script, "w", encoding="utf-8") as file:
        file.write(f'#!/bin/sh\nexec {shlex.join(HOST + path for path in argv)} "$@"\n')
    os.chmod(script, 0o755)
    files = ("".join(path.partition("/node_modules/")[:2]).rstrip("/") for path in argv)
    loader, needed = libraries(argv[:1])
    return HostBinary(name, script, frozenset(files), frozenset(filter(None, [loader, *needed])))


class _Config(msgspec.Struct, rename="pascal"):
    working_dir: str = ""
    user: str = ""
    env: list[str] | None = None
    entrypoint: list[str] | None = None
    volumes: dict[str, object] | None = None


@dataclass(frozen=True)
class Image:
    """What a survey showed of an image.

    `own_user` is the image's, `user` the task's, and `ids` the latter's numbers. `owner` is twoarm's user as seen
    inside. `image_files` holds copies of the working folder and the home. `mounts` add the agent's program.
    """

    id: str
    work: str
    home: str
    own_user: str
    user: str
    ids: str
    owner: str
    entrypoint: tuple[str, ...]
    volumes: tuple[str, ...]
    image_files: str
    mounts: tuple[str, ...]


def build(container: Container, inputs: str, supervise: Supervise) -> None:
    """Build the image, unless an earlier run did: its name holds its folder's digest."""
    if container.build and not engine.image_id(container.image):
        argv = ["docker", "build", "--force-rm", "--tag", container.image, f"{inputs}/{container.build}"]
        if (output := supervise(engine.Client(argv), _BUILD_S)) is not None:
            raise Unavailable("the task's image could not be built", output)


def survey(
    container: Container, scratch: str, image_files: str, agents: Sequence[HostBinary], others: Sequence[HostBinary]
) -> Image:
    """Look into an image. An agent's program is this machine's if that runs there; any other is the image's first."""
    missing = "the engine lacks the task's image. Pull it or load it there"
    inspected = engine.docker(
        "image", "inspect", "--format", "{{.Id}} {{json .Config}}", container.image, failure=missing
    )
    image_id, _, text = inspected.partition(" ")
    config = msgspec.json.decode(text, type=_Config | None) or _Config()
    work = posixpath.normpath(container.workdir or config.working_dir or "/")
    work, user = "/work" if work == "/" else work, container.user or config.user or "0"
    home = next((each[5:] for each in config.env or () if each.startswith("HOME=")), "")
    for folder in (WORK, HOME):
        os.makedirs(f"{image_files}/{folder}", exist_ok=True)

    def ask(mounts: Iterable[str], script: str) -> list[str]:
        failure = "the task's image cannot be used: it needs /bin/sh, and an engine that sees this machine's TMPDIR"
        argv = engine.run_argv(scratch, "--network", "none", *mounts, image_id, "-c", script)
        return engine.docker(*argv, failure=failure).splitlines()

    binaries = [*agents, *others]
    script = f"work={shlex.quote(work)} user={shlex.quote(user)} home={shlex.quote(home)}{_SURVEY}"
    libraries = sorted({path for each in binaries for path in each.libraries})
    script += "".join(f"[ -e {path} ] || echo {path}\n" for path in map(shlex.quote, libraries))
    script += "".join(
        f'command -v {shlex.quote(each.name)} >/dev/null || echo "lacks {n}"\n' for n, each in enumerate(binaries)
    )
    owner, ids, home, *answers = ask(engine.mount(image_files, _OUT, writable=True), script)
    chosen = [each for number, each in enumerate(binaries) if f"lacks {number}" in answers]
    if doubled := [each for each in agents if each not in chosen]:
        mounts = [word for n, each in enumerate(doubled) for word in engine.mount(each.script, f"{_TRIED}/{n}")]
        script = "".join(f"{_TRIED}/{n} --version >/dev/null 2>&1 && echo {n}\n" for n in range(len(doubled)))
        chosen += [doubled[int(number)] for number in ask([*mounts, *_files(doubled, answers)], f"{script}:")]
    mounts = [word for each in chosen for word in engine.mount(each.script, each.place)] + _files(chosen, answers)
    users, startup = (
        (config.user or "0", user, ids, owner),
        (tuple(config.entrypoint or ()), tuple(config.volumes or ())),
    )
    return Image(image_id, work, home, *users, *startup, image_files, tuple(mounts))


def _files(binaries: Sequence[HostBinary], lacking: Sequence[str]) -> list[str]:
    places = {HOST + path: path for each in binaries for path in each.files}
    places |= {path: os.path.realpath(path) for each in binaries for path in each.libraries if path in lacking}
    return [word for place, path in sorted(places.items()) for word in engine.mount(path, place)]
