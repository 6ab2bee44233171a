import hashlib
import json
import struct

import pytest
import rfc8785
from hypothesis import given
from hypothesis import strategies as st
from support.studies import Study

import twoarm
from twoarm.core.digests import has_digest


def of_text(canonical):
    return "sha256:" + hashlib.sha256(canonical.encode()).hexdigest()


def test_the_example_of_rfc_8785_section_3_2():
    given = json.loads(
        r"""{"numbers": [333333333.33333329, 1E30, 4.50, 2e-3, 0.000000000000000000000000001],
             "string": "\u20ac$\u000F\u000aA'\u0042\u0022\u005c\\\"\/", "literals": [null, true, false]}"""
    )
    assert twoarm.digest(given) == of_text(
        r"""{"literals":[null,true,false],"numbers":[333333333.3333333,1e+30,4.5,0.002,1e-27],"""
        r""""string":"€$\u000f\nA'B\"\\\\\"/"}"""
    )


def test_keys_sort_by_utf_16_as_in_section_3_2_3():
    in_order = ["\r", "1", "\u0080", "\u00f6", "\u20ac", "\U0001f600", "\ufb33"]
    canonical = json.dumps(dict.fromkeys(in_order, 0), ensure_ascii=False, separators=(",", ":"))
    assert twoarm.digest(dict.fromkeys(reversed(in_order), 0)) == of_text(canonical)


@pytest.mark.parametrize(
    ("bits", "text"),
    [
        ("8000000000000000", "0"),
        ("0000000000000001", "5e-324"),
        ("7fefffffffffffff", "1.7976931348623157e+308"),
        ("4340000000000000", "9007199254740992"),
        ("4430000000000000", "295147905179352830000"),
        ("44b52d02c7e14af6", "1e+23"),
        ("444b1ae4d6e2ef50", "1e+21"),
        ("3eb0c6f7a0b5ed8c", "9.999999999999997e-7"),
        ("3eb0c6f7a0b5ed8d", "0.000001"),
    ],
)
def test_the_numbers_of_appendix_b(bits, text):
    assert twoarm.digest(struct.unpack(">d", bytes.fromhex(bits))[0]) == of_text(text)


@pytest.mark.parametrize("value", [float("nan"), 2**60, {1: 2}, {"a"}])
def test_what_is_not_json_has_no_digest(value):
    with pytest.raises(twoarm.Refused):
        twoarm.digest(value)


SCALARS = st.none() | st.integers(-99, 99) | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=3)
JSON = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=2), inner), max_leaves=6)


@given(JSON)
def test_the_quick_form_gives_the_digest_of_the_canonical_one(value):
    assert twoarm.digest(value) == of_text(rfc8785.dumps(value).decode())


def test_every_ascii_character_is_spelt_and_sorted_as_in_the_canonical_form():
    value = {chr(code) + end: chr(code) + "\u2028\U0001f600" for code in range(128) for end in ("", "a")}
    assert twoarm.digest(value) == of_text(rfc8785.dumps(value).decode())


@given(JSON, JSON)
def test_the_quick_check_agrees_with_the_digest(one, other):
    assert has_digest(one, twoarm.digest(one))
    assert has_digest(other, twoarm.digest(one)) == (twoarm.digest(other) == twoarm.digest(one))


def test_the_registration_digest_is_of_the_block_as_written(tmp_path):
    study = Study(tmp_path)
    before = twoarm.load(study.folder)["suites"][0]["registration_digest"]
    assert before == twoarm.digest(study.registration)
    study.registration["mde"]["power"] = 0.8
    assert twoarm.load(study.save().folder)["suites"][0]["registration_digest"] != before
