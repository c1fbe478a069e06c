"""What the operations of Django's migrations do to tables."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from smellscan.core.location import Location
from smellscan.dataflow.evaluate import WILDCARD, Evaluator, constant
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.arguments import assigned
from smellscan.frameworks.sql.catalog import Action, Change
from smellscan.frameworks.sql.declared import run_changes
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope

_ON_FIELDS = ("AddField", "AlterField", "RemoveField", "RenameField")
_ON_MODELS = ("DeleteModel", "RenameModel", "AlterModelTable", "AlterOrderWithRespectTo")
# How the names end of the operations that leave tables and columns alone.
_HARMLESS = (
    *("Index", "Constraint", "Together", "Extension", "Collation", "Comment", "Options"),
    *("Concurrently", "NotValid", "Managers", "RunPython"),
)


class _Field(Struct, frozen=True):
    """How a field is stored, given its name."""

    column: str  # `db_column`, or the `db_table` of a link table
    suffixes: tuple[str, ...]  # of its columns. For a class of the project's, all that it may have
    is_link: bool


class _Model(Struct):
    table: str
    fields: dict[str, _Field]


def listed(scope: Scope, value: Id) -> list[Id]:
    """The items of a list that is written out. NONE stands for the rest of any other."""
    if value == NONE:
        return []
    origin = scope.origin(value)
    if (both := scope.get(origin, v.Binary)) and both.op == "+":
        return [*listed(scope, both.left), *listed(scope, both.right)]
    display = scope.get(origin, v.Display)
    is_changed = any(
        scope.last_name(call) in ("append", "insert", "extend") for call in scope.body.calls
    )
    return [*display.items, *[NONE] * is_changed] if display else [NONE]


class Replay:
    """The state of the models, as migrations are applied to it one by one."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._models: dict[str, _Model] = {}  # by "label_name"

    def migrate(self, label: str, cls: Scope) -> Iterator[Change]:
        """Apply one migration."""
        return self._apply(label.lower(), cls, assigned(cls, "operations"))

    def _apply(self, label: str, scope: Scope, operations: Id) -> Iterator[Change]:
        for item in listed(scope, operations):
            call = scope.get(item, v.Call)
            name = scope.last_name(item) if call else ""
            if call and name == "CreateModel":
                yield from self._create(label, scope, call)
            elif call and name in _ON_FIELDS:
                yield from self._on_field(label, scope, call, name)
            elif call and name in _ON_MODELS:
                yield from self._on_model(label, scope, call, name)
            elif call and name in ("RunSQL", "SeparateDatabaseAndState"):
                yield from self._separately(label, scope, call, name == "RunSQL")
            elif not name.endswith(_HARMLESS) or (name == "RunPython" and _edits_schema(scope)):
                place = scope.head(item) if item != NONE else scope.name_location
                yield Change(Action.CREATE, f"{label}_{WILDCARD}", place)
                for key, model in self._models.items():
                    if key.startswith(label + "_"):
                        yield Change(Action.ADD, model.table, place, (WILDCARD,))

    def _separately(self, label: str, scope: Scope, call: v.Call, is_sql: bool) -> Iterator[Change]:
        """The state is taken at its word for what there is, but not for what is gone."""
        first = scope.argument(call, 0, "sql" if is_sql else "database_operations")
        if is_sql:
            run = Evaluator(self.program, scope)
            for text in listed(scope, first) if scope.get(first, v.Display) else [first]:
                yield from run_changes(run, text, is_sure=True) if text != NONE else ()
        else:
            yield from self._apply(label, scope, first)
        state = scope.argument(call, 2 if is_sql else 1, "state_operations")
        yield from (replace(change, is_sure=False) for change in self._apply(label, scope, state))

    def _text(self, scope: Scope, value: Id) -> str:
        found = constant(self.program, scope, value) if value != NONE else None
        return found.lower() if isinstance(found, str) else "" if found is None else WILDCARD

    def _create(self, label: str, scope: Scope, call: v.Call) -> Iterator[Change]:
        key = f"{label}_{self._text(scope, scope.argument(call, 0, 'name'))}"
        written = scope.get(scope.argument(call, 2, "options"), v.DictDisplay)
        pairs = zip(written.keys, written.items, strict=True) if written else ()
        options = {scope.literal(name): value for name, value in pairs}
        table = self._text(scope, options.get("db_table", NONE)) or key
        model = self._models[key] = _Model(table, {})
        place = scope.head(call)
        is_unmanaged = scope.literal(options.get("managed", NONE)) is False
        extra = ("_order",) * ("order_with_respect_to" in options) + (WILDCARD,) * is_unmanaged
        if not scope.literal(options.get("proxy", NONE)):
            yield Change(Action.CREATE, table, place, extra)
        for item in listed(scope, scope.argument(call, 1, "fields")):
            pair = listed(scope, item)
            name, field = pair if len(pair) == 2 else (NONE, NONE)
            name_text = self._text(scope, name) or WILDCARD
            model.fields[name_text] = self._field(scope, field)
            yield from _added(model, name_text, place)

    def _field(self, scope: Scope, value: Id) -> _Field:
        call = scope.get(scope.origin(value), v.Call)
        if call is None:
            return _Field("", (WILDCARD,), True)
        kind = scope.last_name(call.func)
        column = self._text(scope, scope.argument(call, None, "db_column"))
        if kind == "ManyToManyField":
            has_own_table = scope.argument(call, None, "through") == NONE
            table = self._text(scope, scope.argument(call, None, "db_table"))
            return _Field(table, (), has_own_table)
        if kind in ("ForeignKey", "OneToOneField"):
            return _Field(column, ("_id",), False)
        is_related = scope.argument(call, None, "to") != NONE
        return _Field(column, ("", "_id") if is_related else ("",), is_related)

    def _on_field(self, label: str, scope: Scope, call: v.Call, kind: str) -> Iterator[Change]:
        key = f"{label}_{self._text(scope, scope.argument(call, 0, 'model_name'))}"
        model, place = self._models.setdefault(key, _Model(key, {})), scope.head(call)
        is_rename = kind == "RenameField"
        name = self._text(scope, scope.argument(call, 1, "old_name" if is_rename else "name"))
        third = scope.argument(call, 2, "new_name" if is_rename else "field")
        old = model.fields.get(name)
        if old:
            yield Change(Action.DROP_COLUMN, model.table, place, _columns(model, name))
            if old.is_link:
                yield Change(Action.DROP, _link_table(model, name), place)
            del model.fields[name]
        if is_rename:
            name = self._text(scope, third)
            model.fields[name] = old or self._field(scope, NONE)
        elif kind != "RemoveField":
            model.fields[name] = self._field(scope, third)
        if name in model.fields:
            yield from _added(model, name, place)

    def _on_model(self, label: str, scope: Scope, call: v.Call, kind: str) -> Iterator[Change]:
        is_rename = kind == "RenameModel"
        name = self._text(scope, scope.argument(call, 0, "old_name" if is_rename else "name"))
        key, place = f"{label}_{name}", scope.head(call)
        model = self._models.pop(key, _Model(key, {}))
        second = self._text(scope, scope.argument(call, 1, "new_name" if is_rename else "table"))
        if kind == "AlterOrderWithRespectTo":
            self._models[key] = model
            yield Change(Action.ADD, model.table, place, ("_order",))
            return
        links = [name for name, field in model.fields.items() if field.is_link]
        before = [model.table, *(_link_table(model, link) for link in links)]
        if kind == "DeleteModel":
            yield from (Change(Action.DROP, table, place) for table in before)
            return
        if is_rename:
            model.table = f"{label}_{second}" if model.table == key else model.table
        else:
            model.table = second or key
        self._models[f"{label}_{second}" if is_rename else key] = model
        after = [model.table, *(_link_table(model, link) for link in links)]
        for old, new in zip(before, after, strict=True):
            yield Change(Action.RENAME, old, place, new_name=new)


def _edits_schema(cls: Scope) -> bool:
    return any(key in cls.module.facts.index for key in ("call:add_field", "call:create_model"))


def _columns(model: _Model, name: str) -> tuple[str, ...]:
    field = model.fields[name]
    return tuple(field.column or name + suffix for suffix in field.suffixes)


def _link_table(model: _Model, name: str) -> str:
    field = model.fields[name]
    return field.column if field.column and not field.suffixes else f"{model.table}_{name}"


def _added(model: _Model, name: str, place: Location) -> Iterator[Change]:
    """A link table's columns follow the names of two models, so they are left to the models."""
    yield Change(Action.ADD, model.table, place, _columns(model, name))
    if model.fields[name].is_link:
        yield Change(Action.CREATE, _link_table(model, name), place, (WILDCARD,))
