"""Repairs applied to text: parentheses, imports, overlaps and refusals."""

import ast
import itertools

import pytest

from smellscan.core.finding import Finding, Level
from smellscan.core.location import Location
from smellscan.core.repair import AddImport, Repair, Replace, Wrap
from smellscan.fixes.planning import Planner
from smellscan.fixes.text import CannotFix, Text


def place(source, part):
    """Where `part` last occurs."""
    text = Text(source)
    start = source.rindex(part)
    return Location("shop/web/a.py", *text.position(start), *text.position(start + len(part)))


def fixed(source, *edits):
    text = Text(source)
    return text.spliced(Planner(text).splices(Repair("mend", edits)))


def finding(*edits):
    repair = Repair("mend", edits)
    return Finding(
        rule="r", level=Level.ERROR, message="m", location=edits[0].location, repair=repair
    )


def in_coroutine(statement):
    return f"async def f():\n    {statement}\n"


@pytest.mark.parametrize(
    ("statement", "part", "before", "after", "expected"),
    [
        ("x().y", "x()", "await ", "", "(await x()).y"),
        ("x()[0]", "x()", "await ", "", "(await x())[0]"),
        ("y = x()  # why", "x()", "await ", "", "y = await x()  # why"),
        ("y = (x()).z", "x()", "await ", "", "y = (await x()).z"),
        ("y = x() + 1", "x()", "await ", "", "y = await x() + 1"),
        ("g(a + b)", "a + b", "", " / 1000", "g((a + b) / 1000)"),
        ("g((a + b))", "(a + b)", "", " / 1000", "g((a + b) / 1000)"),
        ("g(k=a * b)", "a * b", "", " / 1000", "g(k=a * b / 1000)"),
        ("y = c / t", "t", "", " * 60", "y = c / (t * 60)"),
        ("y = c > t", "t", "", " * 60", "y = c > t * 60"),
        ("g(a or b)", "a or b", "int(", ")", "g(int(a or b))"),
        ("y = 1, 2", "1, 2", "list(", ")", "y = list((1, 2))"),
        ("y = (1, 2)", "(1, 2)", "list(", ")", "y = list((1, 2))"),
        ("return[t]", "[t]", "await ", "", "return await [t]"),
        ("y = f'{x().z}'", "x()", "await ", "", "y = f'{(await x()).z}'"),
        ("y = 'é😀', x()", "x()", "await ", "", "y = 'é😀', await x()"),
        ("y = x(\n 1,\n ).z", "x(\n 1,\n )", "await ", "", "y = (await x(\n 1,\n )).z"),
        ("y = 2 * \\\n  t", "t", "", " + 1", "y = 2 * \\\n  (t + 1)"),
    ],
)
def test_wrap_adds_only_the_parentheses_needed(statement, part, before, after, expected):
    source = in_coroutine(statement)
    assert fixed(source, Wrap(place(source, part), before, after)) == in_coroutine(expected)


CONTEXTS = [
    *("y = {}", "g({}, 1)", "g(*{})", "[*{}]", "({}).a", "({})()", "p[{}]", "{{1: ({})}}"),
    *("p - {}", "{} - p", "p / {}", "{} ** p", "p ** {}", "-{}", "not {}", "p < {}", "{} and p"),
    *("{}.a", "{}[0]", "await {}", "{} if p else q", "p if {} else q", "[p for p in {}]"),
    *("def g(p={}): pass", "y = lambda p={}: 1", "y = [({}) for p in q if p]", "p[{}:]"),
    *("assert {}, p", "p = [(({}))]", "p | {}", "g(k=({}))", "(p, ({}))", "with {}: pass"),
]
INNER = ["x", "x()", "a + b", "a * b", "-a", "a ** b", "a or b", "a if b else c", "a < b", "(a, b)"]
TEMPLATES = [("await ", ""), ("", " / 1000"), ("1000 * ", ""), ("h(", ")"), ("", ".real")]


@pytest.mark.parametrize("context", CONTEXTS)
def test_wrap_keeps_the_grouping_that_python_itself_would_give(context):
    checked = 0
    for inner, (before, after) in itertools.product(INNER, TEMPLATES):
        source = in_coroutine(context.format(inner))
        try:
            tree = ast.dump(ast.parse(source))
        except SyntaxError:
            continue
        if tree != ast.dump(ast.parse(in_coroutine(context.format(f"({inner})")))):
            continue  # `inner` is not one expression there
        start = len("    ") + context.format("§").index("§") + 1
        edit = Wrap(Location("a.py", 2, start, 2, start + len(inner)), before, after)
        expected = in_coroutine(context.format(f"({before}({inner}){after})"))
        assert ast.dump(ast.parse(fixed(source, edit))) == ast.dump(ast.parse(expected)), source
        checked += 1
    assert checked


@pytest.mark.parametrize(
    ("source", "edit", "expected"),
    [
        ("use\n", AddImport("math"), "import math\n\nnew\n"),
        ('"""Doc."""\n\nuse\n', AddImport("math"), '"""Doc."""\n\nimport math\n\nnew\n'),
        ("#!/bin/python\nuse\n", AddImport("math"), "#!/bin/python\nimport math\n\nnew\n"),
        (
            "# Licence\n\n# Why\n@cached\ndef f(): use\n",
            AddImport("math"),
            "# Licence\n\nimport math\n\n\n# Why\n@cached\ndef f(): new\n",
        ),
        (
            "from __future__ import annotations\nuse\n",
            AddImport("abc"),
            "from __future__ import annotations\nimport abc\nnew\n",
        ),
        (
            "import json  # why\nimport sys\n\nimport yaml\nuse\n",
            AddImport("math"),
            "import json  # why\nimport math\nimport sys\n\nimport yaml\nnew\n",
        ),
        (
            "import sys\nsys.path.append('x')\nimport zoo\nuse\nimport late\n",
            AddImport("money", "cents"),
            "import sys\nsys.path.append('x')\nimport zoo\nfrom money import cents\nnew\n"
            "import late\n",
        ),
        ("from m import a  # why\nuse\n", AddImport("m", "b"), "from m import a, b  # why\nnew\n"),
        (
            "from m import (\n    c,\n)\nuse\n",
            AddImport("m", "b"),
            "from m import (\n    b,\n    c,\n)\nnew\n",
        ),
        ("from ..m import a\nuse\n", AddImport("shop.m", "b"), "from ..m import a, b\nnew\n"),
        ("from ..m import b\nuse\n", AddImport("shop.m", "b"), "from ..m import b\nnew\n"),
        (
            "from .m import a\nuse\n",
            AddImport("m", "b"),
            "from .m import a\nfrom m import b\nnew\n",
        ),
        ("import abc\nuse\n", AddImport("yaml"), "import abc\n\nimport yaml\nnew\n"),
        ("import math\nuse\n", AddImport("math"), "import math\nnew\n"),
        ("def f():\n import math\n use\n", AddImport("math"), "def f():\n import math\n new\n"),
        ("import os\nuse\n", AddImport("os.path"), "import os\nimport os.path\nnew\n"),
        ("import re as r\nuse\n", AddImport("re"), "import re as r\nimport re\nnew\n"),
        (
            "import abc\nif CHECKING:\n    import math\nuse\n",
            AddImport("math"),
            "import abc\nimport math\nif CHECKING:\n    import math\nnew\n",
        ),
        (
            "import abc\ndef g(math): pass\nuse\n",
            AddImport("math"),
            "import abc\nimport math\ndef g(math): pass\nnew\n",
        ),
        ("import abc\r\nuse\r\n", AddImport("math"), "import abc\r\nimport math\r\nnew\r\n"),
    ],
)
def test_import_is_added_where_it_belongs(source, edit, expected):
    assert fixed(source, Replace(place(source, "use"), "new"), edit) == expected


@pytest.mark.parametrize(
    "source", ["def f(time):\n    use\n", "from datetime import time\nuse\n", "time = 1\nuse\n"]
)
def test_import_is_refused_where_its_name_is_taken(source):
    with pytest.raises(CannotFix, match="`time` already means something else"):
        fixed(source, Replace(place(source, "use"), "time.sleep(1)"), AddImport("time"))


def test_later_lines_get_the_indentation_and_line_end_but_strings_keep_their_content():
    source = "if x:\r\n\told\r\n"
    edit = Replace(place(source, "old"), "a = '''1\n2'''  # it's\n\nb = 2")
    assert fixed(source, edit) == "if x:\r\n\ta = '''1\r\n2'''  # it's\r\n\r\n\tb = 2\r\n"


def test_form_feeds_and_line_separators_do_not_end_lines():
    source = "\f\ns = '\u2028'\nasync def f():\n    x().y\n"
    edit = Wrap(Location("a.py", 4, 5, 4, 8), "await ")
    assert fixed(source, edit) == source.replace("x().y", "(await x()).y")


def test_syntax_newer_than_the_running_python_is_fixed_and_still_validated():
    source = "type X[T = int] = list[T]\ny = t'{a}', b + c\n"
    edit = Wrap(place(source, "b + c"), "", " * 2")
    assert fixed(source, edit) == source.replace("b + c", "(b + c) * 2")
    with pytest.raises(CannotFix):
        fixed(source, Replace(place(source, "b + c"), "b +"))


@pytest.mark.parametrize(
    ("source", "edit", "reason"),
    [
        ("def f(): x()\n", Wrap(Location("a.py", 1, 10, 1, 13), "await "), "not be valid"),
        ("f(a=1, b=2)\n", Replace(Location("a.py", 1, 8, 1, 9), "a"), "not be valid"),
        ("x = 1\n", Replace(Location("a.py", 9, 1, 9, 2), "y"), "no column 1 on line 9"),
        ("x = 1\n", Replace(Location("a.py", 1, 1, 1, 2), "x"), "change nothing"),
        ("y = a + b\n", Wrap(Location("a.py", 1, 5, 1, 8), "-"), "no expression"),
    ],
)
def test_repair_that_does_not_fit_is_refused(source, edit, reason):
    with pytest.raises(CannotFix, match=reason):
        fixed(source, edit)


@pytest.mark.parametrize("deep", ["(" * 5000 + "1" + ")" * 5000, "1" + " + 1" * 50000], ids=len)
def test_deep_nesting_is_refused_and_does_not_crash(deep):
    with pytest.raises(CannotFix, match="too deeply"):
        fixed(f"y = x\nz = {deep}\n", Wrap(Location("a.py", 1, 5, 1, 6), "-"))


def test_overlapping_repairs_wait_and_a_broken_one_spoils_no_other():
    source = "a = one(two)\nb = three\nc = four\n"
    outer = finding(Replace(place(source, "one(two)"), "uno(two)"), AddImport("math"))
    inner = finding(Replace(place(source, "two"), "dos"))
    broken = finding(Replace(place(source, "three"), "tres("))
    last = finding(Replace(place(source, "four"), "cuatro"), AddImport("math"))
    revision = Planner(Text(source)).revise([outer, inner, broken, last])
    assert revision.source == "import math\n\na = uno(two)\nb = three\nc = cuatro\n"
    assert revision.fixed == [outer, last]
    assert revision.refused == [(broken, "the result would not be valid Python")]
