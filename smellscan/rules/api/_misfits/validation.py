"""What the constructor of a validating model needs of its keywords."""

from msgspec.structs import replace

from smellscan.absence.hooks import maker_of
from smellscan.facts import values as v
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.inference import plain_type_of
from smellscan.program.types.model import ClassValue, Instance, Type, is_known, without_none
from smellscan.rules.api._misfits.fields import has_hook_for
from smellscan.rules.api._misfits.needs import ArgumentsTable, Need


def model_made_by(program: Program, scope: Scope, call: v.Call) -> Scope | None:
    """The project's validating model, if a call gives it keywords."""
    callee = plain_type_of(program, scope, call.func) if call.keywords else ()
    only = callee[0] if len(callee) == 1 else None
    if type(only) is not ClassValue or not only.exact or not only.cls.module.in_project:
        return None
    maker = maker_of(program, only.cls)
    return only.cls if maker and maker.validates else None


@query(on_cycle=())
def validated_type(program: Program, model: Scope, name: str) -> Type:
    """What a keyword must be, or be convertible to. Empty if code of the project has a say."""
    maker = maker_of(program, model)
    declared = maker.validated_type(program, model, name) if maker else ()
    is_plain = is_known(declared) and all(
        type(atom) is Instance and _is_checked(program, atom.cls) for atom in without_none(declared)
    )
    return declared if is_plain and not has_hook_for(program, model, name) else ()


def nested_model(program: Program, model: Scope, name: str) -> Scope | None:
    """The one model that a field holds."""
    held = without_none(validated_type(program, model, name))
    only = held[0] if len(held) == 1 else None
    return only.cls if type(only) is Instance and only.cls.module.in_project else None


@query(on_cycle=None)
def field_need(program: Program, model: Scope, name: str) -> Need | None:
    """What a field of one class needs."""
    held = without_none(validated_type(program, model, name))
    if len(held) != 1 or type(held[0]) is not Instance:
        return None
    table, cls = program.knowledge.load(ArgumentsTable), held[0].cls
    if cls.module.in_project:
        need = replace(table.needs["model-field"], classes=(cls.full_name,))
    else:
        need = table.needs[table.fields[cls.full_name]]
    kind = cls.full_name if cls.module.in_project else cls.name  # a namesake is a common cause
    return replace(need, fault=need.fault.format(kind=kind, name=f"{model.name}.{name}"))


def _is_checked(program: Program, cls: Scope) -> bool:
    """Whether it is known what becomes of a value that is given for a class."""
    if not cls.module.in_project:
        return cls.full_name in program.knowledge.load(ArgumentsTable).fields
    maker = maker_of(program, cls)
    return maker is not None and maker.validates_plainly(program, cls)
