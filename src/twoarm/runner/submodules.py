"""The submodules of a commit whose content is on this machine. Nothing is fetched."""

from collections.abc import Iterator
from pathlib import Path

from twoarm.git import GitResult, user_git


def submodule_trees(repository: Path, rev: str) -> list[tuple[str, Path, str]]:
    """Each one's path, git folder and tree id. Nested ones follow their parent."""
    top = user_git(repository, "rev-parse", "--show-toplevel").text
    git_folder = repository / user_git(repository, "rev-parse", "--git-common-dir").text
    return list(_within(git_folder, Path(top or repository), rev))


def stored_git(git_folder: Path, *arguments: str, stdin: bytes = b"") -> GitResult:
    """A removed submodule's settings name a working tree that is gone, and git would stop at that."""
    return user_git(git_folder, "--git-dir=.", "--work-tree=.", "--no-replace-objects", *arguments, stdin=stdin)


def _within(git_folder: Path, checkout: Path, rev: str) -> Iterator[tuple[str, Path, str]]:
    for entry in stored_git(git_folder, "ls-tree", "-r", "-d", "-z", "--full-tree", rev).names:
        described, _, path = entry.partition("\t")
        _, kind, commit = described.split()
        if kind != "commit":
            continue
        settings = stored_git(git_folder, "config", "-z", f"--blob={rev}:.gitmodules", "--list").names
        keys = (each.removesuffix(f".path\n{path}") for each in settings if each.endswith(f".path\n{path}"))
        # Git's own copy outlasts a submodule that was since moved or removed.
        places = [git_folder / "modules" / key.removeprefix("submodule.") for key in keys]
        if (own := user_git(checkout / path, "rev-parse", "--absolute-git-dir")).ok:
            places.append(Path(own.text))
        for place in places:
            if (tree := stored_git(place, "rev-parse", "--verify", "--quiet", f"{commit}^{{tree}}")).ok:
                yield path, place, tree.text
                yield from (
                    (f"{path}/{inner}", at, held) for inner, at, held in _within(place, checkout / path, commit)
                )
                break
