"""What makes Python refuse a `class` statement."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

from smellscan.core.location import Location
from smellscan.facts import values as v
from smellscan.facts.model import ParameterKind
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.resolution import defined_scopes, reference_symbols, without_aliases
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import (
    ancestor_names,
    ancestry,
    bases,
    known_ancestors,
    metaclass,
    special_form,
    unsubscripted,
)
from smellscan.program.types.fields import (
    class_variables,
    field_call,
    is_annotated_as,
    options_of,
    own_fields,
    record_decorator,
)
from smellscan.rules.api._calls.records import generates_init, is_named_tuple
from smellscan.rules.api._calls.wrappers import is_transparent

_MUTABLE = frozenset({"builtins.list", "builtins.dict", "builtins.set"})
_ENUM_MAKERS = ("enum.EnumMeta", "enum.EnumType")


class Fault(NamedTuple):
    """Why a class cannot be made."""

    cause: str
    location: Location
    help: str


def class_faults(program: Program, cls: Scope) -> Iterator[Fault]:
    """Python stops at the first."""
    if len(cls.header.bases) > 1:
        yield from _order_of_bases(program, cls)
    if cls.header.bases:
        yield from _extended_enum(program, cls)
        if is_named_tuple(program, cls):
            yield from _order_of_tuple(program, cls)
        if "metadata" in cls.body.bindings:
            yield from _reserved_column(program, cls)
    if "__slots__" in cls.body.bindings:
        yield from _slot_conflict(program, cls)
    if _dataclass_options(program, cls) is not None:
        yield from _mutable_default(program, cls)
        if is_as_written(program, cls):
            yield from _mixed_freezing(program, cls)
            yield from _order_of_fields(program, cls)


@query(on_cycle=False)
def is_as_written(program: Program, cls: Scope) -> bool:
    """Whether each base is one known class, and no decorator may have replaced or changed any."""
    order = ancestry(program, cls)
    return all(
        isinstance(base, Scope) and (not base.module.in_project or _is_plain(program, base))
        for base in order
    )


def _is_plain(program: Program, cls: Scope) -> bool:
    outer, record = cls.outer, record_decorator(program, cls)
    for base in cls.header.bases:
        named = reference_symbols(program, outer, unsubscripted(outer, base))
        symbols = without_aliases(program, named)
        if len(symbols) != 1 or not (defined_scopes(symbols) or special_form(symbols[0])):
            return False
    return not cls.module.is_stub and all(
        (record and decorator == record[1]) or is_transparent(program, outer, decorator)
        for decorator in cls.header.decorators
    )


def _order_of_bases(program: Program, cls: Scope) -> Iterator[Fault]:
    """A stub may claim bases that its class lacks, so only builtins and real source count."""
    direct = [base for base in bases(program, cls) if isinstance(base, Scope)]
    sorter: TopologicalSorter[Scope] = TopologicalSorter()
    for order in (direct, *(known_ancestors(program, base) for base in direct)):
        real = (base for base in order if not base.module.is_stub or base.module.name == "builtins")
        for earlier, later in pairwise(real):
            sorter.add(later, earlier)
    try:
        sorter.prepare()
    except CycleError as error:
        meta = metaclass(program, cls)
        if is_as_written(program, cls) and not (isinstance(meta, Scope) and meta.module.in_project):
            names = sorted({f"`{base.name}`" for base in error.args[1]})
            cause = f"its bases ask for {' and '.join(names)} in two different orders"
            yield Fault(
                cause if names[1:] else f"{names[0]} is among its bases twice",
                cls.name_location,
                "list each class before its own bases, or leave those out",
            )


def _extended_enum(program: Program, cls: Scope) -> Iterator[Fault]:
    for base in known_ancestors(program, cls)[1:]:
        if not base.module.in_project or not base.header.bases:
            continue
        meta = metaclass(program, base)
        if not (isinstance(meta, Scope) and meta.full_name in _ENUM_MAKERS):
            continue
        has_members = "_ignore_" not in base.body.bindings and any(
            not member.name.startswith("_")
            and (base.get(member.value, v.Const) or base.last_name(member.value) == "auto")
            for member in class_variables(program, base)
        )
        if has_members and metaclass(program, cls) is meta and is_as_written(program, cls):
            cause = f"the enum `{base.name}` has members, so it cannot be extended"
            yield Fault(cause, cls.name_location, "derive both from an enum without members")


def _reserved_column(program: Program, cls: Scope) -> Iterator[Fault]:
    from smellscan.frameworks.sqlalchemy.mapping import COLUMN_MAKERS, DECLARATIVE, is_mapped

    bound = cls.get(cls.body.bindings["metadata"][-1], v.Bound)
    if bound is None or cls.get(bound.value, v.Call) is None:
        return
    installed = program.libraries.distribution("sqlalchemy")
    if installed is None or not installed.version.startswith(("1.", "2.0.")):
        return  # later ones only warn
    makers = {"sqlalchemy." + name for name in COLUMN_MAKERS}
    if (
        not ancestor_names(program, cls).isdisjoint(DECLARATIVE)
        and makers & dotted_names(program, cls, bound.value)
        and is_mapped(program, cls)
    ):
        advice = 'rename the attribute, and give "metadata" to the column as its name'
        yield Fault("SQLAlchemy reserves the attribute `metadata`", cls.head(bound), advice)


def _slot_conflict(program: Program, cls: Scope) -> Iterator[Fault]:
    slots, *others = cls.body.bindings["__slots__"]
    listed = cls.get(cls.origin(slots), v.Display)
    if others or listed is None or any(each.kind == "del" for each in cls.body.statements):
        return
    for name in map(cls.literal, listed.items):
        for _, bound in cls.each(cls.body.bindings.get(str(name), ()), v.Bound):
            is_set = bound.value != NONE and not bound.context and not bound.name.startswith("__")
            if is_set and metaclass(program, cls) is None and is_as_written(program, cls):
                cause = f"`{name}` is both a slot and an attribute of the class"
                yield Fault(cause, cls.head(bound), "set it in `__init__`, or rename the slot")


def _dataclass_options(program: Program, cls: Scope) -> dict[str, object] | None:
    """The options of `@dataclass`, if it has that decorator and all are written out."""
    record = record_decorator(program, cls) if cls.header.decorators else None
    if record is None or record[0] != "dataclass":
        return None
    given = options_of(cls.outer, record[1])
    options = {name: cls.outer.literal(value) for name, value in given.items()}
    return None if None in options.values() else options


def _mutable_default(program: Program, cls: Scope) -> Iterator[Fault]:
    record = record_decorator(program, cls)
    fields = own_fields(program, cls, *record) if record else None
    for field in class_variables(program, cls) if fields else ():
        call = field_call(program, cls, field)
        default = cls.argument(call, None, "default") if call else field.value
        is_field = field.annotation != NONE and len(cls.body.bindings[field.name]) == 1
        if (
            is_field
            and _is_unhashable(program, cls, default)
            and not any(is_annotated_as(cls, field, form) for form in ("ClassVar", "InitVar"))
        ):
            cause = f"the default of `{field.name}` is mutable"
            yield Fault(cause, cls.head(field), "use `field(default_factory=...)`")


def _is_unhashable(program: Program, scope: Scope, value_id: Id) -> bool:
    value = scope.get(value_id, v.Value)
    if isinstance(value, (v.Display, v.Comprehension)):
        return value.kind in ("list", "set", "dict")
    if type(value) is not v.Call:
        return type(value) is v.DictDisplay
    if _MUTABLE & dotted_names(program, scope, value_id):
        return True
    made = defined_scopes(reference_symbols(program, scope, value.func))
    options = _dataclass_options(program, made[0]) if len(made) == 1 else None
    return (
        options is not None
        and program.libraries.environment.version >= (3, 11)
        and not (options.get("frozen") or options.get("unsafe_hash") or options.get("eq") is False)
        and not made[0].body.bindings.keys() & {"__hash__", "__get__", "__new__"}
        and len(known_ancestors(program, made[0])) == 2
        and is_as_written(program, made[0])
    )


def _mixed_freezing(program: Program, cls: Scope) -> Iterator[Fault]:
    records = [base for base in known_ancestors(program, cls) if record_decorator(program, base)]
    own, *inherited = options = [_dataclass_options(program, base) for base in records]
    if None in options or not inherited:
        return
    is_frozen = bool(own and own.get("frozen"))
    if all(bool(each and each.get("frozen")) != is_frozen for each in inherited):
        frozen, other = (cls, records[1]) if is_frozen else (records[1], cls)
        cause = f"`{frozen.name}` is a frozen dataclass and `{other.name}` is not"
        yield Fault(cause, cls.name_location, "give both the same `frozen`")


def _order_of_tuple(program: Program, cls: Scope) -> Iterator[Fault]:
    fields = [field for field in class_variables(program, cls) if field.annotation != NONE]
    for earlier, later in pairwise(fields):
        is_bare = later.value == NONE and len(cls.body.bindings[later.name]) == 1
        if earlier.value != NONE and is_bare and not (earlier.context or later.context):
            yield _misplaced(later.name, earlier.name, cls.head(later), "")


def _order_of_fields(program: Program, cls: Scope) -> Iterator[Fault]:
    order = known_ancestors(program, cls)
    fields: dict[str, tuple[Scope, bool] | None] = {}  # where each is, and if it has a default
    for base in order[::-1]:
        if record := record_decorator(program, base):
            own = own_fields(program, base, *record)
            if own is None or _dataclass_options(program, base) is None:
                return
            for name, parameter in own.items():
                is_placed = parameter and parameter.kind is ParameterKind.ORDINARY
                fields[name] = (
                    (base, parameter.default != NONE) if parameter and is_placed else None
                )
    defaulted = ""
    for name, field in fields.items() if generates_init(program, cls) else ():
        if field is None:
            continue
        holder, has_default = field
        if has_default and _is_plain_default(program, holder, name):
            defaulted = name
        elif defaulted and not has_default and not any(_sets(base, holder, name) for base in order):
            place = cls.head(cls.body.bindings[name][0]) if holder is cls else cls.name_location
            yield _misplaced(name, defaulted, place, ", or use `kw_only=True`")


def _sets(base: Scope, holder: Scope, name: str) -> bool:
    """A bare annotation takes as its default whatever the class inherits under its name."""
    bounds = base.each(base.body.bindings.get(name, ()), v.Bound)
    return base is not holder and any(bound.value != NONE for _, bound in bounds)


def _is_plain_default(program: Program, cls: Scope, name: str) -> bool:
    """A helper may return a `field()` that has no default, or no place among the arguments."""
    bindings = cls.body.bindings[name]
    bound = cls.get(bindings[0], v.Bound)
    if bound is None or len(bindings) > 1:
        return False
    if field_call(program, cls, bound):
        return options_of(cls, bound.value).keys().isdisjoint(("", "init", "kw_only"))
    return cls.get(bound.value, v.Call) is None


def _misplaced(name: str, defaulted: str, location: Location, other_way: str) -> Fault:
    cause = f"`{name}` has no default, and follows `{defaulted}`, which has one"
    return Fault(cause, location, f"move it up or give it a default{other_way}")
