"""Small questions that this family's rules ask about functions and their values."""

from collections.abc import Iterator

from smellscan.core.finding import Evidence
from smellscan.dataflow.assignments import assigned_values
from smellscan.dataflow.writes.parts import Place
from smellscan.facts import values as v
from smellscan.facts.model import Context, Statement, Within
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callers, shipped_callers
from smellscan.program.calls.callsites import CallSite, unresolved_sites
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import evaluators
from smellscan.rules.wording import named

_SHOWN_CALLERS = 4


def shipped_scopes(module: Module) -> list[Scope]:
    """The scopes of a module, unless it is a test or a stub."""
    return [] if module.is_test or module.is_stub else module.scopes


def scopes_calling(module: Module, *names: str) -> list[Scope]:
    """Those of `shipped_scopes` that call something of one of these names."""
    return [] if module.is_test else module.scopes_with_any(frozenset(map("call:".__add__, names)))


def known_callers(program: Program, function: Scope, *, with_tests: bool = True) -> list[CallSite]:
    """The calls seen to reach a function, and those that name a method which has no namesake."""
    if function.kind != "function":
        return []
    sites = list((callers if with_tests else shipped_callers)(program, function))
    key = "def:" + function.name
    is_unique = "_" in function.name and len(program.project.paths_with(key)) == 1
    if is_unique and len(function.module.facts.index.get(key, ())) == 1:
        guessed = unresolved_sites(evaluators(program)[1], function, with_tests=with_tests)
        sites += [site for site in guessed if site not in sites and site.match().fits]
    return sites


def live_callers(program: Program, function: Scope) -> list[CallSite]:
    """`known_callers`, without tests and the function itself."""
    sites = known_callers(program, function, with_tests=False)
    return [site for site in sites if site.scope is not function]


def caller_evidence(sites: list[CallSite], text: str) -> list[Evidence]:
    """The first few callers, each followed by `text`."""
    return [
        Evidence(f"{named(site.scope)} {text}", site.scope.head(site.id))
        for site in sites[:_SHOWN_CALLERS]
    ]


def parameter_at(scope: Scope, value_id: Id) -> Place | None:
    """The parameter, of this function or one around it, that a value is."""
    if value_id == NONE:
        return None
    origin = scope.origin(value_id)
    value = scope.values[origin]
    if type(value) is v.Param:
        return scope, origin
    holder = scope.parent if type(value) is v.Outer else None
    while holder and type(value) is v.Outer:
        if bindings := holder.body.bindings.get(value.name):
            return (holder, bindings[0]) if holder.get(bindings[0], v.Param) else None
        holder = holder.parent
    return None


def has_loop(scope: Scope) -> bool:
    """Whether a scope has a loop or a comprehension."""
    return Within.LOOP in [context.kind for context in scope.body.contexts]


def innermost_loop(scope: Scope, item: Statement) -> Context | None:
    """The nearest loop around a statement."""
    return next((context for context in scope.contexts(item) if context.kind is Within.LOOP), None)


def is_conditional(scope: Scope, value_id: Id) -> bool:
    """Whether an `if` or a handler decides that a value is evaluated. A loop's test does not."""
    statements = scope.body.statements
    return any(
        context.kind is Within.HANDLER
        or (context.kind is Within.TEST and statements[context.statement].kind != "while")
        for context in scope.contexts(scope.values[value_id])
    )


def keyed_values(scope: Scope) -> Iterator[tuple[str, Id]]:
    """Each value that a scope puts under a name: as a keyword, a dict entry or an attribute."""
    for value in scope.values:
        if type(value) is v.Keyword:
            yield value.name, value.value
        elif type(value) is v.DictDisplay:
            for key, item in zip(value.keys, value.items, strict=True):
                yield _key_name(scope, key), item
    for store in scope.body.stores:
        subscript = scope.get(store.target, v.Subscript)
        name = _key_name(scope, subscript.index) if subscript else scope.last_name(store.target)
        if store.value != NONE:
            yield name, store.value


def _key_name(scope: Scope, key: Id) -> str:
    literal = scope.literal(key)
    name = scope.last_name(key)
    return literal if isinstance(literal, str) else name if name.isupper() else ""


def written_length(program: Program, scope: Scope, value_id: Id) -> int:
    """How many items are written out, here or where a name is assigned once; else 0."""
    value_id = scope.origin(value_id)
    assigned = assigned_values(program, scope, value_id) if scope.path(value_id) else ()
    scope, value_id = assigned[0] if len(assigned) == 1 else (scope, value_id)
    value = scope.values[value_id]
    return len(value.items) if isinstance(value, (v.Display, v.DictDisplay)) else 0
