"""The tables and columns that a statement names, against the project's schema."""

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

from msgspec import Struct

from smellscan.core.exemption import Reason
from smellscan.core.spelling import suggest
from smellscan.dataflow.evaluate import WILDCARD, overlap
from smellscan.frameworks.sql.catalog import Catalog
from smellscan.frameworks.sql.tokens import HOLE, Token

if TYPE_CHECKING:
    from smellscan.frameworks.sql.references import Names

# Words that are no column of a table: SQL's own, and the columns that a database adds.
_KEYWORD_TEXT = """
    select from where and or not null is in as on by order group having limit offset asc desc
    insert into values update set delete distinct join left right inner outer cross full using
    like ilike glob between exists case when then else end union all true false conflict do nothing
    returning replace ignore with create index unique if default interval collate nocase escape for
    current_timestamp current_date current_time current_user session_user current_schema
    current_role localtime localtimestamp sysdate systimestamp rownum rowid _rowid_ oid ctid xmin
    xmax cmin cmax tableoid
"""
_KEYWORDS = frozenset(_KEYWORD_TEXT.split())
_UNITS = frozenset({"year", "quarter", "month", "week", "day", "hour", "minute", "second", "user"})
_BEFORE_TABLE = ("from", "join", "into", "update")
_ENDS_OPERAND = frozenset({")", "null", "true", "false", "asc", "desc", "end"})


class Spared(Reason):
    """Why a name that the schema lacks may be there when the query runs."""

    OPEN_TABLE = "open-table"
    OTHER_DATABASE = "other-database"
    OTHER_TIME = "other-time"
    PROBED = "probed"


class Missing(Struct, frozen=True):
    """A column that none of some tables has; or, without a column, a table."""

    tables: tuple[str, ...]
    column: str = ""
    choices: tuple[str, ...] = ()
    doubt: Spared | None = None
    is_on_all_paths: bool = True

    @property
    def name(self) -> str:
        """Of what is missing."""
        return self.column or self.tables[0]


def tables_after_keywords(statement: list[Token]) -> set[str]:
    """The names that stand where a table would, as far as tokens show."""
    return {
        token.name
        for before, token in pairwise(statement)
        if before.word in _BEFORE_TABLE and token.kind != "mark" and token.word not in _KEYWORDS
    }


def missing_names(statement: list[Token], catalog: Catalog, dialect: str) -> Iterator[Missing]:
    """What the schema lacks. Only a statement that may name such a thing is parsed."""
    if not _is_suspect(statement, catalog):
        return
    from smellscan.frameworks.sql.references import names_in

    names = names_in(_for_parser(statement), dialect)
    if names is None:
        return
    foreign = [table for table in names.tables if table not in catalog.created]
    for table in foreign:
        yield from _missing_table(table, names, catalog)
    found: set[str] = set()
    lacking = []
    for reference in names.references:
        column, tables = reference.column, reference.tables
        is_text = reference.may_be_text and dialect != "postgres"
        if is_text or column in _KEYWORDS or any(table in foreign for table in tables):
            continue
        columns = frozenset().union(*map(catalog.columns_of, tables))
        if column in columns:
            found.add(column)
        elif column not in _UNITS or not _is_argument(statement, column):
            lacking.append((column, tables, columns))
    tolerated = max(len(found), not foreign)
    is_elsewhere = len({column for column, _, _ in lacking}) > tolerated
    for column, tables, columns in lacking:
        is_open = overlap([column], columns)
        doubt = Spared.OPEN_TABLE if is_open else Spared.OTHER_DATABASE if is_elsewhere else None
        yield Missing(tables, column, tuple(sorted(columns)), doubt)


def _is_argument(statement: list[Token], word: str) -> bool:
    """As the unit in `DATEADD(day, ...)`."""
    return any(before.text == "(" and token.word == word for before, token in pairwise(statement))


def _missing_table(table: str, names: "Names", catalog: Catalog) -> Iterator[Missing]:
    """A table may be made elsewhere, unless a migration removed it or it is a slip."""
    if catalog.may_have(table):
        return
    columns = {each.column for each in names.references if each.tables == (table,)}
    fitting = [name for name in _near(table, catalog) if columns <= catalog.columns_of(name)]
    if (table, "") in catalog.removed or (fitting and len(columns) > 1):
        yield Missing((table,), choices=tuple(fitting))


def _near(table: str, catalog: Catalog) -> list[str]:
    slip = suggest(table, catalog.created, lambda _: True).fix
    return [slip] if slip else []


def _is_suspect(statement: list[Token], catalog: Catalog) -> bool:
    """Whether it has a word that the tables which it mentions do not account for."""
    named = [token for token in statement if token.kind in ("word", "quoted")]
    tables = {token.name for token in named} & catalog.created.keys()
    for table in tables_after_keywords(statement) - tables:
        if (table, "") in catalog.removed or _near(table, catalog):
            return True
    if len(tables) != 1:
        return bool(tables)
    accounted = _KEYWORDS | tables | catalog.columns_of(*tables)
    edged = [statement[0], *statement, statement[0]]
    return any(
        token.kind in ("word", "quoted")
        and token.name not in accounted
        and not token.text[0].isdigit()
        and WILDCARD not in token.text
        and before.word not in ("as", "::", *tables)
        and after.text not in ("(", ".")
        for before, token, after in zip(edged, statement, edged[2:], strict=False)
    )


def _for_parser(statement: list[Token]) -> str:
    """Each placeholder is `?`. A hole is a name, or is left out where it must be a clause."""
    parts, end, last, is_past_tables = [], statement[0].start, statement[0], False
    for token in statement:
        text = "?" if token.kind == "placeholder" else token.text
        follows_operand = last.word in _ENDS_OPERAND or (
            last.kind != "mark" and last.word not in _KEYWORDS
        )
        if is_past_tables and follows_operand and not text.strip(WILDCARD):
            text = " "
        is_past_tables |= token.word == "where"
        parts.append(" " * (token.start > end) + text.replace(WILDCARD, HOLE))
        end, last = token.end, token
    return "".join(parts)
