"""What the extractor makes of control flow, which everything above it trusts."""

from functools import partial
from textwrap import dedent

import pytest

from smellscan.facts import values as v
from smellscan.facts.extract import extract, extract_function
from smellscan.facts.model import Within
from smellscan.program.store.module import Module


def module_of(source, *, outline=False):
    text = dedent(source).lstrip("\n")
    facts, _ = extract(text.encode(), outline=outline)
    lines = text.split("\n")
    read = partial(extract_function, lines)
    return Module(
        "main", "main.py", facts, lambda: lines, in_project=not outline, read_function=read
    )


def last_read(scope, name):
    return [one for one in scope.values if isinstance(one, v.Local) and one.name == name][-1]


def reaching(source):
    """What each binding that reaches the last read of `x` assigns."""
    scope = module_of("def f(flag, items):\n" + source).scope.children[0]
    bindings = [scope.values[one] for one in scope.reaching(last_read(scope, "x").value)]
    return {scope.source(one.value) if isinstance(one, v.Bound) else one.kind for one in bindings}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (" x = 1\n x = 2\n x", {"2"}),
        (" x = 1\n if flag:\n  x = 2\n x", {"1", "2"}),
        (" x = 1\n if flag:\n  x = 2\n  return\n x", {"1"}),
        (" if flag:\n  x = 2\n x", {"2", "unbound"}),
        (" x = 1\n for _ in items:\n  x\n  x = 2", {"1", "2"}),
        (" x = 1\n while True:\n  x = 2\n  break\n x", {"2"}),
        (" x = 1\n try:\n  x = 2\n  x = 3\n except OSError:\n  x", {"1", "2", "3"}),
        (" try:\n  x = 2\n except OSError:\n  raise\n x", {"2"}),
        (" x = 1\n with suppress(OSError):\n  x = 2\n x", {"1", "2"}),
        (" x = 1\n [x for x in items]\n x", {"1"}),
        (" x = 1\n flag and (x := 2)\n x", {"1", "2"}),
        (" match flag:\n  case 1:\n   x = 1\n  case _:\n   x = 2\n x", {"1", "2"}),
        (" x, y = 1, 2\n x", {"1"}),
        (" x\n x = 1", {"unbound"}),
    ],
)
def test_reads_get_the_bindings_that_reach_them(source, expected):
    assert reaching(source) == expected


def test_a_guard_that_leaves_marks_the_value_and_what_follows():
    scope = module_of("""
        def f(x):
            if x not in ALLOWED:
                raise ValueError
            use(x)
    """).scope.children[0]
    read = last_read(scope, "x")
    tested = scope.values[read.value]
    assert (scope.source(tested.test), tested.holds) == ("x not in ALLOWED", False)
    assert [one.kind for one in scope.contexts(read)] == [Within.PASSED]


def test_a_guard_that_only_logs_leaves_the_value_as_it_was():
    scope = module_of("""
        def f(x):
            if x not in ALLOWED:
                log(x)
            use(x)
    """).scope.children[0]
    tested = scope.values[last_read(scope, "x").value]
    assert isinstance(scope.values[tested.value], v.Param)
    assert scope.last_name(tested.exit) == "log"  # the test holds only if that never returns


def test_columns_count_code_points():
    scope = module_of('print("żółć", value.name)').scope
    assert scope.source(scope.body.reads[0]) == "value.name"


def test_an_outline_shares_equal_annotations_only_under_the_same_tests():
    source = """
        def f(a: list[int] = 1, b: list[str] = 1, é: list[int] = 2): ...
        def g(a: list[int] = 1, b: list[int] = 2): ...
        def h(a: list[int] = 1): ...
        if OLD:
            def i(a: list[int] = 1): ...
    """
    top = module_of(source, outline=True).scope
    f, g, h, i = (child.header.parameters for child in top.children)
    assert g[0].annotation == g[1].annotation == h[0].annotation != i[0].annotation
    assert g[0].default == h[0].default != g[1].default
    assert f[0].annotation != f[1].annotation
    assert [top.source(one.annotation) for one in (*g, *h, *i)] == ["list[int]"] * 4


def test_an_outline_gives_the_same_function_when_asked_for_it():
    source = """
        class Store:
            def open(self, path):
                self.file = open(path)
                return self.file
    """
    whole, outline = module_of(source), module_of(source, outline=True)
    (method,) = outline.scopes_with("store:file")
    assert not outline.facts.bodies[method.number]
    assert method.body == whole.scope.children[0].children[0].body
