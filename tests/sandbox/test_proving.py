"""`mine` and `references` in a container."""

from authoring.histories import SHELL_TESTS, Repository
from sandbox.studies import Enclosed
from support.engine import BASE
from support.studies import codes

IN_THE_IMAGE = "test -L /bin/wget -a -x /bin/busybox -a ! -e /usr/bin/git"


def test_references_are_proved_in_the_image_that_is_named(tmp_path, engine):
    study = Enclosed(tmp_path, "", engine, sandbox="none")
    del study.suite["image"]
    study.task["verify"] = f"{IN_THE_IMAGE} && {study.task['verify']}"
    study.unregistered()

    assert [task["code"] for task in study.json("references", exits=1)["tasks"]] == ["reference_fails"]
    assert [task["code"] for task in study.json("references", "--image", BASE)["tasks"]] == ["ok"]
    assert codes(study.refusal("references", "--image", "twoarm-test-absent")) == ["missing_image"]


def test_commits_are_mined_in_the_suites_image(tmp_path, engine):
    study = Enclosed(tmp_path, "", engine).unregistered()
    shop = Repository(tmp_path / "shop", {"README.md": "A shop.\n"})
    commit = shop.feature("cart")

    mined = study.json("mine", shop.folder, "--verify", f"{IN_THE_IMAGE} && {SHELL_TESTS}")

    assert [name[-8:] for name in mined["tasks"]] == [commit[:8]]
