"""Reading a report back, with parsers that know nothing of how it was written."""

from html.parser import HTMLParser

from click.testing import CliRunner
from markdown_it import MarkdownIt

from twoarm.cli.main import main

HOSTILE = (
    '</title></text></svg><script>document.body.id = "ran"</script><img src="/beacon" onerror="alert(1)"> " onload="x '
    "[link](http://example.org) ![](/beacon) `code` *em* __strong__ | cell &amp; {{ 7 * 7 }} $x$ \\"
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.rows, self.pieces, self._open = [], [], [], [], []
        self.feed(html)

    @classmethod
    def of(cls, path):
        text = path.read_text(encoding="utf-8")
        return cls(rendered(text) if path.suffix == ".md" else text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes
        self._open.append(tag)
        if tag == "tr":
            self.rows.append([])

    def handle_endtag(self, tag):
        while tag in self._open and self._open.pop() != tag:
            pass

    def handle_data(self, data):
        text = " ".join(data.replace("\u2060", "").split())
        if text and "style" not in self._open:
            self.pieces.append((self._open[-1], text))
            if self._open[-1] in ("td", "th"):
                self.rows[-1].append(text)

    def texts(self, tag):
        return [text for within, text in self.pieces if within == tag]

    @property
    def text(self):
        return "\n".join(text for _, text in self.pieces)


def rendered(markdown):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)


def invoke(*arguments, exits=0):
    """In this process, which spares most tests the time to start one."""
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == exits, done.output
    return done


def report(folder, out, *flags, suite="main"):
    invoke("-C", folder, "report", suite, "--out", out, *flags)
    return Page.of(out)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
