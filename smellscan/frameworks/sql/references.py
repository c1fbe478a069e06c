"""The columns that a query names, each with the tables that it could come from."""

import logging
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import sqlglot
from msgspec import Struct
from sqlglot import exp

from smellscan.frameworks.sql.tokens import HOLE

_ANY_DIALECT = ("postgres", "sqlite", "mysql")
_OWN_SCHEMAS = ("", "main", "public", "dbo")
_BLOCKS = (exp.Select, exp.Update, exp.Delete, exp.Insert, exp.Create)
_UNKNOWN = ""  # in place of a table: a subquery, a function, a hole

logging.getLogger("sqlglot").setLevel(logging.CRITICAL)  # it warns of all that it cannot parse


class Reference(Struct, frozen=True):
    """A column, which one of `tables` must have."""

    column: str
    tables: tuple[str, ...]
    may_be_text: bool = False  # it is in double quotes, which some databases take for a string


class Names(Struct, frozen=True):
    """What a statement names, in lower case."""

    tables: tuple[str, ...] = ()
    references: tuple[Reference, ...] = ()


@lru_cache(maxsize=4096)
def names_in(text: str, dialect: str) -> Names | None:
    """None if it does not parse. It depends on the text alone, so it outlasts any edit."""
    for name in (dialect,) if dialect else _ANY_DIALECT:
        try:
            tree = sqlglot.parse_one(text, read=name)
        except Exception:  # its parser also fails with Python's own exceptions
            continue
        if isinstance(tree, exp.Expression) and not isinstance(tree, exp.Command):
            return _Statement(tree).names()
    return None


class _Statement:
    def __init__(self, tree: exp.Expression) -> None:
        self._tree = tree
        self._views = {view.alias.lower() for view in tree.find_all(exp.CTE)}
        self._aliases = list(tree.find_all(exp.Alias))
        self._windows = {window.name.lower() for window in tree.find_all(exp.Window)}

    def names(self) -> Names:
        blocks = self._tree.find_all(*_BLOCKS)
        tables = (table for block in blocks for table in self._sources(block).values())
        references = (*self._inserted(), *map(self._reference, self._tree.find_all(exp.Column)))
        known = (
            found
            for found in references
            if found and found.tables and _UNKNOWN not in found.tables and HOLE not in found.column
        )
        return Names(tuple(dict.fromkeys(filter(None, tables))), tuple(dict.fromkeys(known)))

    def _inserted(self) -> Iterator[Reference]:
        for insert in self._tree.find_all(exp.Insert):
            if isinstance(insert.this, exp.Schema):
                table = self._table(insert.this.this)
                yield from (
                    Reference(name.name.lower(), (table,)) for name in insert.this.expressions
                )

    def _reference(self, column: exp.Column) -> Reference | None:
        name, qualifier = column.name.lower(), column.table.lower()
        if not isinstance(column.this, exp.Identifier) or column.args.get("db"):
            return None
        visible = list(self._visible(column))
        if qualifier:
            tables = [sources[qualifier] for sources in visible if qualifier in sources]
            return Reference(name, tuple(tables[:1]))
        if name in self._windows or any(name in sources for sources in visible):  # a whole row
            return None
        if self._may_be_alias(column) or column.find_ancestor(exp.Lambda):
            return None
        tables = [table for sources in visible for table in sources.values()]
        is_target = isinstance(column.parent, exp.EQ) and column.arg_key == "this"
        is_target = is_target and isinstance(column.parent and column.parent.parent, exp.Update)
        return Reference(name, tuple(dict.fromkeys(tables)), column.this.quoted and not is_target)

    def _may_be_alias(self, column: exp.Column) -> bool:
        """A hole among the results may define any. None is in scope in its own definition."""
        name, own = column.name.lower(), column.find_ancestor(exp.Alias)
        if any(alias.alias.lower() == name and alias is not own for alias in self._aliases):
            return True
        clause = column.find_ancestor(exp.Order, exp.Group, exp.Having)
        select = clause.parent if clause else None
        return isinstance(select, exp.Select) and any(
            HOLE in result.alias_or_name for result in select.expressions
        )

    def _visible(self, column: exp.Column) -> Iterator[dict[str, str]]:
        """The sources of each block around it that it can see, from the innermost."""
        node: Any = column
        is_hidden = False
        while parent := node.parent:
            if isinstance(parent, exp.SetOperation) and node.arg_key not in ("this", "expression"):
                return
            if isinstance(parent, (exp.From, exp.Join)) and isinstance(node, exp.Subquery):
                is_hidden = node.arg_key == "this"
            is_hidden |= isinstance(parent, exp.With)
            is_hidden |= isinstance(parent, exp.Insert) and node.arg_key == "expression"
            if isinstance(parent, _BLOCKS):
                if not is_hidden:
                    yield self._sources(parent)
                is_hidden = False
            node = parent

    def _sources(self, block: exp.Expression) -> dict[str, str]:
        """Each table of a block, by the name that it goes by there."""
        pending = [
            child
            for child in block.iter_expressions()
            if isinstance(child, (exp.From, exp.Join, exp.Lateral))
            or (child.arg_key in ("this", "using") and not isinstance(block, exp.Select))
        ]
        sources: dict[str, str] = {}
        for node in pending:
            if isinstance(node, (exp.From, exp.Join, exp.Schema)):
                pending.append(node.this)
            elif isinstance(node, exp.Index):
                pending += filter(None, [node.args.get("table")])
            else:
                pending += node.args.get("joins") or ()
                sources[node.alias_or_name.lower()] = self._table(node)
        if isinstance(block, exp.Insert) and sources:
            sources["excluded"] = next(iter(sources.values()))
        return sources

    def _table(self, node: exp.Expression) -> str:
        if not isinstance(node, exp.Table) or not isinstance(node.this, exp.Identifier):
            return _UNKNOWN
        name = node.name.lower()
        is_changed = node.alias_column_names or node.args.get("pivots") or HOLE in name + node.alias
        is_other = name in self._views or node.db.lower() not in _OWN_SCHEMAS
        return _UNKNOWN if is_changed or is_other else name
