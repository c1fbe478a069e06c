"""Alembic's revisions: which of them form one graph, and what upgrading does to the tables."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from posixpath import basename, dirname, join, normpath

from smellscan.core.patterns import regex
from smellscan.dataflow.evaluate import (
    ANYTHING,
    WILDCARD,
    Evaluator,
    Items,
    constants,
    only,
    patterns,
)
from smellscan.environment.manifests.documents import toml_if_sound, value_at
from smellscan.environment.manifests.model import decoded
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.arguments import assigned
from smellscan.frameworks.migrations import History, Link, Migration, Migrator, in_order
from smellscan.frameworks.sql.catalog import Action, Change
from smellscan.frameworks.sql.declared import entered, run_changes
from smellscan.program.calls.callgraph import callees, callers
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

_LOCATIONS = regex(r"(?m)^version_locations\s*[=:]\s*(.*(?:\n[ \t]+\S.*)*)")
_RECURSIVE = regex(r"(?mi)^recursive_version_locations\s*[=:]\s*true")
_CONSTRAINTS = ("Constraint", "Index")
_OF_EXTENSIONS = ("create_entity", "create_view")
_MAX_DEPTH = 3
_OPERATIONS = {
    "create_table": Action.CREATE,
    "add_column": Action.ADD,
    "drop_column": Action.DROP_COLUMN,
    "alter_column": Action.RENAME_COLUMN,
    "drop_table": Action.DROP,
    "rename_table": Action.RENAME,
}


class Alembic(Migrator):
    """Also under Flask-Migrate."""

    def histories(self, program: Program) -> Sequence[History]:
        return _histories(program)

    def changes(self, program: Program) -> Iterable[Iterable[Change]]:
        for history in _histories(program):
            yield [
                change
                for migration in in_order(history.migrations)
                for function in migration.scope.children
                if function.name.partition("_")[0] == "upgrade"  # `upgrade_NAME` for each database
                for change in _changes(Evaluator(program, function), True, 0)
            ]
        yield _other_changes(program)


@query(on_cycle=())
def _histories(program: Program) -> tuple[History, ...]:
    """A folder that Alembic is not told to read, such as an archive, belongs to none."""
    project = program.project
    files = [path for path in project.files() if path.endswith(".py")]
    homes = _homes(program, sorted(set(map(dirname, files))))
    groups: dict[str, list[Migration | None]] = {}
    for path in files:
        module = project.module(path) if dirname(path) in homes else None
        if module and not module.is_package and not module.is_test:
            bindings = module.scope.body.bindings
            if "down_revision" in bindings or module.facts.problem:
                groups.setdefault(homes[dirname(path)], []).append(_revision(program, module.scope))
    is_set_in_code = bool(project.paths_with("text:version_locations"))
    return tuple(
        History(
            migrations=tuple(filter(None, group)),
            merge_command="alembic merge heads",
            outside=frozenset() if _is_run_here(program, home) else _needed(group),
            is_open=is_set_in_code or None in group,
        )
        for home, group in groups.items()
    )


def _is_run_here(program: Program, home: str) -> bool:
    """Else the revisions may be a plug-in's, which depend on those of its host."""
    return ":" in home or program.project.module(join(dirname(home), "env.py")) is not None


def _needed(group: list[Migration | None]) -> frozenset[str]:
    return frozenset(link.name for migration in filter(None, group) for link in migration.needs)


def _homes(program: Program, folders: list[str]) -> dict[str, str]:
    """For each folder of revisions, a name that it shares with the rest of its graph."""
    homes = {folder: folder for folder in folders if basename(folder) == "versions"}
    for path in program.project.files():
        if not path.endswith((".ini", "pyproject.toml")):
            continue
        settings, is_recursive = _version_locations(path, program.project.read(path) or b"")
        for number, setting in enumerate(settings):
            listed = regex(r"[\w./-]+").findall(setting.replace("%(here)s", "."))
            ends = [normpath(join("/", entry)) for entry in listed]
            homes |= {
                folder: f"{path}:{number}"
                for folder in folders
                if f"/{folder}".endswith(tuple(ends)) and folder.startswith(dirname(path))
            }
        if is_recursive:
            for top in sorted(
                {*homes, *(f.partition("versions/")[0] + "versions" for f in folders)}
            ):
                below = (folder for folder in folders if folder.startswith(top + "/"))
                homes |= dict.fromkeys(below, homes.get(top, top))
    return homes


def _version_locations(path: str, data: bytes) -> tuple[list[str], bool]:
    """The setting of each section that has one, and whether subfolders are searched."""
    if path.endswith(".ini"):
        text = decoded(data)
        return _LOCATIONS.findall(text), bool(_RECURSIVE.search(text))
    table = value_at(toml_if_sound(data), "tool", "alembic")
    listed = value_at(table, "version_locations")
    settings = [" ".join(map(str, listed))] if isinstance(listed, list) else []
    return settings, value_at(table, "recursive_version_locations") is True


def _revision(program: Program, top: Scope) -> Migration | None:
    own, parents, needs, labels = (
        _links(program, top, name)
        for name in ("revision", "down_revision", "depends_on", "branch_labels")
    )
    if not own or parents is None or needs is None or labels is None:
        return None
    return Migration(
        name=own[0].name,
        scope=top,
        location=own[0].location,
        parents_location=top.head(assigned(top, "down_revision")),
        parents=parents,
        needs=needs,
        labels=tuple(label.name for label in labels),
    )


def _links(program: Program, top: Scope, name: str) -> tuple[Link, ...] | None:
    """None where the variable is computed."""
    value = assigned(top, name)
    found = only(constants(program, top, value)) if value != NONE else None
    names = found.scalars if type(found) is Items else () if found is None else (found,)
    if names is None or not all(type(each) is str for each in names):
        return None
    return tuple(Link(each, top.head(value)) for each in names if each)


def _other_changes(program: Program) -> Iterator[Change]:
    """What operations outside the graphs do, as a plug-in's or those at start-up."""
    project = program.project
    paths = {step.location.path for history in _histories(program) for step in history.migrations}
    for key in ("call:add_column", "call:create_table"):
        for scope in project.scopes_with(key):
            module = scope.module
            is_ours = (
                "import:alembic" in module.facts.index or "import:sqlalchemy" in module.facts.index
            )
            if is_ours and module.path not in paths and not module.is_test:
                is_helper = scope.kind == "function" and any(
                    site.scope.module.path in paths for site in callers(program, scope)
                )
                yield from (
                    () if is_helper else _changes(Evaluator(program, scope), False, _MAX_DEPTH)
                )
    for key in ("def:include_object", "def:include_name"):  # these leave some tables to others
        for scope in project.scopes_with(key):
            yield Change(Action.CREATE, WILDCARD, scope.name_location)


def _changes(run: Evaluator, is_sure: bool, depth: int) -> Iterator[Change]:
    """What a function does, with the project's functions that it calls."""
    program, scope = run.program, run.scope
    for call_id, call in scope.calls():
        is_plain = is_sure and all(
            context.kind in (Within.WITH, Within.LOOP) for context in scope.contexts(call)
        )
        name, method = scope.last_name(call_id), scope.get(call.func, v.Attr)
        receiver = scope.path(method.base) if method else ""
        is_ours = receiver.partition(".")[0] not in ("op", "sa")  # only spares resolving these
        sites = callees(program, scope, call_id) if is_ours else []
        if own := [site for site in sites if site.callee.module.in_project]:
            for site in own if depth < _MAX_DEPTH else ():
                yield from _changes(entered(run, site), is_plain, depth + 1)
        elif name in _OPERATIONS:
            yield from _operation(run, call, _OPERATIONS[name], is_plain)
        elif name == "Table" and "call:create" in scope.module.facts.index:
            yield from _operation(run, call, Action.CREATE, False)
        elif name in _OF_EXTENSIONS:
            yield Change(Action.CREATE, WILDCARD, scope.head(call))
        elif name.lower() != "table" and (columns := _given_columns(run, call)):
            # An operation that an extension registers, as GeoAlchemy does.
            for table in _names(run, call.args[0]) if len(call.args) > 2 else ():
                yield Change(Action.CREATE, table, scope.head(call))
            yield Change(Action.ADD, WILDCARD, scope.head(call), columns)
        elif call.args and name != "Column":
            yield from run_changes(run, call.args[0], is_sure=is_plain)


def _operation(run: Evaluator, call: v.Call, action: Action, is_sure: bool) -> Iterator[Change]:
    scope = run.scope
    method = scope.get(call.func, v.Attr)
    block = scope.get(scope.origin(method.base), v.Entered) if method else None
    batch = scope.get(scope.origin(block.manager), v.Call) if block else None
    is_handed_batch = action is Action.ADD and len(call.args) + len(call.keywords) == 1
    if (
        is_handed_batch
        and not batch
        and _column_names(run, scope.argument(call, 0, "column")) == [WILDCARD]
    ):
        return  # another library's method of that name
    keyword = "old_table_name" if action is Action.RENAME else "table_name"
    tables = _names(run, scope.argument(batch or call, 0, keyword))
    first = 0 if batch or is_handed_batch else 1
    columns, new_names = [], [""]
    if action is Action.CREATE:
        parts = call.args[2 if scope.last_name(call.func) == "Table" else 1 :]
        columns = [name for given in parts for name in _column_names(run, given)]
    elif action is Action.ADD:
        columns = _column_names(run, scope.argument(call, first, "column"))
    elif action is Action.RENAME:
        new_names = _names(run, scope.argument(call, 1, "new_table_name"))
    elif action is not Action.DROP:
        columns = _names(run, scope.argument(call, first, "column_name"))
    if action is Action.RENAME_COLUMN:
        renamed = scope.argument(call, None, "new_column_name")
        new_names = _names(run, renamed) if renamed != NONE else []
    is_sure &= len(tables) == 1 or len(columns) <= 1  # else it is not known which go together
    for table, new_name in product(tables, new_names):
        yield Change(action, table, scope.head(call), tuple(columns), new_name, is_sure)


def _given_columns(run: Evaluator, call: v.Call) -> tuple[str, ...]:
    made = (given for given in call.args if run.scope.last_name(given) == "Column")
    return tuple(name for given in made for name in _column_names(run, given))


def _names(run: Evaluator, value: Id) -> list[str]:
    return sorted(name.lower() for name in patterns(run.of(value)) or ANYTHING)


def _column_names(run: Evaluator, value: Id) -> list[str]:
    scope = run.scope
    call = scope.get(scope.origin(value), v.Call)
    made = scope.last_name(call.func) if call else ""
    if call and made == "Column":
        return _names(run, scope.argument(call, 0, "name"))
    return [] if made.endswith(_CONSTRAINTS) else [WILDCARD]


MODEL = Alembic()
