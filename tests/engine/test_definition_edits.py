"""An edit redoes the checks of the definitions that it reaches: all of those, and few others."""

import os
import random
import re
import shutil
import sys
from types import ModuleType

import pytest
from definition_edits import Editor
from random_changes import SEEDS
from support import REPOSITORY, make_scanner, read_project, write_project

from smellscan.core.finding import Level
from smellscan.core.lazy import lazy
from smellscan.dataflow.evaluate import constant
from smellscan.engine.run.catalogue import catalogue
from smellscan.engine.run.checking import Checker
from smellscan.facts import values as v
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.watching import ProjectModule, ProjectScope
from smellscan.program.types.inference import observed_type_of, type_of
from smellscan.rules.base import ProgramRule
from smellscan.rules.evidence import describe_type

FIXTURES = REPOSITORY / "fixtures"
APPS = [FIXTURES / "demo", *sorted((FIXTURES / "apps").glob("*/"))]
CASES = [
    case
    for family in ("api", "reliability", "security", "structure", "tests", "units", "wiring")
    for case in sorted(FIXTURES.glob(f"{family}/*/*"))
    if case.is_dir() or case.suffix == ".py"
]


class Knowing(ProgramRule):
    """Reports all that is known of each scope's values, so that any stale answer shows."""

    __module__ = "smellscan.rules.knowing"  # a plug-in's rule would go by whole files
    name, family, level = "knowing", "sample", Level.NOTE

    def check_scope(self, scope, program):
        known = [
            (
                *(describe_type(ask(program, scope, at)) for ask in (type_of, observed_type_of)),
                isinstance(value := constant(program, scope, at), str | int) and value,
            )
            for at in (*scope.body.calls, *scope.body.reads)
        ]
        if known:
            yield self.finding(ascii(known), scope.name_location)


@pytest.fixture
def knowing(monkeypatch):
    home = ModuleType(Knowing.__module__)
    home.Knowing = Knowing
    monkeypatch.setitem(sys.modules, home.__name__, home)
    rules = catalogue().rules | {Knowing.name: Knowing}
    monkeypatch.setattr(catalogue(), "rules", dict(sorted(rules.items())))


def outcome(scanner):
    result = scanner.scan()
    assert not result.failures, "\n".join(result.failures)
    return result.findings, sorted(map(repr, result.exemptions)), result.notices


def follow_edits(project, seed, rounds, edits_per_round, **options):
    """A new Scanner for each edit, and one that stays alive, must agree with a fresh scan."""
    options |= {"preview": True, "min_level": "note"}
    twin = project.with_name("twin") / project.name  # each folder has a saved state of its own
    editor, alive, history = Editor(project, seed), make_scanner(twin, **options), []
    outcome(make_scanner(project, **options))
    for number in range(rounds):
        for _ in range(edits_per_round):
            history.append(editor.step())
            cached = outcome(make_scanner(project, **options))
        fresh = shutil.copytree(project, project.with_name(f"fresh-{number}") / project.name)
        expected = outcome(make_scanner(fresh, **options))
        assert cached == expected, history
        shutil.copytree(project, twin, dirs_exist_ok=True)
        assert outcome(alive) == expected, history


@pytest.mark.usefixtures("knowing")
@pytest.mark.parametrize("seed", range(len(SEEDS) * 4))
def test_a_cached_scan_equals_a_fresh_one(tmp_path, seed):
    case = random.Random(seed).choice(CASES if seed % 4 else APPS)
    follow_edits(write_project(tmp_path / "project", read_project(case)), seed, 5, 2)


SHOP = {
    "prices.py": """
        RATE = 2

        def net(amount: int) -> int:
            return amount * RATE

        def guessed(amount):
            return {"total": amount}

        class Cart:
            def add(self, item: str) -> None:
                print(item)

            def size(self) -> int:
                return 0
        """,
    "orders.py": """
        import prices

        def charge(amount: int) -> int:
            return prices.net(amount)

        def total():
            return prices.guessed(1)["total"]

        def fill(cart: prices.Cart) -> None:
            cart.add("tea")

        def refund():
            return prices.gross(1)
        """,
    "report.py": """
        from prices import Cart

        def count(cart: Cart) -> int:
            return cart.size()
        """,
}


class TestWhatIsRedone:
    @pytest.fixture
    def edit(self, tmp_path, monkeypatch):
        """Replaces text in prices.py. Returns the scopes that a rule checks again, and findings."""
        project, checked, check = write_project(tmp_path, SHOP), [], Checker._check

        def watched(checker, path, rule, method, *args, **options):
            scopes = args[-1] if args and isinstance(args[-1], list) else ()
            checked.extend((rule.name, scope.full_name) for scope in scopes)
            return check(checker, path, rule, method, *args, **options)

        def edit(old, new, rule):
            path = project / "prices.py"
            path.write_text(path.read_text().replace(old, new))
            checked.clear()
            findings = make_scanner(project, [rule]).scan().findings
            return {name for by, name in checked if by == rule}, [str(f.location) for f in findings]

        monkeypatch.setattr(Checker, "_check", watched)
        return lambda old, new, rule: (edit("", "", rule), edit(old, new, rule))[1]

    @pytest.mark.parametrize("place", ["return 0\n", "RATE = 2\n"], ids=["end", "middle"])
    def test_a_new_function(self, edit, place):
        added = place + "\ndef other(amount):\n    return net(amount, 1)\n"
        checked, findings = edit(place, added, "bad-call")
        assert checked == {"prices.other"}
        assert len(findings) == 1

    def test_a_new_function_that_was_missed(self, edit):
        added = "return 0\n\ndef gross(amount):\n    return amount\n"
        checked, findings = edit("return 0\n", added, "unknown-member")
        assert checked == {"prices", "prices.gross", "orders.refund"}
        assert not findings

    def test_a_class_in_a_new_annotation_is_not_handed_on(self, edit, tmp_path):
        write_project(
            tmp_path,
            {
                "till.py": "class Till:\n    pass\n",
                "desk.py": "from till import Till\n\ndef cash(t: Till):\n    return t.size\n",
            },
        )
        edit("RATE = 2\n", "from till import Till\nRATE = 2\n", "unknown-member")
        added = "return 0\n\ndef ring(till: Till):\n    pass\n"
        checked, findings = edit("return 0\n", added, "unknown-member")
        assert "desk.cash" not in checked
        assert "desk.py:4" in findings
        assert "desk.py:4" not in edit("pass", "Till.register(Cart)", "unknown-member")[1]

    def test_a_comment(self, edit):
        assert edit("RATE = 2\n\n", "RATE = 2\n\n# Prices.\n\n", "bad-call") == (set(), [])

    def test_a_body_that_no_caller_reads(self, edit):
        assert edit("return 0", "return 1", "unknown-member")[0] == {"prices.Cart.size"}

    def test_a_body_that_a_caller_reads(self, edit):
        checked, findings = edit('"total": amount', '"sum": amount', "unknown-key")
        assert checked == {"prices.guessed", "orders.total"}
        assert findings == ["orders.py:7"]

    def test_a_signature(self, edit):
        checked, findings = edit("item: str", "item: str, count", "bad-call")
        assert checked == {"prices.Cart.add", "orders.fill"}
        assert findings == ["orders.py:10"]

    def test_evidence_moves_with_its_lines(self, edit, tmp_path):
        edit("amount: int", "amount: int, rate", "bad-call")
        assert edit("RATE = 2\n\n", "RATE = 2\n\n\n", "bad-call")[0] == {"orders.charge"}
        (finding,) = make_scanner(tmp_path, ["bad-call"]).scan().findings
        assert [str(step.location) for step in finding.evidence] == ["prices.py:4"]


_TOTAL = """
def {name}(rows):
    total = 0
    for row in rows:
        total += round(row.price * row.count, 2)
    total = max(total - rows[0].rebate, 0)
    total = abs(total / len(rows))
    return total
"""
_WORDS = """
def words(text):
    parts = text.strip().split()
    kept = sorted(set(parts))
    joined = " ".join(kept).lower()
    return joined.title()
"""


def test_a_new_function_redoes_only_the_copies_that_it_joins(tmp_path, monkeypatch):
    rules, checked, check = ["reinvented-helper", "duplicate-logic"], set(), Checker._check

    def watched(checker, path, *args, **options):
        checked.add(path)
        return check(checker, path, *args, **options)

    def append(path, text):
        (project / path).write_text((project / path).read_text() + text)
        checked.clear()
        cached = outcome(make_scanner(project, rules, min_level="note"))
        redone = set(checked)
        fresh = shutil.copytree(project, tmp_path / f"fresh-{len(os.listdir(tmp_path))}/p")
        assert cached == outcome(make_scanner(fresh, rules, min_level="note"))
        return redone, len(cached[0])

    monkeypatch.setattr(Checker, "_check", watched)
    files = {"a.py": _TOTAL.format(name="mean"), "b.py": _TOTAL.format(name="usual")}
    project = write_project(tmp_path / "p", files)
    assert append("a.py", "") == ({"a.py", "b.py"}, 1)
    assert append("a.py", _WORDS) == ({"a.py"}, 1)
    assert append("b.py", _WORDS) == ({"a.py", "b.py"}, 2)


def _spelled_rate(module):
    values = module.scope.body_for("RATE").values
    return sum(getattr(value, "name", "") == "RATE" for value in values if type(value) is v.Local)


@pytest.mark.parametrize(
    ("read", "unrelated", "related"),
    [
        (_spelled_rate, "def other(size=0): pass", "def another(size=RATE): pass"),
        (lambda m: "call:len" in m.facts.index, "def other(): print()", "def another(): len([])"),
        (lambda m: "call:print" in m.facts.index, "def other(): print()", None),
        (lambda m: m.keys_starting("store:"), "def other(): pass", "def another(x): x.y = 1"),
        (lambda m: len(m.scopes_with("call:print")), "def other(): pass", "def another(): print()"),
    ],
    ids=["mention", "absent key", "present key", "kind of key", "holders"],
)
@pytest.mark.usefixtures("knowing")
def test_a_narrow_reader_of_another_file(tmp_path, monkeypatch, read, unrelated, related):
    answers = []

    def check_scope(rule, scope, program):
        if scope.full_name == "orders.charge":
            answers.append(read(program.project.module("prices.py")))
        return ()

    monkeypatch.setattr(Knowing, "check_scope", check_scope)
    path = write_project(tmp_path, SHOP) / "prices.py"
    for added, runs in [("", 1), (unrelated, 1), *[(related, 2)] * bool(related)]:
        path.write_text(f"{path.read_text()}\n{added}\n")
        outcome(make_scanner(tmp_path, ["knowing"]))
        assert len(answers) == len(set(map(repr, answers))) == runs, added


def test_no_remembered_attribute_escapes_the_watch():
    """One that is kept on the object is read again without a word to the tracker."""
    from_the_header = {"header", "outer", "qualname", "full_name", "decorator_names", "receiver"}
    behind_a_watched_method = {"_table", "_calls", "_calls_by_name", "_by_kind"}
    for plain, watched in ((Scope, ProjectScope), (Module, ProjectModule)):
        remembered = {name for name, member in vars(plain).items() if type(member) is lazy}
        assert remembered - vars(watched).keys() <= from_the_header | behind_a_watched_method


def test_nothing_takes_a_projects_scope_for_something_else():
    exact = re.compile(r"\) is (?:not )?(?:Scope|Module)\b")
    sources = (REPOSITORY / "smellscan").rglob("*.py")
    assert not [path for path in sources if exact.search(path.read_text("utf-8"))]
