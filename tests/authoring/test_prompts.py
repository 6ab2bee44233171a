import pytest

from twoarm.authoring.mining.prompts import flags, prompt_of
from twoarm.authoring.patches import ChangedLine

PLAIN = "Round the tax on each invoice line half up"


def flagged(prompt, fix=(), tests=(), new_files=(), known=(), file="shop.py"):
    """Lines are given as in a patch."""
    fix, tests = ([ChangedLine(file, line[0] == "+", line[1:]) for line in lines] for lines in (fix, tests))
    return {flag.code: flag.message for flag in flags(prompt, fix, new_files, tests, set(known).intersection)}


@pytest.mark.parametrize(
    "prompt",
    [
        "",
        "wip",
        "Fix bug",
        "fix(api): fixes #123",
        "Address review comments and update the tests",
        "Fix SHOP-41, see https://example.com/tracker/shop/41",
        'Revert "Round the tax half up"\n\nThis reverts commit 0123abcd.',
    ],
)
def test_thin_prompts(prompt):
    assert list(flagged(prompt)) == ["thin_prompt"]


@pytest.mark.parametrize("prompt", [PLAIN, "Reject negative quantities", "修复发票税额的四舍五入错误"])
def test_prompts_that_say_enough(prompt):
    assert flagged(prompt) == {}


@pytest.mark.parametrize(
    ("ending", "quotes"),
    [
        ("by writing return round(net*rate, 2)", True),
        ("with `net * rate`", True),
        (":\n\n    round(net * rate, 2)", True),
        ("in `tax(net, rate)`, not `int(net)`", False),
        ("in def tax(net, rate): so that the customer pays (at most) a cent more", False),
    ],
)
def test_a_prompt_that_quotes_the_fix(ending, quotes):
    fix = [
        "+def tax(net, rate):",
        "-    return int(net)",
        "+    return round(net * rate, 2)",
        "+    # pays (at most) a cent",
    ]
    assert ("quotes_fix" in flagged(f"{PLAIN} {ending}", fix)) == quotes


def test_a_changelog_that_repeats_the_message_is_no_fix():
    assert flagged(f"{PLAIN} (at most 1%)", [f"+{PLAIN} (at most 1%)"], file="CHANGELOG.md") == {}


@pytest.mark.parametrize(
    ("definition", "use", "name"),
    [
        ("def half_up(amount):", "assert half_up(2.5) == 3", "half_up"),
        ("class TaxError(Exception):", "with raises(TaxError):", "TaxError"),
        ("TOP_RATE = 0.25", "from shop import TOP_RATE", "TOP_RATE"),
        ("def tax(net, strict=False):", "tax(1, strict=True)", "strict"),
        ("        self.rounded = True", "assert invoice.rounded", "rounded"),
        ('parser.add_argument("--half-up")', 'run("--half-up")', "--half-up"),
        ("export const halfUp = (x) => x;", "expect(halfUp(2.5)).toBe(3);", "halfUp"),
        ("exports.halfUp = (x) => x;", "const { halfUp } = require('../shop');", "halfUp"),
        ("  halfUp(amount) {", "invoice.halfUp(2.5);", "halfUp"),
        ("func (i Invoice) HalfUp() int {", "got := invoice.HalfUp()", "HalfUp"),
        ("pub fn half_up(x: f64) -> f64 {", "assert_eq!(half_up(2.5), 3.0);", "half_up"),
    ],
)
def test_a_new_name_that_the_tests_need(definition, use, name):
    parts = {"fix": [f"+{definition}"], "tests": [f"+{use}"]}
    assert f": {name}." in flagged(PLAIN, **parts, known=["tax"])["unmentioned_name"]
    assert flagged(f"{PLAIN}, in `{name}`", **parts, known=["tax"]) == {}
    assert flagged(PLAIN, **parts, known=["tax", name]) == {}


def test_a_new_module_that_the_tests_import():
    found = flagged(PLAIN, tests=["+from shop.rounding import tax"], new_files=["shop/rounding.py", "shop/cents.py"])
    assert ": rounding." in found["unmentioned_name"]


def test_names_that_the_agent_need_not_guess():
    fix = ["+def _private(amount):", "+    cents = Decimal(amount)", "+    raise OverflowError"]
    assert flagged(PLAIN, fix, ["+    cents = Decimal(1)", "+    with raises(OverflowError):"]) == {}


def test_bookkeeping_is_left_out_of_a_prompt():
    merge = f"Merge pull request #4 from fork/tax\n\n{PLAIN}"
    commit = (
        "Keep cents\r\n\r\nNote: twice.\r\n\r\nSigned-off-by: Test <test@localhost>\r\n(cherry picked from commit 1a)"
    )
    assert prompt_of([merge, PLAIN, commit]) == f"{PLAIN}\n\nKeep cents\n\nNote: twice."


def test_only_a_persons_trailer_is_bookkeeping():
    assert prompt_of(["Group-by: keep order\n\nThanks-given-by: Test <test@localhost>"]) == "Group-by: keep order"
