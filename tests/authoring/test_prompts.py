import pytest
from hypothesis import given
from hypothesis import strategies as st

from twoarm.authoring.mining.history import added_by
from twoarm.authoring.mining.prompts import MAX_NEEDS, NOTE_HEADING, message_of, prompt_of
from twoarm.authoring.mining.source_code import Edit

PLAIN = "Round the tax on each invoice line half up"


def edit(path, patch):
    """Lines are marked as in a patch."""
    lines = patch.split("\n")
    return Edit(path, *("\n".join(line[1:] for line in lines if line[:1] != other) for other in "+-"))


def prompted(message=PLAIN, fix="", tests="", ending="py", **others):
    edits = [edit(f"shop.{ending}", f" \n \n{fix}"), *(edit(path, patch) for path, patch in others.items())]
    return prompt_of([message], edits, [edit(f"tests/test_shop.{ending}", tests)])


def flagged(*arguments, **parts):
    return [flag.code for flag in prompted(*arguments, **parts).flags]


def note(*arguments, **parts):
    return prompted(*arguments, **parts).text.partition(NOTE_HEADING)[2].strip()


@pytest.mark.parametrize(
    "prompt",
    [
        "",
        "wip",
        "Fix bug",
        "URL user info validation",
        "fix(api): fixes #123",
        "Address review comments and update the tests",
        "Fix SHOP-41, see https://example.com/tracker/shop/41",
        'Revert "Round the tax half up"\n\nThis reverts commit 0123abcd.',
    ],
)
def test_thin_prompts(prompt):
    assert flagged(prompt) == ["thin_prompt"]


@pytest.mark.parametrize("prompt", [PLAIN, "Added `mean(xs)`; 0 for an empty list", "修复发票税额的四舍五入错误"])
def test_prompts_that_say_enough(prompt):
    assert flagged(prompt) == []


@pytest.mark.parametrize(
    ("ending", "quotes"),
    [
        ("by writing return round(net*rate, 2)", True),
        ("with `net * rate`", True),
        ("by rounding (net * rate, 2) at once", True),
        ("in `tax(net, rate)`, not `int(net)`", False),
        ("in def tax(net, rate): so that the customer pays (at most) a cent more", False),
    ],
)
def test_a_prompt_that_quotes_the_fix(ending, quotes):
    fix = "+def tax(net, rate):\n-    return int(net)\n+    return round(net * rate, 2)\n+    # pays (at most) a cent"
    assert ("quotes_fix" in flagged(f"{PLAIN} {ending}", fix)) == quotes


def test_sentences_that_give_the_fix_away_are_left_out():
    wrong = "The tax was cut off, so 2.5 cents came to 2."
    body = f"{wrong} Now it is round(net * rate, 2) instead. Totals change too.\n\nWrap it in a helper.\n\n* Fix typo"
    prompt = prompted(f"{PLAIN}\n\n{body}", "+total = round(net * rate, 2)")
    assert (prompt.text.split("\n\n")[1:], prompt.flags) == ([PLAIN, f"{wrong} Totals change too.\n"], ())


def test_a_changelog_entry_makes_a_thin_message_enough():
    log = f"+## 1.2.0 (unreleased)\n+\n+Bug fixes:\n+\n+- {PLAIN}\n+  (at most 1%). Thanks to\n+  a friend.\n - Older."
    prompt = prompted("Fix #12", **{"CHANGELOG.md": log, "AUTHORS.md": "+A friend"})
    assert prompt.text.endswith(f"Fix #12\n\nThe changelog is to say:\n\n> - {PLAIN}\n>   (at most 1%).\n")
    assert prompt.flags == ()


@pytest.mark.parametrize(
    ("ending", "fix"),
    [
        ("py", ' def NAME(net):\n     """Old.\n \n     The tax is\n+    rounded up.\n     """'),
        ("ts", " /**\n  * Old.\n  *\n  * The tax is\n+ * rounded up.\n  */\n export function NAME(net: number) {"),
        ("rs", " /// Old.\n ///\n /// The tax is\n+/// rounded up.\n #[inline]\n pub fn NAME(net: u32) {"),
        ("go", " // Old.\n //\n // The tax is\n+// rounded up.\n func NAME(net int) {"),
    ],
)
def test_a_changed_paragraph_of_a_tested_public_names_docs_is_added(ending, fix):
    def text(name, tested):
        return prompted(fix=fix.replace("NAME", name), tests=f" {tested}(1)", ending=ending).text

    assert text("tax", "tax").endswith("is to say:\n\n`tax`:\n\n> The tax is\n> rounded up.\n")
    assert "rounded" not in text("tax", "other") + text("_tax", "_tax")


@pytest.mark.parametrize(
    ("ending", "definition", "use", "told"),
    [
        ("py", "+def half_up(\n+    x: int = 1,\n+) -> int:", "half_up(2)", "`def half_up(x: int = 1) -> int`, in"),
        ("py", "+class TaxError(Exception):", "raises(TaxError)", "`class TaxError(Exception)`"),
        ("py", "+TOP_RATE = 0.25", "from shop import TOP_RATE", "`TOP_RATE`, in `shop.py`"),
        ("py", "-def tax(net):\n+def tax(net, sign='('):", "tax(1, sign=2)", "`def tax(net, sign='(')`"),
        ("py", " class A:\n   def __init__(self):\n+    self.rounded = 1", "a.rounded", "`rounded`, of `A`"),
        ("py", " class A:\n-  def __init__(self):\n+  def __init__(self, n):", "A(1)", "`def __init__(self, n)`"),
        ("py", '+parser.add_argument("--half-up")', 'run("pay --half-up")', "option `--half-up`"),
        ("py", ' def f():\n+  if mode == "banker": pass', 'f("banker")', "value `banker`"),
        ("py", " def f():\n+  raise OverflowError", "raises(OverflowError)", "exception `OverflowError`"),
        (
            "py",
            ' def f():\n+  say(f"No tax on {n!r} "\n+    "today")',
            'x == "No tax on 3 today"',
            "`No tax on 3 today`",
        ),
        ("py", " def f():\n+  fail(OLD)", 'raises(E, match="Not a price")', "text: `Not a price`"),
        ("js", "+export const halfUp = (x, n) => x;", "expect(halfUp(2))", "`export const halfUp = (x, n)`"),
        ("js", "+exports.halfUp = 2;", "const { halfUp } = require('../shop');", "`exports.halfUp`"),
        ("js", " function f() {\n+  throw Error(`No ${n} left`);", "expect(f).toThrow(/left/)", "text: `left`"),
        ("ts", " class A {\n+  public halfUp(x: number): A {", "a.halfUp(2);", "`public halfUp(x: number): A`"),
        ("ts", " interface Options {\n+  strict?: boolean;", "f({ strict: true })", "`strict?: boolean`, of"),
        ("go", "+func (i Invoice) HalfUp() int {", "got := a.HalfUp()", "`func (i Invoice) HalfUp() int`"),
        ("go", " type Invoice struct {\n+\tStrict bool", "Invoice{Strict: true}", "`Strict bool`, of `Invoice`"),
        ("rs", " impl<T> Bill<T> {\n+    pub fn up(&self) -> u8 {", "b.up()", "`pub fn up(&self) -> u8`, of `Bill`"),
        ("rs", " pub enum Error {\n+    TooLarge(u8),", "Error::TooLarge(1)", "`TooLarge(u8)`, of `Error`"),
    ],
)
def test_the_note_tells_what_the_tests_need(ending, definition, use, told):
    (line,) = note(fix=definition, tests=f"+{use}", ending=ending).splitlines()
    assert told in line
    assert note(fix=definition, tests=f" {use}\n+other()", ending=ending) == ""


def test_the_note_names_a_new_module_that_the_tests_import():
    new = {"shop/rounding.py": "+pass", "shop/cents.py": "+pass"}
    assert note(tests="+from shop.rounding import tax", **new) == "- The new file `shop/rounding.py`."


@pytest.mark.parametrize(
    "tests",
    [
        '+def test():\n+    """Checks that half_up() and .cents work."""',
        '+PRICES = {"half_up": 1}  # see half_up',
        "+def test():\n+    cents = Decimal(1)\n+    half_up = 2",
        "+def half_up(): pass\n+half_up()",
    ],
)
def test_names_in_a_tests_docstring_or_data_and_its_own_are_no_needs(tests):
    assert note(fix="+def half_up(amount):\n+    cents = Decimal(amount)", tests=tests) == ""


def test_a_tests_title_is_no_need():
    assert note(fix="+say('is too large');", tests="+it('says it is too large', () => {});", ending="js") == ""


def test_the_note_leaves_out_what_the_message_tells():
    assert note(f"{PLAIN}, or raise OverflowError", " def f():\n+  raise OverflowError", "+OverflowError") == ""


def test_built_files_are_not_read():
    assert note(tests="+halfUp()", **{"dist/shop.js": "+function halfUp() {}"}) == ""


PIECES = [
    *"\n\n\n(){}[]<>'\"`=:,.#/*@\\\f",
    *[
        "+def ",
        "+class ",
        "+  ",
        "+fn ",
        "+impl ",
        "-",
        "+",
        '"""',
        "/**",
        "///",
        'f"',
        "${",
        "tax",
        "raise T",
        "self.",
    ],
]
SCRAPS = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)


@given(SCRAPS, SCRAPS, SCRAPS, st.sampled_from(["py", "ts", "go", "rs", "sh", "rb", "md", "unknown"]))
def test_any_text_gives_a_prompt_that_keeps_its_subject(body, fix, tests, ending):
    assert prompted(f"{PLAIN}\n\n{body}", fix, f"+tax\n{tests}", ending).text.split("\n")[2] == PLAIN


def test_a_note_that_is_cut_short_is_flagged():
    names = [f"name_{number}" for number in range(MAX_NEEDS + 1)]
    prompt = prompted(fix="\n".join(f"+def {name}(): 1" for name in names), tests=f"+{', '.join(names)}")
    assert [(flag.code, names[-1] in flag.message) for flag in prompt.flags] == [("unmentioned_name", True)]


@pytest.mark.parametrize(
    ("path", "patch", "names"),
    [
        ("package.json", '-{"dependencies": {"a": "1"}}\n+{"dependencies": {"a": "1", "b": "2"}}', ["b"]),
        ("package.json", '-{"version": "1", "dependencies": {"a": "1"}}\n+{"version": "2", "main": "x"}', None),
        ("package.json", "+{", None),
        ("pyproject.toml", ' [project.optional-dependencies]\n-t = ["a"]\n+t = ["a", "b>=1"]', ["b"]),
        ("Cargo.toml", ' [dev-dependencies]\n-a = "1"\n+a = {version = "2"}', ["a"]),
        ("requirements-dev.txt", " a\n+# why\n+b==1", ["b"]),
        ("go.mod", "-go 1.20\n+go 1.21\n+require (\n+\tx.org/b v1\n+)", ["x.org/b"]),
    ],
)
def test_the_dependencies_that_a_commit_adds(path, patch, names):
    assert added_by([edit(path, patch)]).get(path) == names


def test_bookkeeping_is_left_out_of_a_prompt():
    merge = f"Merge pull request #4 from fork/tax\n\n{PLAIN}"
    commit = (
        "Keep cents\r\n\r\nNote: twice.\r\n\r\nSigned-off-by: Test <test@localhost>\r\n(cherry picked from commit 1a)"
    )
    assert message_of([merge, PLAIN, commit], lambda _: False) == f"{PLAIN}\n\nKeep cents\n\nNote: twice."


def test_only_a_persons_trailer_is_bookkeeping():
    message = "Group-by: keep order\n\nThanks-given-by: Test <test@localhost>"
    assert message_of([message], lambda _: False) == "Group-by: keep order"
