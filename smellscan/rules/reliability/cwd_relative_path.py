"""Package code that finds its own files only from one working directory."""

import posixpath
from collections.abc import Iterator
from fnmatch import fnmatchcase

from smellscan.core.exemption import Exemption, Reason
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.conditions import tests_around
from smellscan.dataflow.effects import Effects, Kind, action_of
from smellscan.dataflow.effects_table import spellings_of
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.entry_points import entry_point
from smellscan.frameworks.listed import EntryPoints
from smellscan.program.dependencies import entry_points
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.roles import Role
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.rules.base import ProgramRule
from smellscan.rules.reliability._code import scopes_calling
from smellscan.rules.reliability._knowledge import Reliability
from smellscan.rules.reliability._paths import PathEvaluator
from smellscan.rules.wording import named

_FILES = frozenset({Kind.FILES})
_ON_RECEIVER = frozenset(
    {"read_text", "read_bytes", "iterdir", "glob", "rglob", "write_text", "write_bytes", "mkdir"}
)
_PATH_KEYWORDS = ("file", "path", "directory", "filename", "searchpath", "src")


class Spared(Reason):
    """See the rule's page."""

    SCRIPT = "script"
    APPLICATION = "application"
    CONVENTIONAL_FILE = "conventional-file"
    ALSO_WRITTEN = "also-written"


class CwdRelativePath(ProgramRule):
    """Evaluates each path that is read, and looks for it among the repository's files."""

    name = "cwd-relative-path"
    family = "reliability"
    level = Level.WARNING
    tables = (Effects, EntryPoints, Reliability)

    def check(self, module: Module, program: Program) -> Iterator[Finding | Exemption]:
        """Check each read of a file."""
        if not _is_package_code(program, module) or "call:chdir" in module.facts.index:
            return
        for scope, call_id, path_id in _file_calls(program, module, "read"):
            for path, start in PathEvaluator(program, scope).paths(path_id).items():
                if not (shipped := _shipped(program, module, path)):
                    continue
                is_installed = entry_points(program) and _is_packaged(program, shipped)
                finding = self.finding(
                    f"{named(scope)} reads `{shipped}` by a path relative to the working "
                    "directory, so it fails once the package is run from another folder",
                    scope.head(call_id),
                    level=None if is_installed else Level.NOTE,
                    evidence=[Evidence(f"the path `{path}` starts here", start)],
                    help="start it at `Path(__file__).parent`, or use `importlib.resources`",
                    subject=path,
                )
                reason = _excuse(program, scope, call_id, path, shipped)
                yield self.exempt(reason, finding.location) if reason else finding
                if not reason:
                    break


def _is_package_code(program: Program, module: Module) -> bool:
    is_packaged = _is_packaged(program, module.path)
    return is_packaged and module.role not in (Role.TEST, Role.SCRIPT, Role.EXAMPLE)


def _is_packaged(program: Program, path: str) -> bool:
    folders = path.split("/")[:-1]
    ancestors = ("/".join(folders[: end + 1]) for end in range(len(folders)))
    return "src" in folders or any(map(program.project.layout.is_package, ancestors))


def _file_calls(program: Program, module: Module, access: str) -> Iterator[tuple[Scope, Id, Id]]:
    """The calls that read, or write, a file or a folder, each with its path."""
    names = {*spellings_of(program, _FILES)[0], *program.knowledge.load(Reliability).path_readers}
    for scope in scopes_calling(module, *names):
        for call_id, call in scope.calls_named(*names):
            path = _path_of(scope, call)
            if path != NONE and _access(program, scope, call_id, call) == access:
                yield scope, call_id, path


def _path_of(scope: Scope, call: v.Call) -> Id:
    method, first = scope.get(call.func, v.Attr), scope.argument(call, 0)
    if method and scope.last_name(method.base) not in ("glob", "os"):
        is_mode = first == NONE or len(str(scope.literal(first) or "none")) <= 2
        if method.name in _ON_RECEIVER or (method.name == "open" and is_mode):
            return method.base
    keywords = (scope.argument(call, None, name) for name in _PATH_KEYWORDS)
    return next((argument for argument in (first, *keywords) if argument != NONE), NONE)


def _access(program: Program, scope: Scope, call_id: Id, call: v.Call) -> str:
    name, action = scope.last_name(call_id), action_of(program, scope, call_id, _FILES)
    if action and not name.startswith("copy"):  # a copy reads its first argument
        return action.access
    is_reader = name in program.knowledge.load(Reliability).path_readers
    is_method = name == "read" and scope.get(call.func, v.Attr) is not None
    return (
        "read" if is_reader and (is_method or not program.project.paths_with("def:" + name)) else ""
    )


def _excuse(program: Program, scope: Scope, call_id: Id, path: str, shipped: str) -> Spared | None:
    module, tests = scope.module, tests_around(scope, scope.values[call_id])
    # A command that is known by its base class is run through the project's own `manage.py`.
    entries = (entry_point(program, method) for method in module.scopes_with("def:handle"))
    if any(holds and "__main__" in inner.source(test) for inner, test, holds in tests) or any(
        entry and entry.kind == "command" and not entry.is_declared for entry in entries
    ):
        return Spared.SCRIPT
    launchers = program.knowledge.load(Reliability).launchers
    if not launchers.isdisjoint(program.project.files()) and not (
        _is_packaged(program, shipped) and _is_meant_to_move(program, shipped)
    ):
        return Spared.APPLICATION
    name = posixpath.normpath(path).replace("../", "")
    conventional = program.knowledge.load(Reliability).conventional_files
    if name.startswith(".") or (
        "/" not in name and any(fnmatchcase(name, each) for each in conventional)
    ):
        return Spared.CONVENTIONAL_FILE
    is_written = any(
        f"{path}/".startswith(f"{written}/")
        for writer, _, path_id in _file_calls(program, module, "write")
        for written in PathEvaluator(program, writer).paths(path_id)
    )
    return Spared.ALSO_WRITTEN if is_written else None


def _is_meant_to_move(program: Program, shipped: str) -> bool:
    """Whether the project installs a command, or its package joins other paths to `__file__`."""
    package = shipped.partition("/")[0] + "/"
    return bool(entry_points(program)) or any(
        isinstance(const.value, str) and any(map(str.isalpha, const.value))
        for scope in program.project.scopes_with("use:__file__")
        if scope.module.path.startswith(package) and not scope.module.is_test
        for at, outer in scope.every(v.Outer)
        if outer.name == "__file__"
        for _, const in scope.each(scope.value_range(scope.statement_of(at)), v.Const)
    )


def _shipped(program: Program, module: Module, text: str) -> str:
    """The file or folder of the repository that a relative path is meant to reach."""
    path = posixpath.normpath(text.replace("\\", "/"))
    if text.startswith(("/", "~")) or ":" in text or path.lstrip("./")[:1] in ("", "*"):
        return ""
    folders = module.path.split("/")[:-1]
    for end in range(len(folders) + 1):
        if found := _find(program, posixpath.normpath(posixpath.join("", *folders[:end], path))):
            return found
    return ""


@query(on_cycle="")
def _find(program: Program, pattern: str) -> str:
    """A data file that fits a pattern, or the folder itself if it holds data and no code."""
    fixed = pattern.partition("*")[0]
    files = [file for file in program.project.files() if file.startswith(fixed)]
    inside = [file for file in files if file.startswith(pattern + "/")]
    if inside:
        return "" if any(file.endswith(".py") for file in inside) else pattern
    data = (file for file in files if not file.endswith((".py", ".gitkeep", ".gitignore")))
    return next((file for file in data if fnmatchcase(file, pattern)), "")
