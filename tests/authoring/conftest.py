import pytest
from authoring.histories import Repository
from click.testing import CliRunner

from twoarm.cli.setup import init


@pytest.fixture
def study(tmp_path):
    """As `init` writes it, with no task."""
    (tmp_path / "AGENTS.md").write_text("Run the tests.\n")
    arguments = [str(tmp_path / "study"), "--command", "true", "--treatment", str(tmp_path / "AGENTS.md")]
    assert CliRunner().invoke(init, arguments, obj=tmp_path).exit_code == 0
    return tmp_path / "study"


@pytest.fixture
def shop(tmp_path):
    return Repository(tmp_path / "shop", {"README.md": "A shop.\n"})
