"""The ways in which a test is kept from running, beyond a plain skip."""

import re
from collections.abc import Iterator

from smellscan.core.patterns import regex
from smellscan.dataflow.guards import tests_around
from smellscan.facts import values as v
from smellscan.facts.model import Statement, Within
from smellscan.facts.values import Id
from smellscan.frameworks.pytest.cases import skips
from smellscan.program.store.scope import Scope
from smellscan.rules.change._matching import header_values

Switch = tuple[Scope, Id | Statement]

_MARKS = ("skipif", "skipIf", "skipUnless", "xfail")
_CALLS = ("pytest.skip", "pytest.xfail", "self.skipTest")
# A test may well need a platform, a version, a package or a program.
_NEED = regex(
    r"platform|version|os\.name|\bwin|darwin|linux|macos|pypy|\bpy\d|ha(?:s|ve)_?|available|"
    r"installed|support|find_spec|which|exists|is None|uid|implementation",
    re.IGNORECASE,
)


def switches(test: Scope) -> Iterator[Switch]:
    """Skips, early returns and skipped cases, but for those that state a need of the test."""
    yield from skips(test)
    for marked in filter(None, (test, test.owner)):
        outer = marked.outer
        for mark, call in outer.each(marked.header.decorators, v.Call):
            if outer.last_name(mark) in _MARKS and call.args and not _is_need(outer, call.args[0]):
                yield outer, mark
    for scope in (test, test.module.scope):
        yield from ((scope, one) for one in _skip_calls(scope))
    for mark, keyword in test.outer.each(header_values(test), v.Keyword):
        if keyword.name == "marks" and test.outer.last_name(keyword.value) == "skip":
            yield test.outer, mark
    for statement in test.body.statements[:-1]:
        if statement.kind == "return" and statement.parent < 0:
            yield test, statement


def _skip_calls(scope: Scope) -> Iterator[Id]:
    for call_id, call in scope.calls():
        if scope.path(call.func) not in _CALLS:
            continue
        caught = [one.value for one in scope.contexts(call) if one.kind is Within.HANDLER]
        is_optional = any("Import" in scope.last_name(one) for one in caught)
        if not is_optional and not any(_is_need(*one[:2]) for one in tests_around(scope, call)):
            yield call_id


def _is_need(scope: Scope, condition: Id) -> bool:
    return bool(_NEED.search(scope.source(condition)))
