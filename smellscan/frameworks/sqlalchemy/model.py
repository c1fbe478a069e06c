"""A declarative model has what its classes declare, and the far ends of others' relationships."""

from collections.abc import Iterable

from smellscan.absence.library_search import package_of
from smellscan.dataflow.evaluate import overlap
from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.frameworks.arguments import texts_given
from smellscan.frameworks.schema import Column, Orm, Table
from smellscan.frameworks.sqlalchemy.bases import made_bases
from smellscan.frameworks.sqlalchemy.columns import mapped_column
from smellscan.frameworks.sqlalchemy.mapping import Role, attributes, is_mapped
from smellscan.frameworks.sqlalchemy.tables import tables
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import ancestor_names, known_ancestors, public_names
from smellscan.program.types.model import Instance, Type, Unknown, Why

_GIVEN = ("metadata", "registry", "_sa_instance_state", "_sa_class_manager", "_sa_registry")
# With one of these, columns come from a table or from the database, not from the class body.
_FROM_ELSEWHERE = {"__table__", "__table_cls__", "__mapper_cls__"}
_MAPPING_OPTIONS = {"autoload", "autoload_with", "properties", "column_prefix"}
_NAMING = (("relationship", None, "backref"), ("backref", 0, "name"), ("add_property", 0, "key"))


class SQLAlchemy(Orm):
    """The declarative mapping of version 2, in both its styles."""

    roots = (
        "sqlalchemy.DeclarativeBase",
        "sqlalchemy.DeclarativeAttributeIntercept",
        "sqlalchemy.DeclarativeMeta",
    )

    def may_add(self, program: Program, cls: Scope, name: str, *, is_called: bool) -> bool:
        """By a `backref`, or as a column that is declared away from the class."""
        if name in _GIVEN or "sqlalchemy.DeferredReflection" in ancestor_names(program, cls):
            return True
        own = (one for one in known_ancestors(program, cls) if package_of(one) != "sqlalchemy")
        return any(map(_is_mapped_from_elsewhere, own)) or any(
            overlap({name}, texts_given(program, *naming)) for naming in _NAMING
        )

    def made_bases(self, program: Program, scope: Scope, value_id: Id) -> tuple[Scope, ...]:
        """`declarative_base()`, and Flask's `db.Model`."""
        return made_bases(program, scope, value_id)

    def tables(self, program: Program) -> Iterable[Table]:
        """Those of models, and of `Table(...)`."""
        return tables(program)

    def column(self, program: Program, cls: Scope, name: str) -> Column | None:
        """The column behind an attribute."""
        attribute = attributes(program, cls).get(name) if is_mapped(program, cls) else None
        is_column = attribute and attribute.role is Role.COLUMN
        return mapped_column(program, cls, attribute) if attribute and is_column else None

    def held_value(self, program: Program, declared: Type) -> Type:
        """`Mapped[DateTime]` names the type of the column, which no loaded value has."""
        is_of_column = any(
            type(inner) is Instance
            and "sqlalchemy.TypeEngine" in ancestor_names(program, inner.cls)
            for outer in declared
            if type(outer) is Instance and "sqlalchemy.Mapped" in public_names(outer.cls)
            for argument in outer.args
            for inner in argument
        )
        return (Unknown(Why.DYNAMIC),) if is_of_column else declared


def _is_mapped_from_elsewhere(cls: Scope) -> bool:
    return not _FROM_ELSEWHERE.isdisjoint(cls.body.bindings) or any(
        type(value) is v.Const and value.value in _MAPPING_OPTIONS for value in cls.values
    )


MODEL = SQLAlchemy()
