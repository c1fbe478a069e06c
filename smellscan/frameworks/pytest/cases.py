"""Finds tests, their marks and their skips."""

from collections.abc import Iterator

from smellscan.core.patterns import regex
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.program.store.scope import Module, Scope

_HOLDS_TESTS = regex(r"^Test|Test(?:s|Case|Base|$)")
_SKIP_MARKS = ("skip", "xfail", "expectedFailure")
_SKIP_CALLS = ("pytest.skip", "pytest.xfail", "self.skipTest", "skip")
_WORD_BREAK = regex(r"(?<=[a-z])(?=[A-Z])|_")


def tests_in(module: Module) -> list[Scope]:
    """The functions that pytest or unittest would run."""
    stem = module.path.rpartition("/")[2].removesuffix(".py")
    is_named = stem.startswith("test") or stem.endswith(("_test", "_tests"))
    uses_runner = "import:pytest" in module.facts.index or "base:TestCase" in module.facts.index
    if not (is_named and module.is_test) and not (uses_runner and stem != "conftest"):
        return []
    return list(_tests_under(module.scope))


def marks(test: Scope) -> Iterator[tuple[Scope, Id]]:
    """The decorators of a test and of its class, and the items of each `pytestmark`."""
    for marked in filter(None, (test, test.owner)):
        yield from ((marked.outer, one) for one in marked.header.decorators)
    for holder in filter(None, (test.owner, test.module.scope)):
        for _, bound in holder.each(holder.body.bindings.get("pytestmark", ()), v.Bound):
            display = holder.get(bound.value, v.Display)
            yield from ((holder, one) for one in (display.items if display else [bound.value]))


def skips(test: Scope) -> Iterator[tuple[Scope, Id]]:
    """Each mark or call that keeps a test from counting, whatever the environment."""
    yield from (mark for mark in marks(test) if _always_skips(*mark))
    for call_id, call in test.calls():
        if not call.context and test.path(call.func) in _SKIP_CALLS:
            yield test, call_id


def description(test: Scope) -> str:
    """What a test says of itself, as prose: its name, its class's, docstring, marks, comments."""
    header, lines = test.header, test.module.lines
    last, indent = header.end_line, " " * (test.outer.values[header.value].col + 1)
    while last < len(lines) and lines[last].startswith(indent):  # comments that end the body
        last += 1
    remarks = comments(test.module, header.line - 1, last)
    names = [scope.last_name(mark) for scope, mark in marks(test)]
    return prose(". ".join([test.qualname, header.docstring, *names, remarks]))


def comments(module: Module, first: int, last: int) -> str:
    """The comments on some lines."""
    lines = module.lines[max(first - 1, 0) : last]
    return " ".join(line.partition("# ")[2] for line in lines if "# " in line)


def prose(text: str) -> str:
    """Text in lower case, with the identifiers in it split into words."""
    return _WORD_BREAK.sub(" ", text).lower()


def _tests_under(holder: Scope) -> Iterator[Scope]:
    for child in holder.children:
        if child.kind == "class":
            bases = map(holder.last_name, child.header.bases)
            is_named = "Test" in child.name or any(map(_HOLDS_TESTS.search, bases))
            if is_named and not _is_own_harness(child):
                yield from _tests_under(child)
        elif child.name.startswith("test") and not any(map(_is_no_test, child.decorator_names)):
            yield child


def _is_own_harness(cls: Scope) -> bool:
    """No runner collects a plain class with a constructor: a script calls its methods."""
    return not cls.header.bases and "__init__" in cls.body.bindings


def _is_no_test(decorator: str) -> bool:
    return "fixture" in decorator or decorator in ("property", "route", "tool", "command")


def _always_skips(scope: Scope, mark: Id) -> bool:
    name, call = scope.last_name(mark), scope.get(mark, v.Call)
    if call is None or not call.args:
        return name in _SKIP_MARKS
    first = scope.literal(call.args[0])
    return first is True if name.lower() == "skipif" else name in _SKIP_MARKS and type(first) is str
