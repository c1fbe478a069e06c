"""A write to a row's attribute that no column holds, before the session is committed."""

from collections.abc import Iterator

from msgspec.structs import replace

from smellscan.absence.judging import Outcome, judge
from smellscan.core.finding import Evidence
from smellscan.core.location import Location
from smellscan.dataflow.writes.local import may_precede
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.arguments import calls_spelled
from smellscan.frameworks.sql import known
from smellscan.frameworks.sqlalchemy.mapping import (
    attributes,
    is_mapped,
    is_sqlmodel,
    models,
    own_ancestors,
)
from smellscan.frameworks.sqlalchemy.members import may_add
from smellscan.frameworks.sqlalchemy.queries import filtered_models
from smellscan.frameworks.sqlalchemy.relationships import backrefs, model_at
from smellscan.frameworks.sqlalchemy.tables import column_names, table_name
from smellscan.frameworks.sqlalchemy.verdicts import Spared, defined_here
from smellscan.frameworks.wiring import Doubted, Miswiring, Verdict
from smellscan.program.calls.callgraph import callers
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import subclasses
from smellscan.program.types.inference import plain_type_of, type_of
from smellscan.program.types.model import ClassValue, Instance, Type, without_none
from smellscan.program.types.stores import AttributeStore, project_stores, self_stores, stores_in

_SAVING = ("commit", "flush")
_OF_SESSION = ("add", "merge", "refresh")
_PROBES = ("getattr", "hasattr")
_TEMPLATES = (".html", ".jinja", ".jinja2", ".j2")


def check_writes(program: Program, module: Module) -> Iterator[Verdict]:
    """The writes that look as if they were saved."""
    keys = module.keys_starting("store:")
    for scope in dict.fromkeys(scope for key in keys for scope in module.scopes_with(key)):
        for store in scope.body.stores:
            target = scope.get(store.target, v.Attr) if store.value != NONE else None
            if target and (cls := _unmapped_on(program, scope, target)):
                yield from _check_write(program, scope, store.target, target, cls)


def check_lost_columns(program: Program) -> Iterator[Verdict]:
    """What models set on themselves, and do not map, though it is taken for a column."""
    for cls in models(program):
        stored = (key.partition(":")[2] for key in cls.module.keys_starting("store:"))
        for name in stored if cls.module.in_project and not cls.module.is_test else ():
            is_own = name not in cls.body.bindings and self_stores(program, cls, name)
            if is_own and _is_unmapped(program, cls, name):
                yield from _check_lost(program, cls, name)


def _is_unmapped(program: Program, cls: Scope, name: str) -> bool:
    """A method that runs as a row is loaded, or a library's base, may set it all the same."""
    family = (
        base for heir in (cls, *subclasses(program, cls)) for base in own_ancestors(program, heir)
    )
    return not (
        is_sqlmodel(program, cls)
        or name in backrefs(program)
        or any(name in base.body.bindings or "__setattr__" in base.body.bindings for base in family)
        or any(store.scope.header.decorators[:1] for store in self_stores(program, cls, name))
        or any(
            store.owner is None and _is_class(program, store)
            for store in project_stores(program, name)
        )
        or may_add(program, cls, name)
    )


def _is_class(program: Program, store: AttributeStore) -> bool:
    return model_at(program, store.scope, store.base) is not None


def _check_lost(program: Program, cls: Scope, name: str) -> Iterator[Verdict]:
    """Each write of such an attribute, and the reads that do not follow one."""
    use = column_use(program, cls, name)
    why = Evidence("it is taken for a column here", use)
    keys = ("store:" + name, "use:" + name) if use else ()
    for scope in dict.fromkeys(scope for key in keys for scope in program.project.scopes_with(key)):
        writes = [store.target for store in stores_in(scope, name)]
        for at, target in scope.each((*writes, *scope.body.reads), v.Attr):
            if target.name != name or (at not in writes and any(it < at for it in writes)):
                continue
            rows = without_none(type_of(program, scope, target.base))
            if rows and all(
                isinstance(it, (Instance, ClassValue)) and it.cls is cls for it in rows
            ):
                fault = _unsaved(program, scope, target, cls, why)
                message = f"`{cls.name}` maps no `{name}`, so the class and loaded rows lack it"
                yield fault if at in writes else replace(fault, message=message)


def _unmapped_on(program: Program, scope: Scope, target: v.Attr) -> Scope | None:
    """The model of the row, if neither it nor any class below it has the attribute."""
    if scope.method_of_self(target.base):
        return None
    rows = without_none(type_of(program, scope, target.base))
    classes = [row.cls for row in rows if type(row) is Instance and row.cls.module.in_project]
    if not rows or len(classes) < len(rows) or not all(is_mapped(program, c) for c in classes):
        return None
    family = [heir for cls in classes for heir in (cls, *subclasses(program, cls))]
    if (
        judge(program, scope.module, tuple(map(ClassValue, family)), target.name)
        is not Outcome.ABSENT
    ):
        return None
    owners = (base for cls in family for base in own_ancestors(program, cls))
    return None if any("__setattr__" in base.body.bindings for base in owners) else classes[0]


def _check_write(
    program: Program, scope: Scope, write: Id, target: v.Attr, cls: Scope
) -> Iterator[Verdict]:
    name, row = target.name, scope.path(target.base)
    location = scope.head(target)
    if is_sqlmodel(program, cls):
        if not name.startswith("_"):
            refusal = _unsaved(program, scope, target, cls, Evidence("SQLModel raises ValueError"))
            message = f"`{cls.name}` has no field `{name}` to assign"
            yield replace(refusal, message=message, raises=("ValueError",), is_certain=True)
        return
    if use := column_use(program, cls, name):
        yield _unsaved(program, scope, target, cls, Evidence("it is taken for a column here", use))
        return
    places = [(scope, write, row)]
    given = scope.get(scope.origin(target.base), v.Param)
    for site in callers(program, scope) if given and _commit(scope, write) == NONE else ():
        if given and site.scope.module.is_test == scope.module.is_test:
            places.append(
                (site.scope, site.id, site.scope.path(site.match().argument(given.index)))
            )
    commits = [(at, commit) for at, start, _ in places if (commit := _commit(at, start)) != NONE]
    if not commits:
        return
    if (
        _is_probed(program, name)
        or any(_is_read_back(*place, name) for place in places)
        or (any(_leaves(*place) for place in places) and _has_reader(program, name))
    ):
        yield Doubted(Spared.TRANSIENT, location)
        return
    holder, commit = commits[0]
    saved = Evidence("the session is saved here", holder.head(commit))
    yield _unsaved(program, scope, target, cls, saved)


@query(on_cycle=None)
def column_use(program: Program, cls: Scope, name: str) -> Location | None:
    """Where a name is used as only a mapped one is: on the class, as a keyword or in a table."""
    family = [base for base in own_ancestors(program, cls) if is_mapped(program, base)]
    is_consumed = any(  # by a constructor of its own
        name in base.source(method.header.value)
        for base in own_ancestors(program, cls)
        for method in base.children
        if method.name == "__init__"
    )
    makers = [] if is_consumed else [model.name for model in family]
    for maker in (*makers, "filter_by"):
        for scope, call in calls_spelled(program, maker):
            if (argument := scope.argument(call, None, name)) == NONE:
                continue
            method = scope.get(call.func, v.Attr) if maker == "filter_by" else None
            owners = plain_type_of(program, scope, method.base if method else call.func)
            if _are_among(filtered_models(program, owners) if method else owners, family):
                return scope.head(argument)
    for scope in program.project.scopes_with("use:" + name):
        for _, read in scope.each(scope.body.reads, v.Attr):
            if read.name == name and model_at(program, scope, read.base) in family:
                return scope.head(read)
    return _in_schema(program, family, name)


def _in_schema(program: Program, family: list[Scope], name: str) -> Location | None:
    """Where migrations create a model's table, if they give it a column that nothing maps."""
    if any(name in column_names(program, cls) for cls in family):
        return None
    schema = known.made(program)
    tables = (str(table_name(program, cls)).lower() for cls in family)
    return next(
        (schema.created.get(it) for it in tables if name in schema.columns.get(it, ())), None
    )


def _are_among(owners: Type, family: list[Scope]) -> bool:
    return bool(owners) and all(type(atom) is ClassValue and atom.cls in family for atom in owners)


def _unsaved(
    program: Program, scope: Scope, target: v.Attr, cls: Scope, why: Evidence
) -> Miswiring:
    name = target.name
    return Miswiring(
        message=f"`{cls.name}` maps no `{name}`, so this value is never saved",
        location=scope.head(target),
        subject=f"{cls.name}.{name}",
        use=(scope, target),
        evidence=(defined_here(cls), why),
        name=name,
        choices=tuple(attributes(program, cls)),
        help="write to a column of the model, or add one",
        is_certain=False,
    )


def _commit(scope: Scope, start: Id) -> Id:
    saving = (at for at, call in scope.calls() if scope.last_name(at) in _SAVING and not call.args)
    return next((at for at in saving if may_precede(scope, start, at)), NONE)


def _is_read_back(scope: Scope, start: Id, row: str, name: str) -> bool:
    reads = scope.each(scope.body.reads, v.Attr)
    return any(
        read.name == name and at > start and scope.path(read.base) == row for at, read in reads
    )


def _leaves(scope: Scope, start: Id, row: str) -> bool:
    """Whether the row itself goes on to other code than the session's."""
    if not row.isidentifier():
        return True
    kept = {read.base for read in scope.values if type(read) is v.Attr}
    for _, call in scope.calls():
        kept.update(call.args if scope.last_name(call.func) in _OF_SESSION else ())
    later = scope.each(range(start + 1, len(scope.values)), v.Local)
    return any(read.name == row and at not in kept for at, read in later)


def _is_probed(program: Program, name: str) -> bool:
    """Whether some code, as a listener does, expects rows with and without it."""
    return any(
        scope.last_name(call.func) in _PROBES and scope.literal(scope.argument(call, 1)) == name
        for scope in program.project.scopes_with("text:" + name)
        for _, call in scope.calls()
    )


def _has_reader(program: Program, name: str) -> bool:
    """Whether an expression, a schema's field or a template may read an attribute."""
    project = program.project
    if project.paths_with("use:" + name) or project.paths_with("text:" + name):
        return True
    if any(name in module.facts.bound_names.split() for module in project.modules()):
        return True
    templates = (path for path in project.files() if path.endswith(_TEMPLATES))
    return any(f".{name}".encode() in (project.read(path) or b"") for path in templates)
