"""The columns of a DataFrame, where the call that makes it lists them, and of those it leads to."""

from collections.abc import Sequence
from functools import partial

from smellscan.absence.library_search import package_of
from smellscan.dataflow.keys.lasting import stays_without
from smellscan.dataflow.keys.making import making_of
from smellscan.dataflow.records import record_of
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.framework import Keys, Model
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.annotations import instance_of
from smellscan.program.types.fields import options_of
from smellscan.program.types.members import attribute_type, shows_member
from smellscan.program.types.model import ClassValue, Evaluator, Instance, Type

_LISTING = {"DataFrame": "columns", "read_csv": "usecols", "read_parquet": "columns"}
# The methods whose result has the columns of their frame, or some that their arguments show.
_DERIVING = (
    *("copy", "head", "tail", "sample", "query", "nlargest", "nsmallest", "drop_duplicates"),
    *("dropna", "fillna", "ffill", "bfill", "astype", "round", "sort_values", "sort_index"),
    *("assign", "drop", "rename", "reset_index"),
)
_RENAMING = ("", "inplace", "parse_dates", "names")
_HANDING_OVER = ("insert", "pipe", "__setitem__", "update")


class Pandas(Model):
    """pandas."""

    def member(self, types: Evaluator, owner: Instance | ClassValue, name: str) -> Type | None:
        """`frame[key]` may be a frame or a column, and is a column where its `str` is read."""
        if name != "str" or type(owner) is not Instance or owner.cls.name != "DataFrame":
            return None
        return attribute_type(types, instance_of(types.program, "pandas.Series"), name)

    def keys(
        self, program: Program, scope: Scope, call: v.Call, path: Sequence[object]
    ) -> Keys | None:
        """The listed columns, or the keys of the dicts that a frame is made of."""
        maker = scope.last_name(call.func)
        if path or maker not in (*_LISTING, *_DERIVING):
            return None
        if maker in _DERIVING:
            return _frame(program, _derived(program, scope, call))
        words = {word.name: word.value for _, word in scope.each(call.keywords, v.Keyword)}
        if f"pandas.{maker}" not in dotted_names(program, scope, call.func) or any(
            name in words for name in _RENAMING
        ):
            return None
        names: list[object] = []
        if listed := scope.get(words.get(_LISTING[maker], NONE), v.Display):
            names = [scope.literal(item) for item in listed.items]
        elif maker == "DataFrame" and "columns" not in words and len(call.args) < 3:
            names = _keys_of_data(program, scope, scope.argument(call, 0, "data"))
        return _frame(program, names)


def _frame(program: Program, names: list[object]) -> Keys | None:
    columns = tuple(name for name in names if isinstance(name, str))
    if not columns or len(columns) < len(names):
        return None
    return Keys("the DataFrame", columns, "column", partial(_keeps_columns, program, columns))


def _derived(program: Program, scope: Scope, call: v.Call) -> list[object]:
    """The columns that a method's result may have, from those of the frame that it is called on."""
    method = scope.get(call.func, v.Attr)
    making = making_of(program, scope, method.base, ()) if method else None
    if not (method and making and all(it.given and it.given.survives for it in making.layouts)):
        return []
    words = {word.name: word.value for _, word in scope.each(call.keywords, v.Keyword)}
    if (
        "" in words
        or "inplace" in words
        or not stays_without(program, making, ..., (scope, method.base))
    ):
        return []
    names = making.keys
    if method.name == "assign":
        return [*names, *words]
    if method.name == "reset_index":
        return names if scope.literal(words.get("drop", NONE)) is True else []
    if method.name == "rename":
        mapping = scope.get(words.get("columns", NONE), v.DictDisplay)
        old = [scope.literal(key) for key in mapping.keys] if mapping else [None]
        new = dict(zip(old, map(scope.literal, mapping.items), strict=True)) if mapping else {}
        return [] if None in old else [new.get(name, name) for name in names]
    listed = scope.get(words.get("columns", NONE), v.Display) if method.name == "drop" else None
    dropped = [scope.literal(item) for item in listed.items] if listed else []
    return [name for name in names if name not in dropped]


def _keys_of_data(program: Program, scope: Scope, data: Id) -> list[object]:
    """Those of a dict of columns, or of a list of rows, that is written in the call."""
    rows = scope.get(data, v.Display)
    names: list[object] = []
    for part in rows.items if rows else [data]:
        record = record_of(program, scope, part) if scope.get(part, v.DictDisplay) else None
        if record is None:
            return []
        names += record.keys
    return names


def _keeps_columns(program: Program, columns: tuple[str, ...], scope: Scope, use: Id) -> bool:
    """pandas makes a new frame, unless it is told not to."""
    if not scope.module.in_project:
        return package_of(scope) == "pandas"
    if member := scope.get(use, v.Attr):  # another package's accessor may add columns
        is_stored = any(store.target == use for store in scope.body.stores)
        is_own = shows_member(program, instance_of(program, "pandas.DataFrame")[0], member.name)
        return not is_stored and (is_own or member.name in columns)
    call = scope.get(use, v.Call)
    if call is None or scope.last_name(use) in _HANDING_OVER:
        return False
    is_own = any(name.startswith("pandas.") for name in dotted_names(program, scope, use))
    return is_own and options_of(scope, use).keys().isdisjoint(("", "inplace"))


MODEL = Pandas()
