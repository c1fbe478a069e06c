"""The text of an address, a path or a statement, as far as it is known."""

from smellscan.dataflow.evaluate import WILDCARD, constants, patterns
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope

_WRAPPERS = ("text", "SQL", "urljoin")


def text_of(program: Program, scope: Scope, value_id: Id) -> str:
    """The strings that a value may be, joined by spaces, with `{}` for each unknown part.

    A `format` call is read as its template, and `text(...)` or `urljoin(...)` as its arguments.
    """
    if value_id == NONE:
        return ""
    if call := scope.get(scope.origin(value_id), v.Call):
        method = scope.get(call.func, v.Attr)
        if method and method.name == "format":
            return text_of(program, scope, method.base)
        if call.args and scope.last_name(call.func) in _WRAPPERS:
            return "".join(text_of(program, scope, part) for part in call.args)
    return " ".join(sorted(patterns(constants(program, scope, value_id)))).replace(WILDCARD, "{}")
