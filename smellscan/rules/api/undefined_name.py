"""A name that is bound nowhere, or a local that no path has bound."""

from collections.abc import Iterable, Iterator

from smellscan.absence.attributes import Outcome, judge
from smellscan.absence.computed import computed_globals
from smellscan.absence.doubts import MembersTable
from smellscan.absence.excuses import Excuse, excuse_for
from smellscan.absence.hosts import HostsTable
from smellscan.absence.notebooks import may_be_magic
from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.repair import AddImport, Repair, Replace
from smellscan.core.spelling import suggest
from smellscan.dataflow.conditions.reachability import bound_for_type_checkers, is_never_evaluated
from smellscan.dataflow.evaluate import overlap
from smellscan.dataflow.exceptions import handlers
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import callers
from smellscan.program.names.imports import find_library, follow
from smellscan.program.names.resolution import builtin_symbols, outer_symbols
from smellscan.program.names.stars import star_imports
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.types.model import ClassValue, Function
from smellscan.rules.api._calls.binding import shape_of
from smellscan.rules.api._calls.excuses import CallExcuse, is_probed
from smellscan.rules.api._calls.verdicts import shape_problem
from smellscan.rules.api._evaluated import evaluated_names, may_be_rebuilt
from smellscan.rules.api._given_names import is_given_by_host, is_set_from_outside
from smellscan.rules.api._newer_names import is_promised_builtin
from smellscan.rules.api._unbound import LISTING_NAMES, SHADOWED, local_fault
from smellscan.rules.base import ProgramRule
from smellscan.rules.evidence import handler_evidence
from smellscan.rules.wording import asked

_SIGNS_OF_CRASH = (500, "NameError", "UnboundLocalError", "INTERNAL_SERVER_ERROR")
_PERHAPS_UNBOUND = frozenset({v.Opaque, v.OneOf, v.Choice})


class Spared(Reason):
    GIVEN_BY_HOST = "given-by-host"
    HANDED_OVER = "handed-over-by-test"
    REBUILT = "rebuilt"
    SET_FROM_OUTSIDE = "set-from-outside"


class UndefinedName(ProgramRule):
    name = "undefined-name"
    family = "api"
    level = Level.ERROR
    tables = (MembersTable, HostsTable)

    def check(self, module: Module, program: Program) -> Iterable[Finding | Exemption]:
        settled = module.scope.body.bindings.keys() - bound_for_type_checkers(program, module)
        is_any_postponed = bool(bound_for_type_checkers(program, module))
        for scope in module.scopes:
            reported: set[str] = set()
            for read, value in _suspects(scope, settled):
                if value.name in reported:
                    continue
                if type(value) is v.Outer and builtin_symbols(program, value.name):
                    settled.add(value.name)
                    continue
                fault = _fault(program, scope, read, value)
                if not fault or _is_newer_builtin(program, scope, value):
                    continue
                if is_never_evaluated(program, scope, value):
                    is_any_postponed |= value.name not in module.scope.body.bindings
                elif reason := _exemption(program, scope, read, value, fault):
                    yield self.exempt(reason, scope.head(value))
                else:
                    reported.add(value.name)
                    yield self._report(program, scope, value, fault)
        if is_any_postponed and not module.is_stub:
            yield from self._check_evaluated(program, module)

    def _check_evaluated(self, program: Program, module: Module) -> Iterator[Finding | Exemption]:
        """A framework may put off its failure until the model or the route is used."""
        hidden, reported = bound_for_type_checkers(program, module), set()
        for evaluated, name, place in evaluated_names(program, module):
            scope, is_hidden = evaluated.scope, name in hidden
            if name in reported or (name in module.scope.body.bindings and not is_hidden):
                continue
            read = v.Outer(place.line, place.col, place.end_line, place.end_col, 0, name, NONE)
            if builtin_symbols(program, name) or not _fault(program, scope, NONE, read):
                continue
            reason: Reason | None = excuse_for(program, scope, place, "NameError")
            if may_be_rebuilt(program, evaluated, name):
                reason = Spared.REBUILT
            elif is_set_from_outside(program, scope, name):
                reason = Spared.SET_FROM_OUTSIDE
            if reason:
                yield self.exempt(reason, scope.head(place))
                continue
            reported.add(name)
            fault = "exists only under `TYPE_CHECKING`" if is_hidden else "is not defined"
            yield self.finding(
                f"`{name}` {fault}, and {evaluated.by} evaluates this annotation",
                scope.head(place),
                level=Level.WARNING,
                help="import it outside `if TYPE_CHECKING`" if is_hidden else "define or import it",
                subject=name,
            )

    def _report(
        self, program: Program, scope: Scope, value: v.Local | v.Outer, fault: str
    ) -> Finding:
        name = value.name
        holder = scope if name in scope.body.bindings else scope.module.scope
        bindings = holder.body.bindings.get(name, [])
        evidence = [Evidence(f"`{name}` is bound here", holder.head(one)) for one in bindings[:1]]
        help_text, repair = _advice(program, scope, value, is_bound=bool(bindings))
        return self.finding(
            f"`{name}` {fault}",
            scope.head(value),
            level=Level.WARNING if fault == SHADOWED else None,
            evidence=[*evidence, *handler_evidence(program, scope, value)],
            help=help_text,
            repair=repair,
            subject=name,
        )


def _suspects(scope: Scope, settled: set[str]) -> Iterator[tuple[Id, v.Local | v.Outer]]:
    values = scope.values
    is_class = scope.kind == "class"
    for read, value in scope.every(v.Local, v.Outer):
        if type(value) is v.Local:
            if type(values[value.value]) in _PERHAPS_UNBOUND:
                yield read, value
        elif type(value) is v.Outer and (
            value.name not in settled
            or (scope.parent is None and value.name in scope.body.bindings)
            or (is_class and _is_bound_after_class(scope, value))
        ):
            yield read, value


def _fault(program: Program, scope: Scope, read: Id, value: v.Local | v.Outer) -> str:
    name, top = value.name, scope.module.scope
    if name.startswith("__") and name.endswith("__"):
        return ""
    if type(value) is v.Local:
        return local_fault(scope, read, value) if scope.kind == "function" else ""
    if "global:" + name in scope.module.facts.index:
        return ""
    if _is_bound_nearby(scope, name) or _may_come_from_elsewhere(program, scope, name):
        return ""
    if name not in top.body.bindings:
        return "" if outer_symbols(program, scope, name) else "is not defined"
    if scope.module.is_notebook and (
        scope is not top
        or read == NONE
        or any(top.in_two_cells(read, binding) for binding in top.body.bindings[name])
    ):
        return ""  # any cell may have run before this one
    if name in bound_for_type_checkers(program, scope.module):
        return "exists only under `TYPE_CHECKING`, so not when this runs"
    if _is_bound_after_class(scope, value) and not star_imports(program, top):
        return "is read by this class's body before the module has bound it"
    if scope is not top or _may_be_bound_already(program, top, value):
        return ""
    return f"is read before this {'cell' if top.module.is_notebook else 'module'} has bound it"


def _is_bound_after_class(scope: Scope, value: v.Outer) -> bool:
    """The body of a class at the top of a module runs at once, but for its generators."""
    top = scope.module.scope
    bindings = top.body.bindings.get(value.name)
    if not bindings or scope.kind != "class" or scope.module.is_stub:
        return False
    outermost = scope
    while outermost.outer.kind == "class":
        outermost = outermost.outer
    if outermost.outer is not top or bindings[0] < outermost.header.value:
        return False
    return not any(inner.loops(at) for inner, at in scope.outwards(value, through_functions=False))


def _may_be_bound_already(program: Program, top: Scope, value: v.Outer) -> bool:
    """In an annotation every name is an Outer, so there only the order of the lines tells."""
    first = top.values[top.body.bindings[value.name][0]]
    is_annotation = top.body.contexts[value.context].kind is Within.ANNOTATION
    return bool(star_imports(program, top)) or (is_annotation and first.line <= value.line)


def _is_bound_nearby(scope: Scope, name: str) -> bool:
    """By an enclosing function, as a type parameter, or in this class for its annotations."""
    inner = scope
    while inner.parent:
        is_visible = inner is scope or inner.kind != "class"
        if (is_visible and name in inner.body.bindings) or name in inner.header.type_parameters:
            return True
        inner = inner.parent
    if name in scope.generics:
        return True
    # The parameters of `type Alias[T] = ...` are not kept.
    return any(one.kind == "type" for one in scope.body.statements)


def _may_come_from_elsewhere(program: Program, scope: Scope, name: str) -> bool:
    module = scope.module
    if "builtins." + name in program.knowledge.load(MembersTable).run_time:
        return True
    if overlap({name}, computed_globals(program, module)):
        return True
    if module.is_package and not follow(program, module, 1, name)[1]:
        return True  # importing a submodule, from anywhere, binds it in its package
    return any(
        source is None or judge(program, module, (source,), name) is not Outcome.ABSENT
        for _, source in star_imports(program, module.scope)
    )


def _is_newer_builtin(program: Program, scope: Scope, value: v.Value) -> bool:
    return type(value) is v.Outer and is_promised_builtin(program, scope.module, value.name)


def _exemption(
    program: Program, scope: Scope, read: Id, value: v.Local | v.Outer, fault: str
) -> Reason | None:
    if type(value) is v.Outer and is_given_by_host(program, scope.module, value.name):
        return Spared.GIVEN_BY_HOST
    if type(value) is v.Outer and is_set_from_outside(program, scope, value.name):
        return Spared.SET_FROM_OUTSIDE
    if is_probed(program, scope, value, LISTING_NAMES) and (
        type(value) is v.Local or is_probed(program, scope, value, frozenset(), value.name)
    ):
        return CallExcuse.PROBED
    if _is_shown(scope, read):
        if may_be_magic(program, scope.module, value.name, value.line):
            return Spared.GIVEN_BY_HOST
    elif _is_provoked(scope, read):
        return Excuse.EXPECTED_FAILURE
    if scope.module.is_test and _is_handed_over(program, scope):
        return Spared.HANDED_OVER
    # Another interpreter may have more builtins, but binds no more of a function's locals.
    is_local = type(value) is v.Local and fault != SHADOWED
    return excuse_for(
        program, scope, value, "NameError", "UnboundLocalError", fails_anywhere=is_local
    )


def _is_handed_over(program: Program, scope: Scope) -> bool:
    """What a decorator registers, as a route, should work unless its test looks for a crash."""
    is_nested = scope.kind == "function" and scope.outer.kind == "function"
    if not (is_nested or scope.kind == "lambda") or callers(program, scope):
        return False
    test = scope.outer
    return (
        not scope.header.decorators
        or any(handler.is_expectation for handler in handlers(program, test))
        or any(
            (test.literal(each) or test.last_name(each)) in _SIGNS_OF_CRASH
            for each in range(len(test.values))
        )
    )


def _is_shown(scope: Scope, read: Id) -> bool:
    """At a notebook's top level, a bare name is written to see its value."""
    if scope.parent or not scope.module.is_notebook:
        return False
    statement = scope.body.statements[scope.statement_of(read)]
    return statement.kind == "expr" and statement.parent == NONE and statement.operands[0] == read


def _is_provoked(scope: Scope, read: Id) -> bool:
    """A bare name is written to raise, and so is a test's `a = b` that is alone in a `try`."""
    statements = scope.body.statements
    statement = statements[scope.statement_of(read)] if statements else None
    if statement is None or statement.operands[:1] != [read]:
        return False
    is_tried = scope.body.contexts[statement.context].kind is Within.TRY
    is_alone = is_tried and len(scope.block(statement.parent)) == 1 and scope.module.is_test
    return statement.kind == "expr" or (statement.kind == "assign" and is_alone)


def _advice(
    program: Program, scope: Scope, value: v.Local | v.Outer, *, is_bound: bool
) -> tuple[str, Repair | None]:
    name, top = value.name, scope.module.scope
    if is_bound:
        return _binding_advice(scope, name), None
    owner = scope.owner
    if owner and name in owner.body.bindings and scope.receiver:
        text = f"{scope.header.parameters[0].name}.{name}"
        return f"write `{text}`", Repair(f"Use `{text}`", (Replace(scope.head(value), text),))
    if _is_used_as_standard_module(program, scope, name):
        return f"add `import {name}`", Repair(f"Import `{name}`", (AddImport(name),))
    homes = [
        definition
        for definition in program.project.scopes_with("def:" + name)
        if not definition.outer.parent and (scope.module.is_test or not definition.module.is_test)
        if not definition.module.is_notebook
    ]
    if len(homes) == 1 and _fits(program, scope, homes[0]):
        return f"import it from `{homes[0].module.name}`", None
    # Among variables, a name that is more than a slip away is another variable.
    match = suggest(name, {*scope.body.bindings, *top.body.bindings}).fix
    repair = Repair(f"Use `{match}`", (Replace(scope.head(value), match),)) if match else None
    return asked([match] if match else []) or "define it, import it or pass it in", repair


def _fits(program: Program, scope: Scope, definition: Scope) -> bool:
    """Each call must bind. A function has no attributes but methods, as a task has."""
    is_function = definition.kind == "function"
    calls = [call for _, call in scope.calls() if scope.path(call.func) == definition.name]
    atom = Function((definition,)) if is_function else ClassValue(definition)
    if any(shape_problem(program, atom, shape_of(scope, call)) for call in calls):
        return False
    called = {call.func for _, call in scope.calls()} if definition.header.decorators else set()
    reads = [
        at
        for at, read in scope.every(v.Attr)
        if scope.path(read.base) == definition.name and not read.name.startswith("__")
    ]
    # A decorator may have made a command or a fixture of it, which is no value to pass around.
    is_usable = bool(calls or reads) or not definition.header.decorators
    return not is_function or (is_usable and called.issuperset(reads))


def _binding_advice(scope: Scope, name: str) -> str:
    top = scope.module.scope
    if scope is top or name not in scope.body.bindings or name not in top.body.bindings:
        return "bind it first"
    if scope.get(scope.origin(scope.body.bindings[name][0]), v.Imported):
        return "import it only at the top of the module"
    if all(top.get(top.origin(binding), v.Imported) for binding in top.body.bindings[name]):
        return "rename the local, which hides the import"
    return f"rename the local, or declare `global {name}`"


def _is_used_as_standard_module(program: Program, scope: Scope, name: str) -> bool:
    """Importing `token` or `queue` would only hide that a variable of that name is missing."""
    module = find_library(program, name)
    if module is None or not module.is_stdlib:
        return False
    members = {value.base: value.name for value in scope.values if type(value) is v.Attr}
    return all(
        read in members and judge(program, scope.module, (module,), members[read]) is Outcome.FOUND
        for read, value in enumerate(scope.values)
        if type(value) is v.Outer and value.name == name
    )
