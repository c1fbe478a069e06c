"""Which of SQLAlchemy's names a reference denotes, installed or not, and `db.Column` too."""

from collections.abc import Iterator

from msgspec import Struct

from smellscan.dataflow.evaluate import constant
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.names.imports import Importable
from smellscan.program.names.resolution import (
    Binding,
    Symbol,
    Unresolved,
    defined_scopes,
    reference_symbols,
    without_aliases,
)
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestor_names

PACKAGES = ("sqlalchemy", "sqlmodel", "flask_sqlalchemy")
EXTENSION = "flask_sqlalchemy.SQLAlchemy"


class Site(Struct, frozen=True):
    """A call of one of SQLAlchemy's functions or classes."""

    scope: Scope
    id: Id
    name: str

    @property
    def call(self) -> v.Call:
        """The call."""
        call = self.scope.get(self.id, v.Call)
        assert call is not None
        return call

    @property
    def is_spread(self) -> bool:
        """Whether `*` or `**` may pass more than is written."""
        scope, call = self.scope, self.call
        keywords = scope.each(call.keywords, v.Keyword)
        return any(scope.each(call.args, v.Starred)) or any(not kw.name for _, kw in keywords)

    def argument(self, position: int | None, name: str = "") -> Id:
        """As `Scope.argument`; also an entry of SQLModel's dicts of further keywords."""
        scope, call = self.scope, self.call
        for bundle in ("sa_column_kwargs", "sa_relationship_kwargs"):
            if (found := entry(scope, scope.argument(call, None, bundle), name)) != NONE:
                return found
        return scope.argument(call, position, name)

    def option(self, program: Program, name: str, position: int | None = None) -> object:
        """The constant that it is given; None if nothing is, `...` if that is not known."""
        argument = self.argument(position, name)
        if argument == NONE:
            return ... if self.is_spread else None
        return constant(program, self.scope, argument)

    def inner(self, program: Program, name: str) -> Iterator["Site"]:
        """Its positional arguments that are calls of something."""
        sites = (site_at(program, self.scope, argument) for argument in self.call.args)
        return (site for site in sites if site and site.name == name)


def entry(scope: Scope, value_id: Id, key: str) -> Id:
    """What a dict that is written out, or `dict(...)`, holds under a key."""
    value = scope.get(scope.origin(value_id), v.Value)
    if type(value) is v.DictDisplay:
        pairs = zip(value.keys, value.items, strict=True)
        return next((item for at, item in pairs if scope.literal(at) == key), NONE)
    return scope.argument(value, None, key) if type(value) is v.Call and key else NONE


def assigned(program: Program, scope: Scope, value_id: Id) -> tuple[Scope, Id]:
    """The expression that a name was given, if it was given just one; else the value itself."""
    if value_id == NONE:
        return scope, value_id
    symbols = without_aliases(program, reference_symbols(program, scope, value_id))
    only = symbols[0] if len(symbols) == 1 else None
    if type(only) is Binding and only.bound and not only.defined and only.bound.value != NONE:
        return only.scope, only.bound.value
    return scope, value_id


def site_at(program: Program, scope: Scope, value_id: Id) -> Site | None:
    """The call that a value is, or that a name was given."""
    scope, value_id = assigned(program, scope, value_id)
    call = scope.get(value_id, v.Call)
    name = library_name(program, scope, call.func) if call else ""
    return Site(scope, value_id, name) if name else None


@query(on_cycle="")
def library_name(program: Program, scope: Scope, value_id: Id) -> str:
    """The last part of the name, if it is SQLAlchemy's; else empty."""
    # The library's own aliases are not followed: stubs have `relationship = RelationshipProperty`.
    names = {_name_of(program, symbol) for symbol in reference_symbols(program, scope, value_id)}
    attribute = scope.get(value_id, v.Attr)
    if attribute and not names:
        is_lent = extension_call(program, scope, attribute.base) is not None
        return attribute.name if is_lent else ""
    return names.pop() if len(names) == 1 else ""


def _name_of(program: Program, symbol: Symbol) -> str:
    if isinstance(symbol, (Unresolved, Importable)):
        return symbol.name.rpartition(".")[2] if symbol.name.partition(".")[0] in PACKAGES else ""
    module, bound = symbol.scope.module, symbol.bound
    if not module.in_project:
        return symbol.name if module.name.partition(".")[0] in PACKAGES else ""
    is_alias = bound and symbol.scope.path(bound.value)  # `Column = db.Column`
    return library_name(program, symbol.scope, bound.value) if bound and is_alias else ""


def extension_call(program: Program, scope: Scope, value_id: Id) -> Site | None:
    """The `SQLAlchemy(...)` that made Flask's `db`."""
    scope, value_id = assigned(program, scope, value_id)
    call = scope.get(value_id, v.Call)
    if call is None:
        return None
    classes = defined_scopes(reference_symbols(program, scope, call.func))
    is_derived = any(EXTENSION in ancestor_names(program, cls) for cls in classes)
    is_made = is_derived or library_name(program, scope, call.func) == "SQLAlchemy"
    return Site(scope, value_id, "SQLAlchemy") if is_made else None
