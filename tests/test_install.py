from zipfile import ZipFile

from support.installed import built_wheel

import twoarm


def test_an_installed_copy_runs_the_demo(demo_folder):
    summary = twoarm.summarise(demo_folder, "main")
    assert (summary["pairs"], summary["deviations"]) == ({"planned": 240, "complete": 120}, [])
    assert (summary["decision"]["action"], summary["decision"]["reason"]) == ("adopt", "cheaper_and_no_worse")
    assert "nominal" in (demo_folder.parent / "stderr").read_text()


def test_a_wheel_from_a_folder_has_the_files_of_one_from_git(demo_folder, tmp_path):
    wheels = built_wheel(tmp_path, from_git=False), next(demo_folder.parent.glob("*.whl"))
    from_folder, from_git = (set(ZipFile(wheel).namelist()) for wheel in wheels)
    assert from_folder == from_git
    assert "twoarm/py.typed" in from_git
