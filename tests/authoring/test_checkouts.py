"""A mined task's workspace is what a checkout of the commit would be."""

from authoring.histories import Repository

from twoarm.runner.submodules import submodule_trees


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
