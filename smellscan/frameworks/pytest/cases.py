"""Finds tests, their marks and their skips."""

from collections.abc import Iterator
from typing import NamedTuple

from smellscan.core.patterns import regex
from smellscan.dataflow.conditions import ConditionsTable
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

_HOLDS_TESTS = regex(r"^Test|Test(?:s|Case|Base|$)")
_CONDITIONAL = (Within.TEST, Within.PASSED, Within.HANDLER)


class Skip(NamedTuple):
    """A mark or a statement that keeps a test from counting."""

    scope: Scope
    id: Id
    conditions: list[Id]  # the tests, and the classes of the handlers, on which it depends


@query(on_cycle=())
def tests_in(program: Program, module: Module) -> tuple[Scope, ...]:
    """The functions that pytest or unittest would run.

    Whatever its name, a file among the tests that nothing imports is there for the runner.
    """
    stem = module.path.rpartition("/")[2].removesuffix(".py")
    if stem == "conftest" or not module.is_test:
        return ()
    is_collected = (
        stem.startswith("test")
        or any(key in module.facts.index for key in ("import:pytest", "base:TestCase"))
        or not program.project.paths_with("import:" + stem)
    )
    return tuple(_tests_under(module.scope)) if is_collected else ()


def marks(test: Scope) -> Iterator[tuple[Scope, Id]]:
    """The decorators of a test and of its class, and the items of each `pytestmark`."""
    for marked in filter(None, (test, test.owner)):
        yield from ((marked.outer, decorator) for decorator in marked.header.decorators)
    for holder in filter(None, (test.owner, test.module.scope)):
        for _, bound in holder.each(holder.body.bindings.get("pytestmark", ()), v.Bound):
            display = holder.get(bound.value, v.Display)
            yield from ((holder, mark) for mark in (display.items if display else [bound.value]))


def skips(program: Program, test: Scope) -> Iterator[Skip]:
    """Those among a test's marks, in its body and at the top of its file."""
    for scope, mark in marks(test):
        if is_skip(program, scope, mark):
            call = scope.get(mark, v.Call)
            first = scope.argument(call, 0, "condition") if call else NONE
            is_plain = first == NONE or scope.last_name(mark) == "skip"
            yield Skip(scope, mark, [] if is_plain or scope.literal(first) is True else [first])
    for scope in (test, test.module.scope):
        for statement in scope.body.statements:
            action = statement.operands[0] if statement.kind in ("expr", "raise") else NONE
            if scope.last_name(action) != "importorskip" and is_skip(program, scope, action):
                around = scope.contexts(statement)
                yield Skip(scope, action, [at.value for at in around if at.kind in _CONDITIONAL])


def never_counts(program: Program, test: Scope) -> bool:
    """Whether a test is skipped, or expected to fail, whatever the environment."""
    return any(not skip.conditions for skip in skips(program, test))


def is_skip(program: Program, scope: Scope, value_id: Id) -> bool:
    """Whether a mark, a call or an exception is one of the runners' ways to skip."""
    name, known = scope.last_name(value_id), program.knowledge.load(ConditionsTable).skips
    is_spelled_so = any(dotted.endswith("." + name) for dotted in known)
    return name == "skipTest" or bool(
        is_spelled_so and known & dotted_names(program, scope, value_id)
    )


def _tests_under(holder: Scope) -> Iterator[Scope]:
    for child in holder.children:
        if child.kind == "class":
            bases = list(map(holder.last_name, child.header.bases))
            is_named = "Test" in child.name or any(map(_HOLDS_TESTS.search, bases))
            # No runner collects a plain class that has a constructor.
            if is_named and (bases or "__init__" not in child.body.bindings):
                yield from _tests_under(child)
        elif child.name.startswith("test") and not any(map(_is_no_test, child.decorator_names)):
            yield child


def _is_no_test(decorator: str) -> bool:
    return "fixture" in decorator or decorator in ("property", "route", "tool", "command")
