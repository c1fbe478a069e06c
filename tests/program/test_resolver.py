"""The types and call edges that the resolver finds. A silent rule would hide a failure here."""

import pytest
from support import build_program

from smellscan.program.calls.callgraph import callers, dotted_names
from smellscan.program.calls.graphs import call_graph, import_graph
from smellscan.program.store.masks import EVERYTHING, file_mask
from smellscan.program.store.tracking import Tracker
from smellscan.program.types.inference import observed_type_of, type_of
from smellscan.program.types.model import Instance, NoneValue, Why

PRELUDE = """
import asyncio, collections, contextlib, datetime, enum, functools, pathlib, sqlite3, typing
T = typing.TypeVar("T")
class Item:
    def copy(self):
        return self
class Box(typing.Generic[T]):
    def __init__(self, content: T):
        self.content = content
    def get(self) -> T: ...
class Shelf:
    def __init__(self, label):
        self.label = label
        self.items: list["Item"] = []
    @property
    def path(self):
        return pathlib.Path("shelf")
    @classmethod
    def make(cls) -> typing.Self:
        return cls("made")
    @contextlib.contextmanager
    def opened(self):
        yield Item()
class Colour(enum.Enum):
    RED = 1
def same(value):
    return value
def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)
    return wrapper
@logged
def load() -> Item: ...
async def fetch() -> dict[str, Item]: ...
async def main(unknown, maybe: "Item | None"):
"""


def last_expression(program):
    scope = program.project.module("main.py").scopes[-1]
    statement = [one for one in scope.body.statements if one.kind == "expr"][-1]
    return scope, statement.operands[0]


def names(type_):
    return {
        atom.cls.name if isinstance(atom, Instance) else "None" if atom == NoneValue() else "?"
        for atom in type_
    }


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("Item().copy()", "Item"),
        ("Box(Item()).get()", "Item"),
        ("Box(Item()).content", "Item"),
        ("Shelf.make().items[0]", "Item"),
        ("Shelf('a').label", "str"),
        ("Shelf('a').path / 'file'", "Path"),
        ("with Shelf('a').opened() as item: item", "Item"),
        ("Colour.RED", "Colour"),
        ("same(Item())", "Item"),
        ("load()", "Item"),
        ("(await fetch())['a']", "Item"),
        ("for _, item in (await fetch()).items(): item", "Item"),
        ("for _, item in enumerate(sorted([Item()])): item", "Item"),
        ("found = []; found.append(Item()); found[0]", "Item"),
        ("open('a', 'rb')", "BufferedReader"),
        ("open('a')", "TextIOWrapper"),
        ("sqlite3.connect('a').cursor()", "Cursor"),
        ("datetime.date.today() - datetime.date.today()", "timedelta"),
        ("collections.defaultdict(list)['a']", "list"),
        ("maybe", "Item None"),
        ("if maybe: maybe", "Item"),
        ("if isinstance(unknown, (Item, Shelf)): unknown", "Item Shelf"),
        ("if is_ready(maybe): maybe", "Item None ?"),
        ("text = ''\n    for _ in unknown: text += 'a'\n    text", "str"),
        ("value = Item()\n    for _ in unknown: value = unknown()\n    value", "Item ?"),
        ("unknown.anything()", "?"),
        ("[1] * unknown", "?"),
    ],
)
def test_type_of(tmp_path, body, expected):
    program = build_program(tmp_path, {"main.py": f"{PRELUDE}    {body}\n"})
    assert names(type_of(program, *last_expression(program))) == set(expected.split())


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("import os.path as p\np.join('a')", "os.path.join"),
        ("import sqlite3\nsqlite3.connect('a').execute('b')", "sqlite3.Connection.execute"),
        ("import absent\nabsent.client.Client().send()", "absent.Client.send"),
        ("from absent import Base\nclass Own(Base): pass\ndef f(): Own().go()", "absent.Base.go"),
    ],
)
def test_calls_are_named_whether_or_not_their_package_is_installed(tmp_path, source, expected):
    program = build_program(tmp_path, {"main.py": source})
    assert expected in dotted_names(program, *last_expression(program))


SHOP = {
    "pyproject.toml": "",
    "src/shop/__init__.py": "from .store import Store as Depot",
    "src/shop/store.py": """
        class Store:
            def __init__(self): ...
            def save(self): ...
        class Cloud(Store):
            def save(self): ...
        def tidy(): ...
        clean = tidy
    """,
    "src/shop/service.py": """
        from shop import Depot
        from . import store
        class Service:
            def __init__(self, depot: Depot):
                self.depot = depot
            def run(self):
                self.depot.save()
                store.clean()
        def start():
            Service(Depot()).run()
    """,
    "scripts/run.py": "import helper\nfrom shop.service import start\nstart()",
    "scripts/helper.py": "",
}


def test_the_call_graph_follows_methods_constructors_attributes_and_aliases(tmp_path):
    assert set(call_graph(build_program(tmp_path, SHOP)).edges) == {
        ("scripts.run", "shop.service.start"),
        ("shop.service.start", "shop.service.Service.__init__"),
        ("shop.service.start", "shop.service.Service.run"),
        ("shop.service.start", "shop.store.Store.__init__"),
        ("shop.service.Service.run", "shop.store.Store.save"),
        ("shop.service.Service.run", "shop.store.Cloud.save"),
        ("shop.service.Service.run", "shop.store.tidy"),
    }


def test_callers_are_found_under_every_alias(tmp_path):
    program = build_program(tmp_path, SHOP)
    store = program.project.module("src/shop/store.py")
    for name, caller in [("tidy", "run"), ("__init__", "start")]:
        (function,) = store.scopes_with("def:" + name)
        assert [site.scope.name for site in callers(program, function)] == [caller]


def test_the_import_graph_resolves_source_folders_and_sibling_scripts(tmp_path):
    assert set(import_graph(build_program(tmp_path, SHOP)).edges) == {
        ("scripts.run", "scripts.helper"),
        ("scripts.run", "shop.service"),
        ("shop", "shop.store"),
        ("shop.service", "shop"),
        ("shop.service", "shop.store"),
    }


def test_deep_asks_astroid_about_what_is_otherwise_unknown(tmp_path):
    library = tmp_path / "environment/lib/python3.11/site-packages"
    library.mkdir(parents=True)
    (tmp_path / "environment/pyvenv.cfg").write_text("version = 3.11.0\n")
    (library / "makers.py").write_text(
        "class Thing: pass\nKINDS = {'plain': Thing}\ndef make():\n    return KINDS['plain']()\n"
    )
    files = {"main.py": "import makers\nmakers.make()"}
    for deep, expected in [(False, {"?"}), (True, {"Thing"})]:
        program = build_program(tmp_path / "own", files, python=tmp_path / "environment", deep=deep)
        assert names(type_of(program, *last_expression(program))) == expected


def ask(tracker, edges, name):
    """A query whose answer is the names that it reaches."""
    known = tracker.answers.get(name)
    if known:
        tracker.mask |= known[1]
        return known[0]

    def compute():
        tracker.mask |= file_mask(name)
        return name + "".join(ask(tracker, edges, other) for other in edges[name])

    return tracker.work_out(name, "?", compute, ())


def test_answers_on_a_cycle_do_not_depend_on_what_was_asked_first():
    edges = {"a": "bc", "b": "a", "c": "bd", "d": "", "e": "cd"}
    for first in edges:
        tracker = Tracker()
        ask(tracker, edges, first)
        assert [ask(tracker, edges, name) for name in edges] == ["?", "?", "?", "d", "e?d"]


def test_a_change_drops_only_the_answers_that_consulted_it():
    tracker = Tracker()
    ask(tracker, {"a": "bc", "b": "", "c": "d", "d": ""}, "a")
    tracker.forget(file_mask("d"))
    assert set(tracker.answers) == {"b"}
    tracker.forget(EVERYTHING)
    assert not tracker.answers


def test_an_answer_is_dropped_for_memory_only_once():
    tracker, edges = Tracker(), {"a": "b", "b": "", "c": "", "x": "y", "y": "x"}
    for name in "acx":
        ask(tracker, edges, name)
    tracker.thin_out()
    assert set(tracker.answers) == {"x", "y"}
    ask(tracker, edges, "a")
    tracker.thin_out()
    tracker.forget(file_mask("x"))
    tracker.thin_out()
    assert set(tracker.answers) == {"a", "b"}


def test_an_answer_that_took_many_others_is_not_dropped_for_memory():
    tracker, parts = Tracker(), [f"part{number}" for number in range(100)]
    ask(tracker, {"whole": parts} | dict.fromkeys(parts, ""), "whole")
    tracker.thin_out()
    assert set(tracker.answers) == {"whole"}


def test_answers_share_one_copy_of_equal_masks():
    tracker = Tracker()
    for key, paths in enumerate([("a.py", "b.py"), ("b.py", "a.py")]):
        tracker.work_out(key, None, list, (map(tracker.consult, map(file_mask, paths)),))
    assert tracker.answers[0][1] is tracker.answers[1][1]


@pytest.mark.parametrize(
    ("neighbour", "name"),
    [("_version.py", "frames.io.csv"), ("py.typed", "frames.io.csv"), ("main.py", "io.csv")],
)
def test_a_manifest_inside_a_package_need_not_make_it_a_root(tmp_path, neighbour, name):
    inside = ("pyproject.toml", "__init__.py", "io/__init__.py", "io/csv.py", neighbour)
    program = build_program(tmp_path, {f"frames/{path}": "" for path in inside})
    assert program.project.module("frames/io/csv.py").name == name


DESCRIPTORS = """
import typing
class Item: ...
class Special(Item): ...
class lazy:
    def __init__(self, function): self.function = function
    def __get__(self, instance, owner):
        if instance is None:
            return self
        value = instance.__dict__["kept"] = self.function(instance)
        return value
class shared:
    def __init__(self, function): self.function = function
    def __get__(self, instance, owner): return self.function(owner)
class on_class(classmethod): ...
def log_property(function): return function
def remembered(function): return property(function)
def is_special(value) -> typing.TypeGuard[Special]: ...
Bounded = typing.TypeVar("Bounded", bound=Item)
class Maker(typing.Generic[Bounded]):
    def __init__(self: "Maker[Special]", size): ...
    def __call__(self) -> Bounded: ...
class Base:
    def take(self, item: Item): ...
class Holder(Base):
    def __init__(this): ...
    @lazy
    def first(this): return Item()
    @remembered
    def second(this) -> Item: ...
    @log_property
    def third(this): return Item()
    def _read(this): return Item()
    fourth = property(_read)
"""


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("def f(this): this", "Holder"),
        ("def f(this): this.first", "Item"),
        ("def f(this): this.second", "Item"),
        ("def f(this): this.third()", "Item"),
        ("def f(this): this.fourth", "Item"),
        ("def f(text): text", "?"),
        ("@shared\n    def f(this): this()", "Holder"),
        ("@on_class\n    def f(this): this()", "Holder"),
        ("def take(this, item): item", "Item"),
        ("def take(this, other): other", "?"),
        ("def f(this, item: Bounded): item", "Item"),
        ("def f(this): Maker(1)()", "Special"),
        ("def f(this, item: Item):\n        if is_special(item): item", "Special"),
        ("def f(this, x: int | str):\n        if isinstance(x, int) is False: x", "str"),
        ("def f(this):\n        this.a = 1\n        if not hasattr(this, 'a'): this", "Holder"),
    ],
)
def test_members_and_parameters_go_by_what_the_code_does(tmp_path, method, expected):
    program = build_program(tmp_path, {"main.py": f"{DESCRIPTORS}    {method}\n"})
    assert names(type_of(program, *last_expression(program))) == set(expected.split())


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("", "", "Tools"),
        ("Tools.parse('a')", "", "?"),
        ("", "parse = staticmethod(parse)", "?"),
        ("map(Tools.parse, 'a')", "", "?"),
        ("", "TABLE = {1: parse}", "?"),
        ("", "alias = parse", "Tools"),
    ],
)
def test_a_first_parameter_is_the_instance_unless_used_otherwise(tmp_path, before, after, expected):
    source = (
        f"def use():\n    {before or 'pass'}\nclass Tools:\n    def parse(it): it\n    {after}\n"
    )
    program = build_program(tmp_path, {"main.py": source})
    assert names(type_of(program, *last_expression(program))) == {expected}


def test_what_tests_assign_is_not_observed_in_shipped_code(tmp_path):
    files = {
        "main.py": """
            class Store: ...
            def rewire(engine): engine.store = engine.spare
            class Service:
                def __init__(self, store: Store): self.store = store
                def run(self): self.store
        """,
        "tests/test_main.py": "def test_it(service, fake): service.store = fake",
    }
    program = build_program(tmp_path, files)
    observed = observed_type_of(program, *last_expression(program))
    assert Why.REPLACED not in {getattr(atom, "why", None) for atom in observed}
    assert "Store" in names(observed)


@pytest.mark.parametrize("name", ["abort", "carry_on"])
@pytest.mark.parametrize("subject", ["item", "box.item"])
@pytest.mark.parametrize(
    ("body", "expected"), [("raise KeyError", {"Item"}), ("print()", {"Item", "None"})]
)
def test_a_branch_is_left_by_what_its_last_call_does(tmp_path, name, subject, body, expected):
    source = f"""
class Item: ...
class Box:
    item: Item | None
def {name}():
    {body}
def main(item: Item | None, box: Box):
    if {subject} is None:
        {name}()
    {subject}
"""
    program = build_program(tmp_path, {"main.py": source})
    assert names(type_of(program, *last_expression(program))) == expected


@pytest.mark.parametrize("name", ["is_item", "looks_right"])
def test_a_flag_narrows_whatever_its_test_is_called(tmp_path, name):
    source = f"""
import typing
class Item: ...
def {name}(value) -> typing.TypeGuard[Item]: ...
def main(value: Item | int):
    flag = {name}(value)
    if flag:
        value
"""
    program = build_program(tmp_path, {"main.py": source})
    assert names(type_of(program, *last_expression(program))) == {"Item"}


def test_calls_that_end_branches_hide_no_origin(tmp_path):
    source = """
def main(rows, verbose):
    limit = 3
    for row in rows:
        if verbose:
            if limit > row:
                print(row)
    limit
"""
    scope, read = last_expression(build_program(tmp_path, {"main.py": source}))
    assert scope.literal(read) == 3
