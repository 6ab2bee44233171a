import re

from hypothesis import given
from hypothesis import strategies as st

from twoarm.render.viewer.panels import PanelEntry, fair_share, fitted, shortened, size_of

texts = st.builds(lambda text, times: text * times, st.text("ab\n", max_size=40), st.integers(0, 60))


@given(st.lists(st.integers(0, 100), min_size=1, max_size=8), st.integers(0, 500))
def test_a_fair_share_is_the_greatest_that_fits(sizes, allowance):
    fitting = [most for most in range(max(sizes) + 1) if sum(min(size, most) for size in sizes) <= allowance]
    assert fair_share(sizes, allowance) == max(fitting)


@given(texts, st.integers(40, 500))
def test_a_shortened_text_keeps_its_ends_and_counts_the_rest(text, most):
    short = shortened(text, most)
    assert len(short) <= most
    if len(text) <= most:
        assert short == text
    else:
        head, count, tail = re.split(r"\n\[([\d,]+) characters left out\]\n", short)
        assert text == head + text[len(head) :][: int(count.replace(",", ""))] + tail


@given(st.lists(st.builds(PanelEntry, st.just("runs"), texts, texts), max_size=30), st.integers(1000, 20_000))
def test_entries_fit_their_allowance_and_those_left_out_are_counted(entries, allowance):
    kept = fitted(entries, allowance)
    gaps = [int(re.search(r"\d+", each.text)[0]) for each in kept if each.label == "cut"]
    assert size_of(kept) <= allowance
    assert len(kept) - len(gaps) + sum(gaps) == len(entries)
