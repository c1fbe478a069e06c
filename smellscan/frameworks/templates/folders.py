"""Which of the project's folders an expression names."""

from collections.abc import Iterable
from itertools import product
from posixpath import basename, dirname, join, normpath

from smellscan.dataflow.evaluate import WILDCARD, constant, texts
from smellscan.dataflow.trace.moves import Flows
from smellscan.dataflow.trace.origins import origins
from smellscan.dataflow.writes.parts import ITERATED, Path
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.calls.callgraph import dotted_names
from smellscan.program.names.imports import Importable, follow
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

_ROOT = "/\1/"  # stands for the project's own folder
_MAX_PATHS = 16
_JOINING = frozenset(
    {"pathlib.Path", "pathlib.PurePath", "builtins.str", "os.fspath"}
    | {f"os.path.{name}" for name in ("join", "abspath", "realpath", "normpath")}
)
_PATH_METHODS = ("resolve", "absolute", "as_posix", "joinpath")
Folders = list[str | None]  # relative to the root, or absolute in a library; None for any other


def folders_at(program: Program, scope: Scope, value_id: Id, start: str | None = None) -> Folders:
    """What a path, or a list of them, may be. A relative one is from `start`, if that is given."""
    found = origins(Flows(program), scope, value_id).sources
    is_list = any(not each.path and each.scope.get(each.id, v.Display) for each in found)
    starts = [start] if start is not None else _working_folders(scope.module.path)
    folders: Folders = []
    for path in _paths(program, scope, value_id, is_list):
        whole = [normpath(join(_ROOT, base, path)) + "/" for base in starts]
        inside = [each[len(_ROOT) : -1] for each in whole if each.startswith(_ROOT)]
        named = list(dict.fromkeys(inside)) if WILDCARD not in path else []
        # A folder that is not there may be built, unless it is the usual one and was never made.
        is_usual = named and basename(named[0]) == "templates"
        absent = [*named, *[None] * (not is_usual)]
        folders += [each for each in named if each in all_folders(program)] or absent
    return folders


def package_folders(program: Program, scope: Scope, value_id: Id) -> Folders:
    """The folder of the package or module whose name is given."""
    if scope.path(value_id) in ("__name__", "__package__"):
        return [dirname(scope.module.path)]
    name = constant(program, scope, value_id)
    found, missing = follow(program, scope.module, 0, name) if type(name) is str else (None, "")
    return [*homes(program, found)] if found and not missing else [None]


def homes(program: Program, package: Importable) -> list[str]:
    """The folders that hold the data of a package, or of a module."""
    if package.in_project:
        return list(package.folders) or [dirname(package.source_path)]
    library = program.libraries.find(package.name)
    if library and library.source:
        return [library.source.parent.as_posix()]
    return [folder.as_posix() for folder in library.folders] if library else []


@query(on_cycle=frozenset())
def all_folders(program: Program) -> frozenset[str]:
    """Every folder of the project that has a file below it."""
    found = {""}
    for path in program.project.files():
        while (path := dirname(path)) not in found:
            found.add(path)
    return frozenset(found)


def _working_folders(path: str) -> list[str]:
    """Where a program is started: in the folder of one of its files, or above."""
    parts = path.split("/")
    return ["/".join(parts[:count]) for count in range(len(parts))]


@query(on_cycle=(WILDCARD,))
def _paths(program: Program, scope: Scope, value_id: Id, is_list: bool = False) -> tuple[str, ...]:
    if value_id == NONE:
        return (WILDCARD,)
    found = origins(Flows(program), scope, value_id, (ITERATED,) if is_list else ())
    paths = [WILDCARD] * (not found.is_complete)
    for source in found.sources:
        levels = _levels(source.path)
        built = [WILDCARD] if levels is None else _built(program, source.scope, source.id)
        paths += (join(path, *[".."] * (levels or 0)) for path in built)
    return tuple(dict.fromkeys(paths)) if len(paths) <= _MAX_PATHS else (WILDCARD,)


def _built(program: Program, scope: Scope, value_id: Id) -> Iterable[str]:
    def joined(parts: Iterable[Id], separator: str = "") -> list[str]:
        choices = product(*(_paths(program, scope, part) for part in parts))
        return [join(*each) if separator else "".join(each) for each in choices if each]

    value = scope.values[value_id]
    if scope.path(value_id) == "__file__":
        return [_ROOT + scope.module.path]
    if type(value) is v.Binary and value.op in ("/", "+"):
        return joined((value.left, value.right), value.op.strip("+"))
    if type(value) is v.FString:
        return joined(getattr(scope.get(part, v.Formatted), "value", part) for part in value.parts)
    if type(value) is v.Call:
        names, method = dotted_names(program, scope, value_id), scope.get(value.func, v.Attr)
        if value.args and not names.isdisjoint(_JOINING):
            return joined(value.args, "/")
        if value.args and "os.path.dirname" in names:
            return [join(path, "..") for path in _paths(program, scope, value.args[0])]
        if method and method.name in _PATH_METHODS:
            return joined((method.base, *value.args), "/")
    return texts(program, scope, value_id)


def _levels(path: Path) -> int | None:
    """How far up a chain of `.parent` and `.parents[n]` leads; None for any other."""
    steps = [key for _, key in path if key != "parents"]
    if all(step == "parent" or (type(step) is int and 0 <= step < _MAX_PATHS) for step in steps):
        return sum(step + 1 if type(step) is int else 1 for step in steps)
    return None
