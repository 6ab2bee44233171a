from twoarm.render.text import table


def test_a_line_break_in_a_cell_begins_no_row():
    assert table([["test", "jobs"], ["a\nb", "1"]]).splitlines() == ["  test  jobs", "  a\\nb     1"]


def test_wide_and_combining_characters_align():
    assert table([["日本語", "1"], ["e\u0301", "22"]]).splitlines() == ["  日本語   1", "  e\u0301       22"]
