"""Package code that finds its own files only from one working directory."""

import posixpath
from collections.abc import Iterator
from fnmatch import fnmatchcase

from smellscan.core.finding import Evidence, Finding, Level
from smellscan.dataflow.effects import Effects, Kind, action_of
from smellscan.dataflow.guards import tests_around
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.program.program import Program
from smellscan.program.store.roles import Role
from smellscan.program.store.scope import Module, Scope
from smellscan.program.store.tracking import query
from smellscan.rules.base import ProgramRule
from smellscan.rules.reliability._code import scopes_calling
from smellscan.rules.reliability._knowledge import Reliability
from smellscan.rules.reliability._paths import ANY, path_texts
from smellscan.rules.wording import named

_WRITERS = frozenset({"write_text", "write_bytes", "mkdir", "makedirs", "to_csv"})
_FILES = frozenset({Kind.FILES})
_ON_RECEIVER = frozenset(
    {"read_text", "read_bytes", "iterdir", "glob", "rglob", "write_text", "write_bytes", "mkdir"}
)
_PATH_KEYWORDS = ("file", "path", "directory", "filename", "searchpath", "src")


class CwdRelativePath(ProgramRule):
    """Evaluates each path that is read, and looks for it among the repository's files."""

    name = "cwd-relative-path"
    family = "reliability"
    level = Level.WARNING
    tables = (Effects, Reliability)

    def check(self, module: Module, program: Program) -> Iterator[Finding]:
        """Check each read of a file."""
        if not _is_package_code(program, module) or "call:chdir" in module.facts.index:
            return
        readers = program.knowledge.load(Reliability).path_readers
        for scope, call_id, path_id in _file_calls(program, module):
            if scope.last_name(call_id) in _WRITERS or _has_write_mode(scope, call_id):
                continue
            for path in path_texts(program, scope, path_id):
                shipped = _shipped(program, module, path.text) if path.start else ""
                if not shipped or _is_script_part(scope, call_id):
                    continue
                if not _reads(program, scope, call_id, readers) or _is_output(
                    program, module, path.text
                ):
                    continue
                yield self.finding(
                    f"{named(scope)} reads `{shipped}` by a path relative to the working "
                    "directory, so it fails once the package is run from another folder",
                    scope.head(call_id),
                    evidence=[Evidence(f"the path `{path.text}` starts here", path.start)],
                    help="start it at `Path(__file__).parent`, or use `importlib.resources`",
                    subject=path.text,
                )
                break


def _is_package_code(program: Program, module: Module) -> bool:
    folders = module.path.split("/")[:-1]
    ancestors = ("/".join(folders[: end + 1]) for end in range(len(folders)))
    is_packaged = "src" in folders or any(map(program.project.layout.is_package, ancestors))
    return is_packaged and module.role not in (Role.TEST, Role.SCRIPT, Role.EXAMPLE)


@query(on_cycle=frozenset())
def _file_call_names(program: Program) -> frozenset[str]:
    entries = [one for one in program.knowledge.load(Effects).calls if one.kind is Kind.FILES]
    names = {name for entry in entries for name in entry.names if entry.access != "write"}
    return frozenset(names | _WRITERS | set(program.knowledge.load(Reliability).path_readers))


def _file_calls(program: Program, module: Module) -> Iterator[tuple[Scope, Id, Id]]:
    """The calls spelled like file operations, each with its path."""
    names = _file_call_names(program)
    for scope in scopes_calling(module, *names):
        for call_id, call in scope.calls():
            if scope.last_name(call_id) in names and (path := _path_of(scope, call)) != NONE:
                yield scope, call_id, path


def _path_of(scope: Scope, call: v.Call) -> Id:
    method, first = scope.get(call.func, v.Attr), scope.argument(call, 0)
    if method and scope.last_name(method.base) not in ("glob", "os"):
        is_mode = first == NONE or len(str(scope.literal(first) or "none")) <= 2
        if method.name in _ON_RECEIVER or (method.name == "open" and is_mode):
            return method.base
    keywords = (scope.argument(call, None, name) for name in _PATH_KEYWORDS)
    return next((one for one in (first, *keywords) if one != NONE), NONE)


def _reads(program: Program, scope: Scope, call_id: Id, readers: list[str]) -> bool:
    name, action = scope.last_name(call_id), action_of(program, scope, call_id, _FILES)
    if action and not name.startswith("copy"):
        return action.access == "read"
    call = scope.get(call_id, v.Call)
    is_own = bool(program.project.paths_with("def:" + name))
    is_method = call is not None and scope.get(call.func, v.Attr) is not None
    return name in readers and (not is_own or (is_method and name == "read"))


def _has_write_mode(scope: Scope, call_id: Id) -> bool:
    call = scope.get(call_id, v.Call)
    is_open = call is not None and scope.path(call.func) == "open"
    return bool(
        call and is_open and str(scope.literal(scope.argument(call, 1, "mode")))[:1] in "wax"
    )


def _is_output(program: Program, module: Module, text: str) -> bool:
    """Whether the module also writes there, which makes the copy in the repository a left-over."""
    for scope, call_id, path_id in _file_calls(program, module):
        action = action_of(program, scope, call_id, _FILES)
        if action and action.access == "write" and not scope.last_name(call_id).startswith("copy"):
            written = [one.text for one in path_texts(program, scope, path_id) if one.start]
            if any(text == one or text.startswith(one + "/") for one in written):
                return True
    return False


def _is_script_part(scope: Scope, call_id: Id) -> bool:
    tests = tests_around(scope, scope.values[call_id])
    return any(holds and "__main__" in inner.source(test) for inner, test, holds in tests)


def _shipped(program: Program, module: Module, text: str) -> str:
    """The file or folder of the repository that a relative path is meant to reach."""
    if text.startswith(("/", "~")) or ":" in text:
        return ""
    is_explicit, path = text.startswith("./*"), posixpath.normpath(text.replace("\\", "/"))
    named_parts = [part for part in path.split("/") if part != ".."]
    if is_explicit or not named_parts or named_parts[0].startswith((".", ANY)):
        return ""
    conventional = program.knowledge.load(Reliability).conventional_files
    if len(named_parts) == 1 and any(fnmatchcase(named_parts[0], one) for one in conventional):
        return ""
    folders = module.path.split("/")[:-1]
    for end in range(len(folders) + 1):
        if found := _find(program, posixpath.normpath(posixpath.join("", *folders[:end], path))):
            return found
    return ""


@query(on_cycle="")
def _find(program: Program, pattern: str) -> str:
    """A data file that fits a pattern, or the folder itself if it holds data and no code."""
    fixed = pattern.partition(ANY)[0]
    files = [one for one in program.project.files() if one.startswith(fixed)]
    inside = [one for one in files if one.startswith(pattern + "/")]
    if inside:
        return "" if any(one.endswith(".py") for one in inside) else pattern
    data = (one for one in files if not one.endswith((".py", ".gitkeep", ".gitignore")))
    return next((one for one in data if fnmatchcase(one, pattern)), "")
