"""A name that is bound nowhere, or a local that no path has bound."""

from collections.abc import Iterable, Iterator

from smellscan.absence.attributes import Outcome, judge
from smellscan.absence.computed import computed_globals
from smellscan.absence.doubts import MembersTable
from smellscan.absence.excuses import is_excused
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.repair import AddImport, Repair, Replace
from smellscan.core.spelling import suggest
from smellscan.dataflow.guards import bound_for_type_checkers, is_never_evaluated
from smellscan.dataflow.texts import overlap
from smellscan.facts import values as v
from smellscan.facts.model import Statement, Within
from smellscan.facts.values import Id
from smellscan.frameworks.mock.targets import patched_names
from smellscan.program.calls.graphs import imports_of
from smellscan.program.names.imports import find_library, follow
from smellscan.program.names.resolution import builtin_symbols, outer_symbols, star_imports
from smellscan.program.program import Program
from smellscan.program.store.scope import Module, Scope
from smellscan.program.types.stores import project_stores
from smellscan.rules.api._call_wording import asked
from smellscan.rules.api._evidence import handler_evidence
from smellscan.rules.base import ProgramRule

_RUNNING = ("call:exec", "call:run_path", "call:exec_module")
_PERHAPS_UNBOUND = frozenset({v.Opaque, v.OneOf})


class UndefinedName(ProgramRule):
    name = "undefined-name"
    family = "api"
    level = Level.ERROR
    tables = (MembersTable,)

    def check(self, module: Module, program: Program) -> Iterable[Finding]:
        settled = module.scope.body.bindings.keys() - bound_for_type_checkers(program, module)
        for scope in module.scopes:
            reported: set[str] = set()
            for read, value in _suspects(scope, settled):
                if value.name in reported:
                    continue
                if type(value) is v.Outer and builtin_symbols(program, value.name):
                    settled.add(value.name)
                    continue
                fault = _fault(program, scope, read, value)
                if fault and not _is_harmless(program, scope, value):
                    reported.add(value.name)
                    yield self._report(program, scope, value, fault)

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
            evidence=[*evidence, *handler_evidence(scope, value)],
            help=help_text,
            repair=repair,
            subject=name,
        )


def _suspects(scope: Scope, settled: set[str]) -> Iterator[tuple[Id, v.Local | v.Outer]]:
    values = scope.values
    for read, value in enumerate(values):
        if type(value) is v.Local:
            if type(values[value.value]) in _PERHAPS_UNBOUND:
                yield read, value
        elif type(value) is v.Outer and (
            value.name not in settled
            or (scope.parent is None and value.name in scope.body.bindings)
        ):
            yield read, value


def _fault(program: Program, scope: Scope, read: Id, value: v.Local | v.Outer) -> str:
    name, top = value.name, scope.module.scope
    if "global:" + name in scope.module.facts.index or (
        name.startswith("__") and name.endswith("__")
    ):
        return ""
    if type(value) is v.Local:
        is_unbound = scope.kind == "function" and all(
            scope.get(one, v.Opaque) or _is_update_of(scope, one, read)
            for one in scope.reaching(value.value)
        )
        return "is read before this function has bound it" if is_unbound else ""
    if _is_bound_nearby(scope, name) or _may_come_from_elsewhere(program, scope, name):
        return ""
    if name not in top.body.bindings:
        return "" if outer_symbols(program, scope, name) else "is not defined"
    if name in bound_for_type_checkers(program, scope.module):
        return "exists only under `TYPE_CHECKING`, so not when this runs"
    if scope is not top or _may_be_bound_already(program, top, value):
        return ""
    return "is read before this module has bound it"


def _may_be_bound_already(program: Program, top: Scope, value: v.Outer) -> bool:
    """In an annotation every name is an Outer, so there only the order of the lines tells."""
    first = top.values[top.body.bindings[value.name][0]]
    is_annotation = top.body.contexts[value.context].kind is Within.ANNOTATION
    return bool(star_imports(program, top)) or (is_annotation and first.line <= value.line)


def _is_update_of(scope: Scope, binding: Id, read: Id) -> bool:
    """`name += ...` cannot bind a name for its own next pass: the first one fails."""
    bound = scope.get(binding, v.Bound)
    update = scope.get(bound.value, v.Binary) if bound else None
    return update is not None and update.in_place and update.left == read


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
    if name in patched_names(program, scope):
        return True
    if _is_given_by_runner(program, module, name):
        return True
    if name == "_" and program.project.paths_with("import:gettext"):
        return True
    holders = ("builtins", "__builtins__", module.name.rpartition(".")[2])
    if any(one.scope.last_name(one.base) in holders for one in project_stores(program, name)):
        return True
    return any(
        source is None or judge(program, module, (source,), name) is not Outcome.ABSENT
        for _, source in star_imports(program, module.scope)
    )


def _is_given_by_runner(program: Program, module: Module, name: str) -> bool:
    """Whether a file that nothing imports may be run by code that spells this name as a key."""
    project = program.project
    runners = (
        one
        for one in filter(None, map(project.module, project.paths_with("text:" + name)))
        if one is not module and (module.is_test or not one.is_test)
    )
    if not any(key in one.facts.index for one in runners for key in _RUNNING):
        return False
    users = map(project.module, project.paths_with("import:" + module.name.rpartition(".")[2]))
    return "text:__main__" not in module.facts.index and not any(
        edge.target == module.path for one in users if one for edge in imports_of(program, one)
    )


def _is_harmless(program: Program, scope: Scope, value: v.Local | v.Outer) -> bool:
    if is_never_evaluated(program, scope, value) or _is_specimen(scope):
        return True
    statement = scope.body.statements[scope.statement_of(scope.values.index(value))]
    # A bare name as a statement is written to raise.
    is_bare = statement.kind == "expr" and scope.values[statement.operands[0]] is value
    return (
        is_bare
        or (scope.module.is_test and _is_provoked(scope, statement, value))
        or is_excused(program, scope, value, "NameError", "UnboundLocalError")
    )


def _is_provoked(scope: Scope, statement: Statement, value: v.Value) -> bool:
    """Whether a test needs some exception: to catch it at once, or to see a handler fail."""
    if statement.kind == "assign" and scope.values[statement.operands[0]] is value:
        parent = statement.parent
        is_tried = parent >= 0 and scope.body.statements[parent].kind == "try"
        if is_tried and statement.block == "body" and len(scope.block(parent, "body")) == 1:
            return True
    test = scope.parent
    if test is None or test.kind != "function" or not scope.header.decorators:
        return False
    return any(type(one) is v.Const and one.value in (500, "NameError") for one in test.values)


def _is_specimen(scope: Scope) -> bool:
    """A function that a test only hands over, often to see that it fails or is never called."""
    if not scope.module.is_test or scope.kind not in ("function", "lambda"):
        return False
    is_nested = scope.outer.kind == "function" and not scope.header.decorators
    return scope.kind == "lambda" or (
        is_nested and "call:" + scope.name not in scope.module.facts.index
    )


def _advice(
    program: Program, scope: Scope, value: v.Local | v.Outer, *, is_bound: bool
) -> tuple[str, Repair | None]:
    name, top = value.name, scope.module.scope
    if is_bound:
        shadows = scope is not top and name in scope.body.bindings and name in top.body.bindings
        advice = f"rename the local, or declare `global {name}`" if shadows else "bind it first"
        return advice, None
    owner = scope.owner
    if owner and name in owner.body.bindings and scope.receiver:
        text = f"{scope.header.parameters[0].name}.{name}"
        return f"write `{text}`", Repair(f"Use `{text}`", (Replace(scope.head(value), text),))
    if _is_used_as_standard_module(program, scope, name):
        return f"add `import {name}`", Repair(f"Import `{name}`", (AddImport(name),))
    homes = [
        one.module for one in program.project.scopes_with("def:" + name) if not one.outer.parent
    ]
    if len(homes) == 1:
        return f"import it from `{homes[0].name}`", None
    candidates, match = suggest(name, {*scope.body.bindings, *top.body.bindings})
    repair = Repair(f"Use `{match}`", (Replace(scope.head(value), match),)) if match else None
    return asked(candidates) or "define it, import it or pass it in", repair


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
