"""A mined task's workspace is what a checkout of the commit would be."""

from authoring.histories import SHELL_TESTS, Repository, document

from twoarm.runner.private_copy import submodule_trees


def test_line_ends_and_submodules_are_as_in_a_checkout(study, shop, tmp_path):
    shop.git("submodule", "add", "-q", str(Repository(tmp_path / "data", {"rate": "2\n"}).folder), "data")
    shop.commit("Begin", {".gitattributes": "*.bat text eol=crlf\n", "run.bat": "echo 1\r\nexit\r\n"})
    check = "printf 'echo 2\\r\\nexit\\r\\n' | cmp - run.bat && cmp run.bat tests/wanted.bat && grep 2 data/rate"
    wanted = "echo 2\r\nexit\r\n"
    shop.commit("Say two", {"run.bat": wanted, "tests/wanted.bat": wanted, "tests/run.sh": check})
    assert len(document(study, "mine", shop.folder, "--verify", SHELL_TESTS)["tasks"]) == 1


def test_submodules_are_found_nested_and_after_their_removal(shop, tmp_path):
    inner, outer = (Repository(tmp_path / name, {name: name}) for name in ("inner", "outer"))
    outer.git("submodule", "add", "-q", str(inner.folder), "deep")
    outer.commit("Nest", {})
    shop.git("submodule", "add", "-q", "--name", "named", str(outer.folder), "vendor/outer")
    shop.git("submodule", "update", "-q", "--init", "--recursive")
    commit = shop.commit("Vendor", {})
    trees = [each.git("rev-parse", "HEAD^{tree}") for each in (outer, inner)]
    wanted = list(zip(["vendor/outer", "vendor/outer/deep"], trees, strict=True))
    assert [(path, tree) for path, _, tree in submodule_trees(shop.folder, commit)] == wanted
    shop.git("rm", "-q", "vendor/outer")
    assert [(path, tree) for path, _, tree in submodule_trees(shop.folder, commit)] == wanted
    shop.git("clone", "-q", ".", "../without")
    assert submodule_trees(tmp_path / "without", commit) == []
