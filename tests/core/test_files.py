import pytest
from hypothesis import given
from hypothesis import strategies as st

from twoarm.core.files import decoded, replace_whole

OPENINGS = st.sampled_from(["", "#", "$", "*", "\x1b", "🐛", "é", "# coding: latin-1\n"])


@given(OPENINGS, st.text(st.characters(codec="utf-8", exclude_characters="\ufeff")))
def test_text_that_is_valid_utf_8_is_never_read_as_anything_else(opening, text):
    assert decoded((opening + text).encode()).text == opening + text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_encodings_that_editors_save(encoding):
    assert decoded("# café – 5 €".encode(encoding)).text == "# café – 5 €"  # noqa: RUF001


def test_no_file_is_replaced_unless_all_can_be(tmp_path):
    (kept := tmp_path / "kept").write_text("old")
    with pytest.raises(FileNotFoundError):
        replace_whole({kept: b"new", tmp_path / "absent/file": b"new"})
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("kept", "old")]
