"""Imports that resolve nowhere, and whether anything excuses them."""

import re
from collections.abc import Iterator

from msgspec import Struct

from smellscan.absence.abstract import is_made
from smellscan.absence.computed import changes_import_system
from smellscan.absence.doubts import MembersTable
from smellscan.absence.excuses import Excuse, excuse_for
from smellscan.absence.futile import is_futile
from smellscan.absence.notebooks import may_get_module
from smellscan.core.exemption import Reason
from smellscan.core.patterns import regex
from smellscan.core.snapshot import UNLISTED
from smellscan.dataflow.conditions import ConditionsTable, consulted_at
from smellscan.dataflow.conditions.reachability import is_never_evaluated
from smellscan.dataflow.exceptions import exception_classes, handlers_around, is_anticipated
from smellscan.dataflow.reach import below
from smellscan.environment.distributions import normalised
from smellscan.environment.stdlib import lifetime
from smellscan.facts import values as v
from smellscan.facts.model import Within
from smellscan.facts.values import Id
from smellscan.program.calls.callgraph import callees, dotted_names
from smellscan.program.calls.graphs import importing_scopes, imports_of
from smellscan.program.dependencies import (
    Distributions,
    could_be_imported_as,
    entry_point_modules,
    might_provide,
    not_installed,
    popular_packages,
)
from smellscan.program.names.imports import Importable, files_of, follow
from smellscan.program.names.loading import is_deferred
from smellscan.program.program import Program
from smellscan.program.store.roles import Role
from smellscan.program.store.scope import Module, Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import known_ancestors, subclasses

_GENERATED = regex(r"_+version_*|version|_?build_?(?:info|meta)\w*|\w+_pb2(?:_grpc)?|\w+_rc")
_NATIVE_SOURCES = ("Cargo.toml", "CMakeLists.txt", "meson.build", ".pyx", ".c", ".cpp")
_IMPORT_ERRORS = ("ImportError", "ModuleNotFoundError")
_BUILD_TOOLS = ("setuptools", "pkg_resources", "wheel", "Cython", "pybind11", "setuptools_rust")
_WRITING_KEYS = ("call:write", "call:write_text", "call:syspath_prepend", "call:makepyfile")
_IMPORTERS = ("importlib.import_module", "builtins.__import__", "pytest.importorskip")
_MAX_IMPORTERS = 200


class Absent(Reason):
    """Why an import that resolves nowhere is not reported. See the page of unknown-module."""

    OPTIONAL = "optional-package"
    OTHER_PLATFORM = "other-platform"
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
    for path in program.project.paths_with("import:" + package.rpartition(".")[2]):
        module = program.project.module(path)
        if module and program.project.is_reported(path) and not module.is_stub:
            yield from (one for one in missing_imports(program, module) if one.package == package)


def is_left_to_notice(program: Program, package: str) -> bool:
    """An interpreter that nobody chose says little about what the project has installed."""
    return program.libraries.environment.is_last_resort and not lifetime(package)


def is_optional_by_design(program: Program, imports: list[MissingImport]) -> bool:
    """Whether the project shows that it knows an absent package to be one that users may lack."""
    package = imports[0].package.rpartition(".")[2]
    if _is_probed_for(program, package) or any(_is_adapter(one, package) for one in imports):
        return True
    if all(_is_in_back_end(program, missing.scope) for missing in imports):
        return True
    is_known = package in program.knowledge.load(Distributions).providers or (
        normalised(package) in popular_packages(program)
    )
    return is_known and all(_is_accessory(one.scope.module) for one in imports)


def is_side_door(module: Module, program: Program) -> bool:
    """Whether a script is an example, or a library's module that can also be run."""
    is_entry = module.name in entry_point_modules(program) or module.path.endswith("__main__.py")
    is_in_library = program.project.layout.is_package(module.path.rpartition("/")[0])
    return _is_accessory(module) or (is_in_library and not is_entry and not module.is_package)


def _is_accessory(module: Module) -> bool:
    return module.role in (Role.TEST, Role.EXAMPLE, Role.SCRIPT)


def _is_probed_for(program: Program, package: str) -> bool:
    """Whether some other place imports a package under a guard, or asks if it is there."""
    project = program.project
    for scope in project.scopes_with("import:" + package):
        for _, value in scope.each(scope.body.imports, v.Imported):
            is_same = not value.level and package in value.module.split(".")[:2]
            if is_same and is_anticipated(program, scope, value, *_IMPORT_ERRORS):
                return True
    return any(
        package in map(scope.literal, call.args) and _looks_for_module(program, scope, call_id)
        for scope in project.scopes_with("text:" + package)
        for call_id, call in scope.calls()
    )


def _looks_for_module(program: Program, scope: Scope, call_id: Id) -> bool:
    """Whether a call finds or imports a module by name, itself or through the project's helpers."""
    finders = program.knowledge.load(ConditionsTable).environment.union(_IMPORTERS)
    helpers = (site.callee for site in callees(program, scope, call_id))
    inside = (
        (reached.scope, inner)
        for helper in helpers
        if helper.module.in_project
        for reached in below(program, helper, depth=2)
        for inner in reached.scope.body.calls
    )
    return any(finders & dotted_names(program, *call) for call in ((scope, call_id), *inside))


def is_tried(program: Program, module: Module) -> bool:
    """Whether some other module is ready for an import of this one to fail."""
    paths = program.project.paths_with("import:" + module.name.rpartition(".")[2])
    return any(
        is_anticipated(program, edge.scope, edge.scope.values[edge.id], *_IMPORT_ERRORS)
        for other in filter(None, map(program.project.module, paths))
        for edge in imports_of(program, other)
        if edge.target == module.path and not other.is_test
    )


def _is_adapter(missing: MissingImport, package: str) -> bool:
    """A module named after a package, or offering it by name, is for those who chose it."""
    scope = missing.scope
    word = re.sub(r"^py(?=...)|\d+$", "", package.lower())
    is_in_package = "." in scope.module.name and not scope.module.is_test
    is_named_after = word in scope.module.name.partition(".")[2].lower()
    is_offered = scope.kind == "function" and "text:" + package in scope.module.facts.index
    return is_in_package and (is_named_after or is_offered)


def _is_in_back_end(program: Program, scope: Scope) -> bool:
    """In the constructor of one of a package's subclasses that only its users make."""
    cls = scope.owner if scope.name == "__init__" and "." in scope.module.name else None
    return bool(
        cls
        and any(base.module.in_project for base in known_ancestors(program, cls)[1:])
        and not any(is_made(program, heir) for heir in (cls, *subclasses(program, cls)))
    )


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
                (*_IMPORT_ERRORS, "NameError")
            ):
                return Excuse.OTHER_ENVIRONMENT
    if _is_tried_elsewhere_too(program, scope, value):
        return Excuse.OTHER_ENVIRONMENT
    excuse = excuse_for(program, scope, value, *_IMPORT_ERRORS)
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
        else excuse_for(program, scope, read, *_IMPORT_ERRORS)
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
    ignored = re.compile(rf"(?:^|/){re.escape(name)}(?:\.py|/)?\s*$".encode(), re.MULTILINE)
    lists = (program.project.read(path) for path in files if path.endswith(".gitignore"))
    return any(ignored.search(text or b"") for text in lists)


def _unlisted(program: Program) -> list[str]:
    return [path.rpartition("/")[0] for path in program.project.files() if path.endswith(UNLISTED)]


def start_of(program: Program, missing: MissingImport) -> list[Module]:
    """A chain of imports from a script, entry point or package root that must run this one."""
    if not _is_unconditional(missing.scope, missing.value):
        return []
    chains = [[missing.scope.module]]
    seen = {missing.scope.module}
    for chain in chains:
        if _is_start(program, chain[0]):
            return chain
        for importer in _importers(program, chain[0]) if len(seen) < _MAX_IMPORTERS else ():
            if importer not in seen:
                seen.add(importer)
                chains.append([importer, *chain])
    return []


def _excuse(program: Program, missing: MissingImport) -> Absent | Excuse | None:
    parent = missing.parent
    excuse = import_excuse(program, missing.scope, missing.value)
    is_own = excuse is Excuse.EXPECTED_FAILURE and parent is not None and parent.in_project
    if excuse and not (is_own and is_futile(program, missing.scope, missing.value)):
        return excuse
    if missing.package or parent is None:
        return _package_excuse(program, missing)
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
    return Absent.RUN_TIME if is_late else Absent.BUILT if is_built(program, top) else None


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


def _is_unconditional(scope: Scope, value: v.Value) -> bool:
    if scope.kind == "function" and not scope.outer.parent:
        return bool(scope.outer.calls_named(scope.name)) and not value.context
    return scope.kind == "module" and all(
        context.kind is Within.PASSED for context in scope.contexts(value)
    )


def _is_start(program: Program, module: Module) -> bool:
    if module.is_test or module.is_notebook:  # its kernel may be another environment
        return False
    if module.name in entry_point_modules(program) or module.path.endswith("__main__.py"):
        return True
    if module.is_package:
        return "." not in module.name
    layout = program.project.layout
    folder = module.path.rpartition("/")[0]
    if module.scope in module.scopes_with("text:__main__"):
        return "._" not in module.name  # a private one is a tool for the maintainers
    is_loose = layout.import_root(module.path) == folder and "." not in module.name
    return is_loose and not program.project.paths_with("import:" + module.name)


def _importers(program: Program, module: Module) -> Iterator[Module]:
    for path in program.project.paths_with("import:" + module.name.rpartition(".")[2]):
        other = program.project.module(path)
        for edge in imports_of(program, other) if other else ():
            is_to_it = edge.target == module.path
            if other and is_to_it and _is_unconditional(edge.scope, edge.scope.values[edge.id]):
                yield other
