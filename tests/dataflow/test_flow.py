"""Changes, origins and records, asked about the argument of `ask(...)` in a small project."""

import inspect
import runpy

import pytest
from support import build_program

from smellscan.dataflow.records import closed, record_of, spread_keywords
from smellscan.dataflow.trace.fields import declared_fields
from smellscan.dataflow.trace.moves import Flows
from smellscan.dataflow.trace.origins import origins
from smellscan.dataflow.trace.search import Tracer
from smellscan.dataflow.uses import operations
from smellscan.dataflow.writes.changes import changes
from smellscan.dataflow.writes.parts import item
from smellscan.program.names.resolution import library_symbols


def asked(folder, source, **others):
    files = {"a.py": source} | {f"{name}.py": text for name, text in others.items()}
    program = build_program(folder, files)
    (scope,) = program.project.module("a.py").scopes_with("call:ask")
    (call,) = (call for call_id, call in scope.calls() if scope.last_name(call_id) == "ask")
    return program, scope, call


def changes_of(folder, source, **others):
    program, scope, call = asked(folder, source, **others)
    found = changes(program, ((scope, scope.origin(call.args[0])),))
    ask = scope.values.index(call)
    writes = [write.scope.source(write.at) for write in found.writes]
    escapes = [way.exit.name for way in found.escapes if (way.scope, way.at) != (scope, ask)]
    return writes + escapes


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("ys = xs; ys += [1]", ["ys += [1]"]),
        ("ys = xs if flag else []; ys.append(1)", ["ys.append(1)"]),
        ("ys = xs + [1]; ys.append(1)", []),
        ("xs = []; xs.append(1)", []),
        ("xs[0].append(1)", ["xs[0].append(1)"]),
        ("same(xs).clear()", ["same(xs).clear()", "RETURNED"]),
        ("info(xs)", ["items.sort()"]),
        ("logging.info('%s', xs); len(xs); [].extend(xs); random.choices(xs)", []),
        ("heapq.heappush(xs, 1)", ["PASSED"]),
        ("flag(xs)", ["PASSED"]),
        ("add = xs.append", ["HELD"]),
        ("flag.items = xs", ["HELD"]),
        ("table = {'a': xs}", ["HELD"]),
        ("later = lambda: xs.pop()", ["xs.pop()"]),
        ("later = lambda xs: xs.pop()", []),
    ],
)
def test_changes_to_a_local(tmp_path, body, expected):
    head = "import heapq, logging, random\ndef same(x): return x\ndef info(items): items.sort()\n"
    source = f"{head}def f(flag):\n    xs = [[]]\n    ask(xs)\n    {body}\n"
    assert changes_of(tmp_path, source) == expected


def test_changes_to_a_module_constant_go_by_resolved_names(tmp_path):
    user = "import a\nfrom a import TABLE as T\ndef f(): T['b'] = 1\ndef g(): del a.TABLE['a']"
    namesake = "TABLE = {}\ndef f(): TABLE['c'] = 1"
    found = changes_of(tmp_path, "TABLE = {'a': 1}\nask(TABLE)", b=user, c=namesake)
    assert sorted(found) == ["T['b']", "a.TABLE['a']"]


def test_changes_to_a_constant_of_a_library(tmp_path):
    program = build_program(tmp_path)
    (binding,) = library_symbols(program, "httpx._decoders.SUPPORTED_DECODERS")
    found = changes(program, ((binding.scope, binding.id),))
    assert {write.method for write in found.writes} == {"pop"}


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("x = 1 if p else 'a'", ["1", "'a'"]),
        ("x = same(1); same(2)", ["1"]),
        ("x = {'a': 1, 'b': 2}['b']", ["2"]),
        ("_, x = pair()", ["LIMIT_VALUE"]),
        ("xs = []; ys = xs; ys.append(3); x = xs[0]", ["3"]),
        ("xs = []; xs.append(3); x = xs", ["[]"]),
        ("x = Box(4).size", ["4"]),
        ("x = p or len(p)", ["len(p)", "p"]),
    ],
)
def test_origins(tmp_path, body, expected):
    head = (
        "LIMIT = LIMIT_VALUE\ndef same(x): return x\ndef pair(): return 0, LIMIT\n"
        "class Box:\n    def __init__(self, size): self.size = size\n"
    )
    program, scope, call = asked(tmp_path, f"{head}def f(p):\n    {body}\n    ask(x)\n")
    found = origins(Flows(program), scope, call.args[0])
    assert [source.scope.source(source.id) for source in found.sources] == expected
    assert found.is_complete


def test_origins_in_callers_come_with_their_steps(tmp_path):
    program, scope, call = asked(tmp_path, "def f(p): ask(p)\nrow = {'k': 5}\nf(row)")
    found = origins(Flows(program), scope, call.args[0], (item("k"),), into_callers=True)
    parameter, given = found.sources
    assert (parameter.id, parameter.path) == (0, (item("k"),))
    assert given.scope.source(given.id) == "5"
    assert [(step.event.name, step.name) for step in given.steps] == [
        ("ASSIGNED", "row"),
        ("PASSED", "f"),
    ]


def test_origins_say_when_they_were_cut_off(tmp_path, monkeypatch):
    monkeypatch.setattr(Tracer, "max_steps", 2)
    program, scope, call = asked(tmp_path, "a = 1\nb = a\nask(b)")
    assert not origins(Flows(program), scope, call.args[0]).is_complete


@pytest.mark.parametrize(
    ("body", "keys", "required"),
    [
        ("d = {'a': 1}", "a", "a"),
        ("d = dict({'a': 1}, b=2); d.pop('a')", "ab", "b"),
        ("d = {'a': 1, 'b': 2} if p else {'a': 1}", "ab", "a"),
        ("d = {'a': 1}; d.update({'b': 2}); d.setdefault('c', 3)", "abc", "a"),
        ("d = {'a': 1}; d[p] = 2", None, None),
        ("d = {'a': 1}; p(d)", None, None),
        ("d = {'a': 1, **p}", None, None),
        ("d = p or {'a': 1}", None, None),
    ],
)
def test_keywords_spread_from_a_local_dict(tmp_path, body, keys, required):
    found = spread_keywords(*asked(tmp_path, f"def f(p):\n    {body}\n    ask(**d)"))
    assert (found and (set(found.values), found.required)) == (keys and (set(keys), set(required)))


def test_a_tuple_is_a_record_of_its_positions(tmp_path):
    source = "def pair(): return 'a', 2\ndef ask(given): pass\ndef f(): ask(pair())"
    program, scope, call = asked(tmp_path, source)
    assert closed(program, record_of(program, scope, call.args[0])).required == {0, 1}


@pytest.mark.parametrize(
    "classes",
    [
        "@dataclass\nclass R:\n a: ClassVar[int] = 1\n b: 'ClassVar[int]'\n c: ClassVar\n d: int",
        "@dataclass\nclass R:\n a: int = field(init=False)\n b: int = field(init=True)",
        "@dataclass\nclass R:\n a: int = field(kw_only=True)\n b: InitVar[int]",
        "@dataclass\nclass R:\n _: KW_ONLY\n a: int\n b: int = field(kw_only=False)",
        "@dataclass(kw_only=True)\nclass B:\n a: int\n@dataclass\nclass R(B):\n b: int",
        "@dataclass\nclass B:\n a: int\n b: int\n@dataclass\nclass R(B):\n c: int\n a: str",
        "@dataclass\nclass B:\n a: int\n b: int\n@dataclass\nclass R(B):\n a: ClassVar[int]",
        "class B:\n a: int\n@dataclass\nclass R(B):\n b: int",
        "class R(NamedTuple):\n a: int\n b: int",
    ],
)
def test_declared_fields_are_the_real_constructors_parameters(tmp_path, classes):
    source = f"from dataclasses import *\nfrom typing import ClassVar, NamedTuple\n{classes}\n"
    (tmp_path / "real.py").write_text(source)
    real = runpy.run_path(str(tmp_path / "real.py"))["R"]
    program = build_program(tmp_path / "project", {"a.py": source})
    cls = program.project.module("a.py").scope.children[-1]
    assert declared_fields(program, cls) == list(inspect.signature(real).parameters)


@pytest.mark.parametrize(
    ("decorator", "is_followed"), [("property", True), ("lazy", True), ("no_property", False)]
)
def test_a_getter_is_known_by_what_its_decorator_does(tmp_path, decorator, is_followed):
    source = f"""
def lazy(function): return property(function)
def no_property(function): return function
class Box:
    @{decorator}
    def size(self): return 5
def f(box: Box): ask(box.size)
"""
    program, scope, call = asked(tmp_path, source)
    found = origins(Flows(program), scope, call.args[0]).sources
    assert ("5" in [source.scope.source(source.id) for source in found]) is is_followed


def test_a_search_ends_at_the_first_source_that_is_not_wanted(tmp_path):
    program, scope, call = asked(tmp_path, "def f(a, b):\n    ask(1 if a else 2 if b else 3)")
    found = origins(Flows(program), scope, call.args[0], needs=lambda at: scope.literal(at.id) != 2)
    assert [scope.literal(source.id) for source in found.sources] == [1, 2]
    assert not found.is_complete


def test_operations_are_listed_in_the_order_that_they_run(tmp_path):
    source = "def f(a, b):\n    for x in a[0]:\n        ask(x + 1, x == b, x in b, *a, **b)"
    program, scope, _ = asked(tmp_path, source)
    listed = [f"{each.kind} {scope.source(each.operand)}" for each in operations(program, scope)]
    assert listed == ["item a", "loop a[0]", "+ x", "+ 1", "in b", "spread a", "mapping b"]
