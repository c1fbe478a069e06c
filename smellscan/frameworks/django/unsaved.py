"""An attribute that code treats as a field of a model which has no such field.

A write to it succeeds and is never saved, so it is no witness that a later read will succeed.
"""

from collections.abc import Iterator

from smellscan.absence.classes import hierarchy_doubt
from smellscan.absence.doubts import Doubt, Wanted
from smellscan.core.finding import Evidence
from smellscan.core.location import Location
from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.frameworks.arguments import calls_spelled
from smellscan.frameworks.django.fields import (
    fields_of,
    is_model,
    is_of_django,
    lineage,
    overriding,
)
from smellscan.frameworks.django.managers import models_in
from smellscan.frameworks.django.members import model_may_have, model_member
from smellscan.frameworks.django.queries import rows_at
from smellscan.frameworks.wiring import Miswiring, Verdict
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestry, known_ancestors, subclasses
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import ClassValue, Function, Instance
from smellscan.program.types.stores import self_stores, stores_in

_TAKING_FIELDS = ("create", "filter", "update")
_MAKING_A_ROW = ("__init__", "from_db", "__new__")

_SAVING = ("call:save", "call:asave")


def check_unsaved(program: Program, module: Module) -> Iterator[Verdict]:
    """Each write of such an attribute, and the reads that only the model's own writes hide."""
    for key in module.keys_starting("store:", "use:"):
        kind, _, name = key.partition(":")
        if not _is_ever_saved(program, name):
            continue
        for scope in module.scopes_with(key):
            writes = [store.target for store in stores_in(scope, name)]
            for _, use in scope.each(writes if kind == "store" else scope.body.reads, v.Attr):
                is_set = kind == "use" and any(scope.values[w].line <= use.line for w in writes)
                if use.name == name and not is_set:
                    yield from _check_use(program, scope, use, is_write=kind == "store")


def _check_use(program: Program, scope: Scope, use: v.Attr, *, is_write: bool) -> Iterator[Verdict]:
    name, models = use.name, [row.cls for row in rows_at(program, scope, use.base)]
    places = [taken_for_field(program, model, name) for model in models]
    if not places or None in places:
        return
    model = models[0]
    if is_write or any(self_stores(program, cls, name) for cls in lineage(program, model)):
        outcome = "this value is never saved" if is_write else "a row that is loaded lacks it"
        yield Miswiring(
            message=f"`{model.name}` has no field `{name}`, so {outcome}",
            location=scope.head(use),
            subject=f"{model.name}.{name}",
            use=(scope, use),
            evidence=(
                Evidence(f"`{model.name}` is defined here", model.name_location),
                Evidence("it is taken for a field here", places[0]),
            ),
            name=name,
            choices=tuple(fields_of(program, model)),
            help="use a field of the model, or add one",
            is_certain=False,
            is_harmless=scope.module.is_test and "use:" + name not in scope.module.facts.index,
            fails_anywhere=True,
        )


@query(on_cycle=None)
def taken_for_field(program: Program, model: Scope, name: str) -> Location | None:
    """Where a name that a model lacks, though it is written and saved, is used as a field."""
    if not (is_model(program, model) and model.module.in_project and _is_ever_saved(program, name)):
        return None
    for cls in (model, *subclasses(program, model)):
        family = known_ancestors(program, cls)
        if (
            any(name in base.body.bindings for base in family)
            or model_member(program, Instance(cls, exact=True), name) is not None
            or model_may_have(program, cls, name, is_called=False)
            or overriding(program, family, "__getattr__", "__setattr__")
            or any(
                s.scope.name in _MAKING_A_ROW for c in family for s in self_stores(program, c, name)
            )
            or hierarchy_doubt(program, cls, Wanted(name)) not in (None, Doubt.ELSEWHERE)
        ):
            return None
    return _in_migration(program, model, name) or _as_keyword(program, model, name)


@query(on_cycle=False)
def _is_ever_saved(program: Program, name: str) -> bool:
    """Whether some function writes the attribute and then saves the same object."""
    return any(
        method.name in ("save", "asave")
        and call.func > store.target
        and store.scope.path(method.base) == store.scope.path(store.base) != ""
        for scope in program.project.scopes_with("store:" + name)
        if any(scope.number in scope.module.facts.index.get(key, ()) for key in _SAVING)
        for store in stores_in(scope, name)
        for _, call in store.scope.calls()
        if (method := store.scope.get(call.func, v.Attr))
    )


def _in_migration(program: Program, model: Scope, name: str) -> Location | None:
    """It is, or once was, a field there."""
    for scope in program.project.scopes_with("text:" + name):
        for _, call in scope.calls() if scope.kind == "class" else ():
            operation = scope.last_name(call.func)
            if operation in ("AddField", "CreateModel"):
                own = "model_name" if operation == "AddField" else "name"
                if str(scope.literal(scope.argument(call, 0, own))).lower() == model.name.lower():
                    listed = scope.get(scope.argument(call, 1, "fields"), v.Display)
                    pairs = scope.each(listed.items if listed else (), v.Display)
                    given = (
                        scope.argument(call, 1, "name"),
                        *(p.items[0] for _, p in pairs if p.items),
                    )
                    if found := [text for text in given if scope.literal(text) == name]:
                        return scope.head(found[0])
    return None


def _as_keyword(program: Program, model: Scope, name: str) -> Location | None:
    if overriding(program, ancestry(program, model), "__init__"):
        return None
    for callee in (model.name, *_TAKING_FIELDS):
        for scope, call in calls_spelled(program, callee):
            given = scope.argument(call, None, name)
            for atom in type_of(program, scope, call.func) if given != NONE else ():
                holder = (
                    atom.receiver
                    if type(atom) is Function and is_of_django(atom.scopes[-1])
                    else None
                )
                models = [row.cls for row in models_in(program, holder)] if holder else []
                if models == [model] or (type(atom) is ClassValue and atom.cls is model):
                    return scope.head(given)
    return None
