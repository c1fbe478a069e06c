"""Managers and querysets, as instances whose type arguments say what they hold.

A queryset's arguments are its models and its rows, as in django-stubs. A manager's are its models,
the queryset that it starts from, and the queryset whose methods it copies.
"""

from msgspec import Struct
from msgspec.structs import replace

from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.django.additions import may_have_unread_fields
from smellscan.frameworks.django.fields import (
    class_at,
    is_abstract,
    is_model,
    is_of_django,
    lineage,
    meta_option,
    overriding,
    source_of,
)
from smellscan.frameworks.django.relations import project_models
from smellscan.program.names.resolution import Binding, library_class, reference_symbols
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.annotations import ANY, instance_of
from smellscan.program.types.classes import ancestor_names, ancestry, is_subclass, known_ancestors
from smellscan.program.types.members import member_type, shows_member
from smellscan.program.types.model import (
    NONE_TYPE,
    Arguments,
    Atom,
    ClassValue,
    Evaluator,
    Function,
    Instance,
    Type,
    Why,
    join,
    unknown,
)

DYNAMIC = unknown(Why.DYNAMIC)
_QUERYSET = "django.db.models.query.QuerySet"
_MANAGER = "django.db.models.manager.Manager"
_MAX_ALIASES = 3
_CHAINING = frozenset(
    """all filter exclude complex_filter order_by reverse distinct none defer only using extra
    annotate alias select_related prefetch_related select_for_update union intersection difference
    fetch_mode get_queryset _chain _clone __or__ __and__ __xor__""".split()  # noqa: SIM905
)
_ONE_ROW = ("get", "earliest", "latest")
_CREATING = ("create", "create_user", "create_superuser", "get_by_natural_key")
_OF_A_RELATION = frozenset(
    """add aadd remove aremove clear aclear set aset through instance field core_filters __call__
    source_field source_field_name target_field target_field_name query_field_name related_val
    prefetch_cache_name symmetrical pk_field_names content_type content_type_field_name pk_val
    object_id_field_name get_prefetch_queryset get_prefetch_querysets""".split()  # noqa: SIM905
)


class Manager(Struct, frozen=True):
    """A manager's class, with those of the queryset that it gives and of the one that it copies."""

    cls: Scope
    queryset: Scope | None
    copied: Scope | None


def is_queryset(program: Program, atom: Atom) -> bool:
    """Whether it is an instance of `QuerySet`."""
    return type(atom) is Instance and "django.QuerySet" in ancestor_names(program, atom.cls)


def is_manager(program: Program, atom: Atom) -> bool:
    """Whether it is an instance of a manager."""
    return type(atom) is Instance and "django.BaseManager" in ancestor_names(program, atom.cls)


@query(on_cycle={})
def managers_of(program: Program, model: Scope) -> dict[str, Manager]:
    """A model's managers, the default first. One that declares none has `objects`."""
    found: dict[str, Manager] = {}
    taken: set[str] = set()
    for cls in known_ancestors(program, model):
        body = source_of(program, cls)
        for name, bindings in body.body.bindings.items() if is_model(program, cls) else ():
            given = [b.value for _, b in body.each(bindings, v.Bound) if b.value != NONE]
            if given and name not in taken:
                taken.add(name)
                managers = {_made(program, body, value_id) for value_id in given}
                if len(managers) == 1 and (manager := managers.pop()):
                    found[name] = manager
    is_given = found or "objects" in taken or may_have_unread_fields(program, model)
    plain = None if is_given else _plain(program)
    return {"objects": plain} if plain else found


def default_manager(program: Program, model: Scope) -> Manager | None:
    """The one from which related managers, views and shortcuts start."""
    managers, name = (
        managers_of(program, model),
        meta_option(program, model, "default_manager_name"),
    )
    if "objects" not in managers and any(
        "objects" in c.body.bindings for c in lineage(program, model)
    ):
        return None
    return managers.get(str(name)) if name else next(iter(managers.values()), None)


def manager_type(manager: Manager | None, model: Instance, *, is_related: bool = False) -> Type:
    """A manager of one model. That of a relation is of a subclass which Django makes."""
    if manager is None:
        return DYNAMIC
    held = ((model,), (Instance(model.cls),))
    queryset = (Instance(manager.queryset, held, exact=True),) if manager.queryset else DYNAMIC
    copied = (Instance(manager.copied, held, exact=True),) if manager.copied else DYNAMIC
    return (Instance(manager.cls, ((model,), queryset, copied), exact=not is_related),)


def made_manager_base(program: Program, scope: Scope, call_id: Id) -> Scope | None:
    """The class that `Manager.from_queryset(...)` derives from."""
    call = scope.get(call_id, v.Call)
    method = scope.get(call.func, v.Attr) if call else None
    base = (
        class_at(program, scope, method.base) if method and method.name == "from_queryset" else None
    )
    return base if base and "django.BaseManager" in ancestor_names(program, base) else None


def models_in(program: Program, atom: Atom) -> tuple[Instance, ...]:
    """The models that a manager or queryset may be of; none if that is not known."""
    if type(atom) is not Instance:
        return ()
    if not atom.args:
        return _hosts(program, atom.cls) if atom.cls.module.in_project else ()
    models = [m for m in atom.args[0] if type(m) is Instance and is_model(program, m.cls)]
    return tuple(models) if len(models) == len(atom.args[0]) else ()


def rows_of(program: Program, queryset: Instance) -> Type:
    """What a loop over it draws. A declaration that names only the model does not say."""
    if len(queryset.args) > 1:
        return queryset.args[1]
    return tuple(Instance(model.cls) for model in models_in(program, queryset)) or ANY


def queryset_from(program: Program, atom: Atom) -> Type:
    """The queryset that a model class, a manager or a queryset stands for."""
    if type(atom) is ClassValue and is_model(program, atom.cls):
        model = Instance(atom.cls, exact=atom.exact)
        atom = manager_type(default_manager(program, atom.cls), model)[0]
    if type(atom) is Instance and is_manager(program, atom):
        return _parts(program, atom)[0]
    return (atom,) if is_queryset(program, atom) else DYNAMIC


def manager_member(types: Evaluator, manager: Instance, name: str) -> Type | None:
    """What a manager copies from its queryset, or has because it serves a relation."""
    program = types.program
    if overriding(program, ancestry(program, manager.cls), name):
        return None
    if name in _OF_A_RELATION and not manager.exact:
        return DYNAMIC
    querysets, copied = _parts(program, manager)
    if name.startswith("__") or name in ("all", "db_manager", "get_queryset"):
        return None
    if type(copied[0]) is not Instance:
        return DYNAMIC
    found = member_type(types, copied[0], name)
    method = found[0] if found else None
    if type(method) is not Function:
        is_readable = all(isinstance(cls, Scope) for cls in ancestry(program, copied[0].cls))
        return None if is_readable and found is None else DYNAMIC
    if name in ("delete", "adelete") and is_of_django(method.scopes[-1]):
        return None
    return member_type(types, querysets[0], name) or DYNAMIC


def manager_may_have(program: Program, cls: Scope, name: str) -> bool:
    """Whether a base of a manager's class copies a method, as `super()` sees it."""
    own = (m for host in _hosts(program, cls) for m in managers_of(program, host.cls).values())
    copied = {manager.copied for manager in own if is_subclass(program, manager.cls, cls)}
    return (
        cls.module.in_project
        and name not in ("delete", "adelete")
        and any(
            queryset is None or shows_member(program, Instance(queryset), name)
            for queryset in copied or {None}
        )
    )


def query_result(program: Program, receiver: Instance, name: str, given: Arguments) -> Type | None:
    """What one of Django's methods of a manager or queryset gives, any `await` aside."""
    created = tuple(Instance(model.cls) for model in models_in(program, receiver)) or DYNAMIC
    if name in _CREATING:
        return created
    if name in ("get_or_create", "update_or_create"):
        pair = instance_of(
            program, "builtins.tuple", created, instance_of(program, "builtins.bool")
        )
        return tuple(replace(a, exact=True, fixed=True) for a in pair if type(a) is Instance)
    if name == "db_manager":
        return (receiver,)
    queryset = queryset_from(program, receiver)[0]
    if type(queryset) is not Instance:
        return DYNAMIC
    if name in _CHAINING:
        return (queryset,)
    if name in ("values", "values_list", "dates", "datetimes"):
        row = instance_of(program, "builtins.dict", exact=True) if name == "values" else ANY
        return (Instance(queryset.cls, (models_in(program, queryset) or ANY, row), queryset.exact),)
    return _row_result(program, queryset, name, given)


def _row_result(program: Program, queryset: Instance, name: str, given: Arguments) -> Type | None:
    rows = rows_of(program, queryset)
    if name == "__getitem__":
        index = given.given(0) or ANY
        kinds = {atom.cls.full_name if type(atom) is Instance else "" for atom in index}
        is_slice = kinds == {"builtins.slice"}
        return (queryset,) if is_slice else rows if kinds == {"builtins.int"} else ANY
    if name in _ONE_ROW or name in ("first", "last"):
        return rows if name in _ONE_ROW else join((rows, NONE_TYPE))
    if name in ("__iter__", "iterator"):
        return instance_of(program, "typing.Iterator", rows)
    if name in ("__aiter__", "aiterator"):
        return instance_of(program, "typing.AsyncIterator", rows)
    if name in ("bulk_create", "in_bulk"):
        holder = ("builtins.list",) if name == "bulk_create" else ("builtins.dict", ANY)
        return instance_of(program, *holder, rows, exact=True)
    plain = {"count": "int", "update": "int", "exists": "bool", "aggregate": "dict"}.get(name)
    return instance_of(program, f"builtins.{plain}", exact=True) if plain else None


def _parts(program: Program, manager: Instance) -> tuple[Type, Type]:
    """A manager's queryset and the one that it copies, also where only its class is known."""
    if len(manager.args) == 3:
        return manager.args[1], manager.args[2]
    hosts = models_in(program, manager)
    ways = {
        (own.queryset, own.copied)
        for host in hosts
        for own in managers_of(program, host.cls).values()
        if is_subclass(program, own.cls, manager.cls)
    }
    if len(ways) != 1:
        return DYNAMIC, DYNAMIC
    held = (hosts, tuple(Instance(host.cls) for host in hosts))
    first, second = ((Instance(cls, held),) if cls else DYNAMIC for cls in ways.pop())
    return first, second


@query(on_cycle=())
def _hosts(program: Program, cls: Scope) -> tuple[Instance, ...]:
    """The models that use one of the project's manager or queryset classes."""
    return tuple(
        Instance(model, exact=not is_abstract(program, model))
        for model in project_models(program)
        if any(
            own and is_subclass(program, own, cls)
            for manager in managers_of(program, model).values()
            for own in (manager.cls, manager.queryset)
        )
    )


def _plain(program: Program, queryset: Scope | None = None) -> Manager | None:
    cls, queryset = library_class(program, _MANAGER), queryset or library_class(program, _QUERYSET)
    return Manager(cls, queryset, queryset) if cls else None


def _unaliased(program: Program, scope: Scope, value_id: Id) -> tuple[Scope, Id]:
    for _ in range(_MAX_ALIASES):
        symbols = reference_symbols(program, scope, value_id)
        # `Base = Base.from_queryset(...)` leaves two bindings, of which importers see the last.
        is_one_name = len({getattr(symbol, "scope", None) for symbol in symbols}) == 1
        alias = symbols[-1] if is_one_name else None
        if (
            type(alias) is not Binding
            or alias.defined
            or not alias.bound
            or alias.bound.value == NONE
        ):
            break
        scope, value_id = alias.scope, alias.bound.value
    return scope, value_id


def _made(program: Program, scope: Scope, value_id: Id) -> Manager | None:
    scope, value_id = _unaliased(program, scope, value_id)
    call = scope.get(value_id, v.Call)
    if call is None:
        return None
    method = scope.get(call.func, v.Attr)
    if method and method.name == "as_manager":
        queryset = _queryset_at(program, scope, method.base)
        is_plain = queryset and not overriding(program, ancestry(program, queryset), "as_manager")
        return _plain(program, queryset) if is_plain else None
    scope, maker = _unaliased(program, scope, call.func)
    cls = made_manager_base(program, scope, maker) or class_at(program, scope, maker)
    if cls is None or "django.BaseManager" not in ancestor_names(program, cls):
        return None
    bases = [(scope, maker)]
    bases += [(c.outer, base) for c in known_ancestors(program, cls) for base in c.header.bases]
    copied = library_class(program, _QUERYSET)
    for home, base in (_unaliased(program, *place) for place in bases):
        if (derived := home.get(base, v.Call)) and made_manager_base(program, home, base):
            copied = _queryset_at(program, home, home.argument(derived, 0, "queryset_class"))
            break
    return Manager(cls, _queryset_class(program, cls, copied), copied)


def _queryset_at(program: Program, scope: Scope, value_id: Id) -> Scope | None:
    """None for a class that only stands in for a queryset."""
    cls = class_at(program, scope, value_id)
    return cls if cls and "django.QuerySet" in ancestor_names(program, cls) else None


def _queryset_class(program: Program, manager: Scope, copied: Scope | None) -> Scope | None:
    """The one that `get_queryset` makes, unless it only refines that of its base."""
    order = ancestry(program, manager)
    if not all(isinstance(cls, Scope) for cls in order) or overriding(
        program, order, "_queryset_class"
    ):
        return None
    for cls in overriding(program, order, "get_queryset"):
        getters = (f for f in source_of(program, cls).children if f.name == "get_queryset")
        calls = [(getter, call) for getter in getters for _, call in getter.calls()]
        classes = filter(None, (class_at(program, getter, call.func) for getter, call in calls))
        made = {cls for cls in classes if is_queryset(program, Instance(cls))}
        if made or not any(getter.last_name(call.func) == "super" for getter, call in calls):
            return made.pop() if len(made) == 1 else None
    return copied
