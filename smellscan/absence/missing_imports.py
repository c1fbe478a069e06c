"""Imports that resolve nowhere, and whether anything excuses them."""

import re
from collections.abc import Iterator
from posixpath import basename, dirname

from msgspec import Struct

from smellscan.absence.computed import changes_import_system
from smellscan.absence.doubts import MembersTable
from smellscan.absence.excuses import Excuse, excuse_for
from smellscan.absence.futile import is_futile
from smellscan.absence.hosts import is_supplied_by_host
from smellscan.absence.notebooks import may_get_module
from smellscan.core.exemption import Reason
from smellscan.core.patterns import regex
from smellscan.core.snapshot import UNLISTED
from smellscan.dataflow.conditions import consulted_at
from smellscan.dataflow.conditions.reachability import is_never_evaluated
from smellscan.dataflow.exceptions import exception_classes, handlers_around
from smellscan.environment.distributions import normalised
from smellscan.environment.stdlib import lifetime
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import Id
from smellscan.program.calls.graphs import importing_scopes, possible_importers
from smellscan.program.dependencies import (
    could_be_imported_as,
    might_provide,
    not_installed,
    promised_version,
)
from smellscan.program.names.imports import Importable, files_of, follow
from smellscan.program.names.loading import is_deferred
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

_GENERATED = regex(r"_+version_*|version|_?build_?(?:info|meta)\w*|\w+_pb2(?:_grpc)?|\w+_rc")
_NATIVE_SOURCES = ("Cargo.toml", "CMakeLists.txt", "meson.build", ".pyx", ".c", ".cpp")
_RUST_NAMES = {"Cargo.toml": ("name", b"cdylib"), "pyproject.toml": ("module-name", b"maturin")}
_REQUIREMENT = regex(r"[\"']([A-Za-z][\w.-]*)(?:\[[\w,-]+\])? ?[>=~]= ?\d[\w.*,<>=!~ ]*[\"';]")
_RECIPE = regex(r"(?:Docker|Container)file[^/]*$|compose[^/]*\.ya?ml$")
_KEPT_OUT = (".gitignore", ".gitmodules")
IMPORT_ERRORS = ("ImportError", "ModuleNotFoundError")
_BUILD_TOOLS = ("setuptools", "pkg_resources", "wheel", "Cython", "pybind11", "setuptools_rust")
_WRITING_KEYS = ("call:write", "call:write_text", "call:syspath_prepend", "call:makepyfile")


class Absent(Reason):
    """Why an import that resolves nowhere is not reported. See the page of unknown-module."""

    OPTIONAL = "optional-package"
    OTHER_PLATFORM = "other-platform"
    HOSTED = "supplied-by-host"
    PROVIDED = "maybe-provided"
    BUILT = "built-module"
    RUN_TIME = "made-at-run-time"


class MissingImport(Struct, frozen=True):
    """An import that fails when it runs."""

    scope: Scope
    id: Id
    parent: Importable | None  # the deepest module that was found
    name: str  # the first name that was not

    @property
    def value(self) -> v.Imported:
        """The import."""
        value = self.scope.values[self.id]
        assert type(value) is v.Imported
        return value

    @property
    def package(self) -> str:
        """The dotted name of a whole package that is not installed; else empty."""
        parent = self.parent
        if parent is None:
            return "" if self.value.level else self.name
        is_namespace = not (parent.in_project or parent.source_path or parent.stub_path)
        return f"{parent.name}.{self.name}" if is_namespace else ""


@query(on_cycle=())
def unresolved_imports(
    program: Program, module: Module
) -> tuple[tuple[MissingImport, Absent | Excuse | None], ...]:
    """One for each import statement of a module that resolves nowhere, with what excuses it."""
    found: dict[object, MissingImport] = {}
    for scope in importing_scopes(module):
        for number, value in scope.each(scope.body.imports, v.Imported):
            parent, name = follow(program, module, value.level, value.module)
            if name and (parent or not value.level):  # else it is above the scanned folder
                missing = MissingImport(scope, number, parent, name)
                found.setdefault((scope, scope.statement_of(number), value.module), missing)
    return tuple((missing, _excuse(program, missing)) for missing in found.values())


def missing_imports(program: Program, module: Module) -> list[MissingImport]:
    """Those of the `unresolved_imports` that nothing excuses."""
    return [missing for missing, excuse in unresolved_imports(program, module) if not excuse]


def imports_of_package(program: Program, package: str) -> Iterator[MissingImport]:
    """Every failing import of one absent package that can draw a finding."""
    for path in possible_importers(program, package):
        module = program.project.module(path)
        if module and program.project.is_reported(path) and not module.is_stub:
            yield from (one for one in missing_imports(program, module) if one.package == package)


def is_left_to_notice(program: Program, package: str) -> bool:
    """An interpreter that nobody chose says little about what the project has installed."""
    return program.libraries.environment.is_last_resort and not lifetime(package)


def is_import_excused(program: Program, scope: Scope, value: v.Imported) -> bool:
    """Whether there is an `import_excuse` for it."""
    return import_excuse(program, scope, value) is not None


def import_excuse(program: Program, scope: Scope, value: v.Imported) -> Excuse | None:
    """Why an import may fail: it is only tried, or follows from another that was."""
    for context in scope.contexts(value):
        clauses = (
            scope.block(context.statement, "clauses") if context.kind is Within.TRY_ELSE else ()
        )
        for clause in clauses:
            types = scope.body.statements[clause].operands[0]
            if not {cls.name for cls in exception_classes(program, scope, types)}.isdisjoint(
                (*IMPORT_ERRORS, "NameError")
            ):
                return Excuse.OTHER_ENVIRONMENT
    if _is_tried_elsewhere_too(program, scope, value):
        return Excuse.OTHER_ENVIRONMENT
    excuse = excuse_for(program, scope, value, *IMPORT_ERRORS)
    return excuse or (_lazy_excuse(program, scope, value) if is_deferred(program, value) else None)


def _lazy_excuse(program: Program, top: Scope, value: v.Imported) -> Excuse | None:
    """It fails where its name is read: one read may probe for it, or each have an excuse."""
    names = {
        name
        for name, bindings in top.body.bindings.items()
        for _, bound in top.each(bindings, v.Bound)
        if top.get(bound.value, v.Imported) == value
    }
    excuses = [
        Excuse.NEVER_RUNS
        if is_never_evaluated(program, scope, read)
        else excuse_for(program, scope, read, *IMPORT_ERRORS)
        for scope in top.module.scopes
        for read in scope.values
        if (type(read) is v.Outer or (type(read) is v.Local and scope is top))
        if read.name in names
    ]
    if Excuse.EXPECTED_FAILURE in excuses:
        return Excuse.EXPECTED_FAILURE
    return excuses[0] if excuses and all(excuses) else None


def _is_tried_elsewhere_too(program: Program, scope: Scope, value: v.Imported) -> bool:
    """Whether a broad handler imports the same name from another place."""
    alias = scope.source(value).split()[-1]
    return any(
        scope.source(other).split()[-1] == alias and other.module != value.module
        for handler in handlers_around(program, scope, value)
        if handler.is_broad
        for statement in scope.block(handler.statement)
        for _, other in scope.each(scope.body.statements[statement].operands, v.Imported)
    )


@query(on_cycle=False)
def is_built(program: Program, name: str) -> bool:
    """Whether a module that the project lacks may be built, kept out of git, or unreadable."""
    if _GENERATED.fullmatch(name):
        return True
    files = program.project.files()
    if any(
        normalised(folder.rpartition("/")[2]) == normalised(name) for folder in _unlisted(program)
    ):
        return True
    if name.startswith("_") and any(path.endswith(_NATIVE_SOURCES) for path in files):
        return True
    if _is_rust_extension(program, name):
        return True
    last = rf"(?:^|/|path = ){re.escape(name)}(?:\.py|/)?\s*$"
    ignored = re.compile(last.encode(), re.MULTILINE)
    lists = (program.project.read(path) for path in files if path.endswith(_KEPT_OUT))
    return any(ignored.search(text or b"") for text in lists)


def _is_rust_extension(program: Program, name: str) -> bool:
    """Whether it is the name of a crate that is built as a library, or maturin's for one."""
    spelt = re.escape(name).replace("_", "[-_]")
    for path in program.project.files():
        key, mark = _RUST_NAMES.get(basename(path), ("", b""))
        text = (program.project.read(path) or b"") if key else b""
        naming = rf"(?m)^\s*{key}\s*=\s*[\"'](?:[\w.]+\.)?{spelt}[\"']"
        if key and mark in text and re.search(naming.encode(), text):
            return True
    return False


def _is_required_nearby(program: Program, module: Module, name: str) -> bool:
    """Whether a Python file in the same folder has a requirement string for a package."""
    project, folder = program.project, dirname(module.path)
    return any(
        could_be_imported_as(program, normalised(package), name)
        for path in project.files()
        if path.endswith(".py") and dirname(path) == folder and basename(path) != "setup.py"
        for package in _REQUIREMENT.findall((project.read(path) or b"").decode(errors="replace"))
    )


def _unlisted(program: Program) -> list[str]:
    return [path.rpartition("/")[0] for path in program.project.files() if path.endswith(UNLISTED)]


def _excuse(program: Program, missing: MissingImport) -> Absent | Excuse | None:
    parent = missing.parent
    excuse = import_excuse(program, missing.scope, missing.value)
    is_own = excuse is Excuse.EXPECTED_FAILURE and parent is not None and parent.in_project
    if excuse and not (is_own and is_futile(program, missing.scope, missing.value)):
        return excuse
    span = lifetime(f"{parent.name}.{missing.name}" if parent else missing.name)
    here = program.libraries.environment.version
    if span and here < span[0] <= promised_version(program, missing.scope.module):
        return Excuse.OTHER_ENVIRONMENT
    if missing.package or parent is None:
        return _package_excuse(program, missing)
    if missing.value.level and _is_placed_elsewhere(program, missing.scope.module):
        return Absent.RUN_TIME
    if _is_hidden_once_installed(program, missing):
        return Absent.PROVIDED
    if parent.in_project and is_built(program, missing.name):
        return Absent.BUILT
    if not parent.source_path and "call:importorskip" in missing.scope.module.facts.index:
        return Absent.OPTIONAL  # another package may add it to the namespace
    if parent.name.partition(".")[0] in program.knowledge.load(MembersTable).open or any(
        one.facts.problem or (not parent.is_stdlib and changes_import_system(one))
        for one in files_of(program, parent)
    ):
        return Absent.RUN_TIME
    is_elsewhere = program.libraries.is_stdlib_elsewhere(f"{parent.name}.{missing.name}")
    return Absent.OTHER_PLATFORM if is_elsewhere else None


def _is_placed_elsewhere(program: Program, module: Module) -> bool:
    """Whether a container's recipe copies or mounts a file that stands in no package here."""
    project = program.project
    if project.layout.is_package(dirname(module.path)) or "/" not in module.path:
        return False
    recipes = (path for path in project.files() if _RECIPE.search(path))
    moved = re.compile(re.escape(module.path).encode(errors="replace") + rb"(?::| +)[\w./$]*/")
    return any(moved.search(project.read(path) or b"") for path in recipes)


def _is_hidden_once_installed(program: Program, missing: MissingImport) -> bool:
    """A folder without `__init__.py` gives way to a declared package of the same name."""
    module, top = missing.scope.module, missing.value.module.partition(".")[0]
    folder = None if missing.value.level else follow(program, module, 0, top)[0]
    if folder is None or not folder.in_project or folder.source_path or folder.stub_path:
        return False
    return any(could_be_imported_as(program, need.name, top) for need in not_installed(program))


def _package_excuse(program: Program, missing: MissingImport) -> Absent | None:
    scope, top = missing.scope, missing.package.partition(".")[0]
    if program.libraries.is_stdlib_elsewhere(top):
        return Absent.OTHER_PLATFORM
    if is_supplied_by_host(program, scope.module.path, top):
        return Absent.HOSTED
    if not lifetime(top) and may_get_module(program, scope.module, top):
        return Absent.PROVIDED
    if might_provide(program, top, scope.module.path) or _is_for_development(
        program, scope.module, top
    ):
        return Absent.PROVIDED
    if (
        "call:importorskip" in scope.module.facts.index
        or any(one.is_broad for one in handlers_around(program, scope, missing.value))
        or any(
            top.lower() in str(part.scope.literal(part.id) or "").lower()
            for part in consulted_at(program, scope, missing.value)
        )
    ):
        return Absent.OPTIONAL
    is_late = (
        top == "__main__"
        or _changes_search_path(program, scope.module)
        or _is_made_at_run_time(program, scope.module, top)
    )
    if is_late or is_built(program, top):
        return Absent.RUN_TIME if is_late else Absent.BUILT
    is_required = not lifetime(top) and _is_required_nearby(program, scope.module, top)
    return Absent.PROVIDED if is_required else None


def _is_made_at_run_time(program: Program, module: Module, name: str) -> bool:
    """Put into `sys.modules`, or written to a file by the test that imports it."""
    for scope in program.project.scopes_with("text:" + name):
        is_visible = scope.module is module or module.is_test or not scope.module.is_test
        if is_visible and any("sys.modules" in line for line in scope.module.lines):
            return True
    if module.scope in module.scopes_with("call:exec"):
        return True
    quoted = re.compile(rf"[\"'/]{re.escape(name)}(?:\.py)?[\"'/]")
    writes = any(key in module.facts.index for key in _WRITING_KEYS)
    return module.is_test and writes and any(map(quoted.search, module.lines))


def _is_for_development(program: Program, module: Module, name: str) -> bool:
    """An environment that only runs the project lacks what builds and tests it."""
    if module.path.rpartition("/")[2] == "setup.py":
        return name in _BUILD_TOOLS
    uses_pytest = module.is_test and bool(program.project.paths_with("import:pytest"))
    return uses_pytest and program.libraries.find("pytest") is None


def _changes_search_path(program: Program, module: Module) -> bool:
    return any(
        scope.path(call.func) in ("sys.path.insert", "sys.path.append", "site.addsitedir")
        for key in ("call:insert", "call:append", "call:addsitedir")
        for scope in module.scopes_with(key)
        for _, call in scope.calls()
        # A path built from `__file__` stays in the project, where all that is listed is known.
        if "use:__file__" not in module.facts.index or _unlisted(program)
    )
