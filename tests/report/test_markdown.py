"""The Markdown report, read by a CommonMark parser, and findings that share a cause."""

import json
import random
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from msgspec.structs import replace
from support import LIBRARIES, run_smellscan, write_project

from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.location import Location
from smellscan.core.result import ScanResult
from smellscan.report import markdown
from smellscan.report.display import Display
from smellscan.report.formats import render

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
OWN_BLOCKS = {"heading", "paragraph", "bullet_list", "list_item", "inline", "fence"}
ACTIVE = [
    *(
        "`",
        "``",
        "```",
        "~~~",
        "~~x~~",
        "\n",
        "\r",
        "\\",
        " ",
        "    ",
        "\u00a0",
        "(",
        ")",
        "'",
        "1.",
    ),
    *("<img src=x>", "<!--", "</details>", "[a](//b.example)", "![a](b)", "[^1]", "[ ]", "&#64;a"),
    *("@team", "#12", "GH-12", "a/b#1", "www.b.example", "https://b.example", "a@b.example"),
    *(
        ":tada:",
        "$x$",
        "*a*",
        "_a_",
        "| a |",
        "# a",
        "> a",
        "- a",
        "---",
        "/close",
        "abc1234",
        "word",
    ),
]
FINDING = Finding(
    rule="unknown-member",
    level=Level.ERROR,
    message="`list` has no `push`",
    location=Location("shop/cart.py", 1, 6, 1, 10),
    help="did you mean `append`?",
    reproduce="[].push",
)


def report(*findings, source="cart.push(item)", name="markdown", **fields):
    result = ScanResult(
        root=Path(),
        findings=findings,
        rules=(),
        line_counts={"shop/cart.py": 1},
        source_lines=lambda path: [source],
        **{"environment": "Python 3.12 in .venv"} | fields,
    )
    return render(name, result, Display())


def test_a_finding_has_its_place_code_and_help():
    assert report(FINDING).splitlines() == [
        "### smellscan",
        "",
        "1 error in 1 file (1 line). Environment: Python `3.12` in `.venv`",
        "",
        "#### Errors",
        "",
        "- **`unknown-member`** at `shop/cart.py:1:6`: `list` has no `push`",
        "  ```python",
        "  cart.push(item)",
        "  ```",
        "  - help: did you mean `append`?",
        '  - reproduce: `python -c "[].push"`',
    ]


def test_scanned_text_is_plain_words_or_code():
    chance = random.Random(16)

    def text():
        return "x" * chance.randrange(2) + "".join(chance.choices(ACTIVE, k=chance.randint(1, 6)))

    for _ in range(400):
        place = Location(text() + ".py", 1, 1, 1, 2)
        steps = (Evidence(text(), place), Evidence(text()))
        found = replace(
            FINDING,
            message=text(),
            location=place,
            evidence=steps,
            trace=steps,
            help=text(),
            reproduce=text(),
        )
        page = report(found, source="a" + text(), notices=(text(),), environment=text())
        blocks = PARSER.parse(page)
        kinds = [re.sub("_(open|close)", "", block.type) for block in blocks]
        assert set(kinds) <= OWN_BLOCKS, page
        assert (kinds.count("heading"), kinds.count("fence"), kinds.count("list_item")) == (
            4,
            1,
            16,
        ), page
        spans = [span for block in blocks for span in block.children or ()]
        marked = [span.type for span in spans if span.type not in ("text", "code_inline")]
        assert marked == ["strong_open", "strong_close"], page
        for words in (span.content for span in spans if span.type == "text"):
            # A code host reads these even in escaped text.
            assert not re.search(r"[@#$<>\[/`~]|\w[.:]\w|[A-Za-z]-?\d", words), page


def test_it_fits_a_comment_and_says_what_it_leaves_out():
    steps = (Evidence("é " * 300),) * 13
    notes = [replace(FINDING, rule="long", level=Level.NOTE, message=f"{n}") for n in range(900)]
    errors = [replace(FINDING, message=f"{n}", evidence=steps) for n in range(20)]
    page = report(*notes, *errors, notices=("日" * 600,) * 50, failures=("a rule crashed",))
    assert len(page.encode()) <= markdown.MAX_BYTES
    left = 20 - page.count("**`unknown-member`**")
    assert 0 < left < 20
    assert f"{left} errors, 900 notes** ({left} `unknown-member`, 900 `long`)" in page
    assert "The scan is incomplete: a rule crashed" in page and "39 more notices, not shown" in page


USES = "from shop import Cart\n" + "".join(
    f"\ndef use{number}():\n    cart = Cart()\n    return cart.totl\n" for number in range(21)
)


def test_uses_of_one_renamed_member_are_one_for_a_reader_and_many_for_a_program(tmp_path):
    cart = "class Cart:\n    total = 0\n"
    files = {"shop.py": cart, "a.py": USES, "b.py": USES, "own.py": cart + "Cart().totl\n"}
    write_project(tmp_path, files)

    def scan(name):
        options = ["--select", "unknown-member", "--python", LIBRARIES, "--format", name]
        return run_smellscan(*options, cwd=tmp_path).stdout

    text = scan("text")
    assert text.count("error[unknown-member]") == 2  # the other `Cart` is another cause
    assert "the same at 41 more places:\n    a.py:9:17, 13:17," in text and "43 errors" in text
    assert "\n    b.py:5:17, 9:17," in text and text.count(":17") == 42
    assert scan("markdown").count("**`unknown-member`**") == 2
    assert len(json.loads(scan("json"))["findings"]) == len(scan("concise").splitlines()) == 43


@pytest.mark.parametrize(
    ("changes", "shown"),
    [
        ({}, 1),
        ({"level": Level.NOTE}, 1),
        ({"message": "this test cannot fail"}, 3),
        ({"trace": (Evidence("typed by the user"),)}, 3),
    ],
)
def test_equal_words_are_one_cause_only_about_a_named_thing(changes, shown):
    places = [Location("a.py", line, 1, line, 2) for line in (1, 2, 3)]
    text = report(*(replace(FINDING, location=at, **changes) for at in places), name="text")
    assert text.count("[unknown-member]") == shown
    assert all(f"{line}:1" in text for line in (1, 2, 3))
