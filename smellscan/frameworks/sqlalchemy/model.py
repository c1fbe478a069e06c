"""SQLAlchemy's answers to the resolver and to the rules about schemas."""

from collections.abc import Iterable, Iterator

from smellscan.facts.values import NONE, Id
from smellscan.frameworks.schema import Column, Orm, Table
from smellscan.frameworks.sqlalchemy import members, queries
from smellscan.frameworks.sqlalchemy.bases import FLASK_MODEL, made_bases
from smellscan.frameworks.sqlalchemy.columns import mapped_column
from smellscan.frameworks.sqlalchemy.criteria import is_criterion
from smellscan.frameworks.sqlalchemy.mapping import (
    DECLARATIVE,
    SQLMODEL,
    Role,
    attributes,
    is_mapped,
)
from smellscan.frameworks.sqlalchemy.names import EXTENSION
from smellscan.frameworks.sqlalchemy.references import check_references
from smellscan.frameworks.sqlalchemy.statements import check_finders, check_statements
from smellscan.frameworks.sqlalchemy.tables import tables
from smellscan.frameworks.sqlalchemy.unsaved import check_lost_columns, check_writes, column_use
from smellscan.frameworks.wiring import Verdict
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.framework import Evaluated
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import ancestor_names
from smellscan.program.types.fields import class_variables, is_annotated_as
from smellscan.program.types.makers import Constructor
from smellscan.program.types.model import Arguments, ClassValue, Evaluator, Function, Instance, Type


class SQLAlchemy(Orm):
    """The declarative mapping in all its styles."""

    roots = (
        *DECLARATIVE,
        FLASK_MODEL,
        SQLMODEL,
        "sqlalchemy.DeclarativeAttributeIntercept",
        "sqlalchemy.DeclarativeMeta",
        "sqlmodel.SQLModelMetaclass",
    )
    field_takers = (
        "sqlalchemy.orm.decl_api.DeclarativeBase",
        "sqlalchemy.orm.decl_api.DeclarativeBaseNoMeta",
        "sqlmodel.main.SQLModel",
    )
    carriers = (queries.QUERY, queries.SELECT)
    untraced_names = queries.UNTRACED

    def result(self, types: Evaluator, function: Function, arguments: Arguments) -> Type | None:
        """Statements, queries and results keep track of their model."""
        return queries.result(types, function, arguments)

    def evaluated(self, program: Program, definition: Scope) -> Iterator[Evaluated]:
        """Those of columns. A relationship's class is looked up in the registry instead."""
        if definition.kind != "class" or not is_mapped(program, definition):
            return
        for field in class_variables(program, definition):
            is_column = (
                "sqlalchemy.mapped_column" in dotted_names(program, definition, field.value)
                if field.value != NONE
                else "__table__" not in definition.body.bindings
            )
            if is_column and is_annotated_as(definition, field, "Mapped"):
                yield Evaluated("SQLAlchemy", definition, field.annotation)

    def untraced_result(self, types: Evaluator, scope: Scope, call_id: Id) -> Type | None:
        """A session is known by what it is given."""
        return queries.untraced_result(types, scope, call_id)

    def member(self, types: Evaluator, owner: Instance | ClassValue, name: str) -> Type | None:
        """Mapped attributes, and what Flask-SQLAlchemy adds."""
        program = types.program
        names = ancestor_names(program, owner.cls)
        if not names.isdisjoint((*DECLARATIVE, SQLMODEL)):
            return members.model_member(types, owner, name)
        if type(owner) is not Instance:
            return None
        if EXTENSION in names:
            return members.lent_member(types, owner, name)
        found = queries.library_member(types, owner, name)
        if found is None and queries.QUERY in names:
            return members.custom_query_member(program, owner, name)
        return found

    def may_add(self, program: Program, cls: Scope, name: str, *, is_called: bool) -> bool:
        """By a mapping that cannot be read."""
        return members.may_add(program, cls, name)

    def constructor(self, program: Program, own: list[Scope], owner: Scope) -> Constructor | None:
        """Any attribute of the class, by keyword."""
        return members.constructor(program, own[0])

    def is_meant_as_field(self, program: Program, cls: Scope, name: str | None) -> bool:
        """A row is given computed names to update its columns; a plain name may be for show."""
        return name is None or column_use(program, cls, name) is not None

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

    def is_criterion(self, program: Program, scope: Scope, value_id: Id) -> bool:
        """A mapped attribute of a class, and comparisons and operators of one."""
        return is_criterion(program, scope, value_id)

    def check_fields(self, program: Program, module: Module) -> Iterable[Verdict]:
        """In declarations, in statements, and in writes to rows."""
        for check in (check_references, check_statements, check_writes):
            yield from check(program, module)

    def check_models(self, program: Program) -> Iterable[Verdict]:
        """The calls of their finders, and the uses of columns that they no longer map."""
        yield from check_finders(program)
        yield from check_lost_columns(program)


MODEL = SQLAlchemy()
