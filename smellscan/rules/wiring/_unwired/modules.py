"""The modules that nothing imports, and the other ways in which one may be loaded."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from posixpath import dirname, join

from smellscan.dataflow.evaluate import WILDCARD, texts
from smellscan.dataflow.slices import sources
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.audience import app_keys, is_library
from smellscan.frameworks.listed import EntryPoints
from smellscan.program.calls.graphs import imports_of
from smellscan.program.dependencies import entry_point_modules, is_shipped
from smellscan.program.framework import models_in_use
from smellscan.program.program import Program
from smellscan.program.store.layout import is_inside
from smellscan.program.store.module import Module
from smellscan.program.store.roles import Role, is_in_suite
from smellscan.program.store.scope import Scope
from smellscan.program.store.summaries import summary
from smellscan.program.store.tracking import query
from smellscan.rules.wiring._unwired.outside import SETTINGS, is_documented, is_written
from smellscan.rules.wiring._unwired.reasons import Spared
from smellscan.rules.wiring._unwired.users import (
    is_mixed_into_tests,
    members,
    modules_in,
    modules_with,
    outside_importers,
    path_parts,
)

_SHARED_BY_TESTS = 5  # files
_DOUBLES = frozenset({"mocks", "fakes", "stubs", "doubles"})  # module names
_PLUGINS = 3  # so many unimported modules, if they are most of a folder, are no accident


def is_product(program: Program, module: Module) -> bool:
    """Whether a module is the project's own, and is there for its users."""
    is_own = module.role is Role.SHIPPED and not is_in_suite(module.path)
    return is_own and is_shipped(program, module)


@query(on_cycle=False)
def is_unimported(program: Program, module: Module) -> bool:
    """Whether only tests import a module, or anything in a package of which nothing is run."""
    if module.is_package:  # this spares reading all of the outermost one
        folder, project = dirname(module.path), program.project
        keys = ("text:__main__", *app_keys(program))
        for path in (path for key in keys for path in project.paths_with(key)):
            if is_inside(path, folder) and (script := project.module(path)) and not script.is_test:
                return False
    return next(outside_importers(program, module), None) is None


def is_orphan(program: Program, module: Module) -> bool:
    """Whether a module or package heads an island, or would but for a package around it."""
    return is_unimported(program, module) and not way_in(program, module)


def packages_above(program: Program, module: Module) -> Iterator[Module]:
    """From the innermost outwards."""
    folder = _folder_around(module)
    while folder and (package := program.project.module(join(folder, "__init__.py"))):
        yield package
        folder = dirname(folder)


@query(on_cycle=False)
def is_dead(program: Program, module: Module) -> bool:
    """Whether a module belongs to some orphan's island."""
    if any(is_orphan(program, package) for package in packages_above(program, module)):
        return True
    importers = outside_importers(program, module)
    return all(is_dead(program, found) for found in importers) and not way_in(program, module)


def island_of(program: Program, orphan: Module) -> list[Module]:
    """An orphan, and the modules that only it leads to."""
    island = list(members(program, orphan))
    for module in island:
        for edge in imports_of(program, module):
            target = program.project.module(edge.target)
            if target and target not in island and is_dead(program, target):
                island.append(target)
    return island


@query(on_cycle=None)
def way_in(program: Program, module: Module) -> Spared | None:
    """How a module, or anything in a package, may be loaded without an import in the project."""
    inner = list(members(program, module))
    for doubt in (_is_started, loader_of, _is_offered, _is_among_plugins, _is_configured):
        if reason := next(filter(None, (doubt(program, member) for member in inner)), None):
            return reason
    return None


@query(on_cycle=None)
def loader_of(program: Program, module: Module) -> Spared | None:
    """What takes a module as a whole, and may then look for any name in it."""
    if any(model.loads(program, module) for model in models_in_use(program)):
        return Spared.CONVENTION
    if _is_quoted(program, module, path_parts(module)[-1]):
        return Spared.STRING
    is_scanned = any(is_inside(module.path, folder) for folder in _scanned_folders(program))
    return Spared.COMPUTED if is_scanned or _is_computed(program, module) else None


@query(on_cycle=())
def _scanned_folders(program: Program) -> tuple[str, ...]:
    """The outermost package, or else the folder, of each module that imports a whole tree."""
    found = []
    for package, names in program.knowledge.load(EntryPoints).scanners.items():
        if program.project.paths_with("import:" + package):
            for module in modules_with(program, *("call:" + name for name in names)):
                found.append(dirname([module, *packages_above(program, module)][-1].path))
    return tuple(dict.fromkeys(found))


def _is_started(program: Program, module: Module) -> Spared | None:
    """A script, or an application that a server is pointed at."""
    index = module.facts.index
    is_started = (
        "text:__main__" in index
        or path_parts(module)[-1] == "__main__"
        or any(key in index for key in app_keys(program))
        or not is_product(program, module)
        or module.facts.problem is not None
        or module.name in entry_point_modules(program)
        or _runs_on_load(program, module.scope)
    )
    return Spared.ENTRY_POINT if is_started else None


def _runs_on_load(program: Program, top: Scope) -> bool:
    """In a package, a bare call of a library is set-up, such as that of logging or of a signal."""
    is_loose = not program.project.layout.is_package(dirname(top.module.path))
    for statement in top.body.statements:
        if statement.kind in ("while", "with") or (is_loose and statement.kind == "for"):
            return True
        if statement.kind == "expr":
            called = top.last_name(statement.operands[0])
            call = top.get(statement.operands[0], v.Call)
            names = [called, *map(top.last_name, call.args if call else ())]  # `run(serve())`
            own = (child.name for child in top.children if child.kind == "function")
            is_run = any(name in names and "call:" + name in top.module.facts.index for name in own)
            if is_loose or is_run or called == "print":
                return True
    handlers = program.knowledge.load(EntryPoints).functions["main"]
    made = {"def:" + top.last_name(call) for call in top.body.calls}
    return any(name in top.body.bindings for name in handlers) or any(
        not made.isdisjoint(factory.facts.index)
        for factory in modules_with(program, *app_keys(program))
    )


def _is_offered(program: Program, module: Module) -> Spared | None:
    is_private = any(part[:1] == "_" and part[-2:] != "__" for part in module.name.split("."))
    if not is_private and is_library(program, module):
        return Spared.PUBLIC
    if "use:DeprecationWarning" in module.facts.index:
        return Spared.DEPRECATED
    tools = program.knowledge.load(EntryPoints).test_tools
    is_support = any("module:" + name in module.facts.index for name in tools)
    is_support = is_support or "testing" in path_parts(module)
    tests = {test.path for test in outside_importers(program, module, tests=True)}
    is_shared = len(tests) >= _SHARED_BY_TESTS or any(at.endswith("conftest.py") for at in tests)
    is_base = tests and any(is_mixed_into_tests(program, it) for it in module.scope.children)
    holds_doubles = tests and path_parts(module)[-1] in _DOUBLES
    return Spared.TEST_SUPPORT if is_support or is_shared or is_base or holds_doubles else None


def _is_configured(program: Program, module: Module) -> Spared | None:
    """By a string that leads into the module, or by a file that is not Python."""
    if any(_is_quoted(program, module, name) for name in (*module.scope.body.bindings, "py")):
        return Spared.STRING
    *folders, name = map(re.escape, path_parts(module))
    forms = [rf"\b{name}(?:\.py\b|:\w)", rf"(?:-m|import|from) +{name}\b"]
    forms += [rf"\b{folders[-1]}[./\\]{name}\b"] if folders else []
    forms += [rf"\b{name}\.{child.name}\b" for child in module.scope.children]
    is_named = is_written(program, SETTINGS, path_parts(module)[-1], "|".join(forms))
    return Spared.FILE if is_named or is_documented(program, module) else None


@summary
def _texts(program: Program, path: str, last: str, name: str) -> list[str]:
    """The strings with a name in them, in the scopes of a file that quote some last name."""
    module = program.project.module(path)
    return [
        value.value
        for scope in (module.scopes_with("text:" + last) if module else ())
        for value in scope.values
        if type(value) is v.Const and type(value.value) is str and name in value.value
    ]


def _is_quoted(program: Program, module: Module, last: str) -> bool:
    """Whether a dotted path with some last name leads to a module, or through it."""
    *folders, name = path_parts(module)
    for other in modules_with(program, "text:" + last):
        for text in _texts(program, other.path, last, name) if other is not module else ():
            parts = re.split(r"[.:/]", text)
            if parts == [name]:  # a bare word is a module's name only to a loader
                if not folders or _computed_imports(program):
                    return True
            elif name in parts and parts[-1] == last:
                above = parts[: parts.index(name)]
                if above[-1:] in ([], [""], folders[-1:]):
                    return True
    return False


@query(on_cycle=())
def _computed_imports(program: Program) -> tuple[tuple[Module, str], ...]:
    """Each module that imports by a name which is not written out, with a glob for that name."""
    found = []
    for loader in program.knowledge.load(EntryPoints).loaders:
        for module in modules_with(program, "call:" + loader):
            for scope in module.scopes_with("call:" + loader):
                for _, call in scope.calls_named(loader):
                    given = next(iter(scope.arguments(call)), NONE)
                    names = texts(program, scope, given) if given != NONE else ()
                    if not isinstance(scope.literal(given), str) or "import" not in loader:
                        globs = sorted(name.replace(WILDCARD, "*") for name in names) or ["*"]
                        found += [(module, glob if "import" in loader else "*") for glob in globs]
                        found += [(caller, "*") for caller in _choosers(program, scope, given)]
    return tuple(dict.fromkeys(found))


def _choosers(program: Program, scope: Scope, given: Id) -> Iterator[Module]:
    """The modules that tell a helper such as `import_all(package)` what to load."""
    parameters = scope.each(sources(scope, given), v.Param) if given != NONE else ()
    if any(not scope.method_of_self(at) for at, _ in parameters):
        yield from modules_with(program, "call:" + scope.name)


def _is_computed(program: Program, module: Module) -> bool:
    """A loader that may ask for anything is taken to look beside itself, and where it names."""
    folders, dotted = path_parts(module)[:-1], "." + ".".join(path_parts(module))
    lists_packages = bool(program.project.paths_with("use:__path__"))
    for loader, glob in _computed_imports(program):
        home, index = dirname(loader.path), loader.facts.index
        if glob.strip("*."):
            if fnmatchcase(dotted, "*." + glob.lstrip(".")):
                return True
        elif (
            (loader.is_package and is_inside(module.path, home))
            or any("text:" + folder in index for folder in folders)
            or any("use:" + folder in index and lists_packages for folder in folders)
            or ("use:__file__" in index and dirname(module.path) == home and loader is not module)
        ):
            return True
    return False


def _is_among_plugins(program: Program, module: Module) -> Spared | None:
    return Spared.FOLDER if _holds_plugins(program, _folder_around(module)) else None


def _folder_around(module: Module) -> str:
    return "/".join(path_parts(module)[:-1])


@query(on_cycle=False)
def _holds_plugins(program: Program, folder: str) -> bool:
    project = program.project
    inner = modules_in(program, folder, deep=False)
    modules = [module for module in inner if _folder_around(module) == folder]
    unexplained = [
        module
        for module in modules
        if is_unimported(program, module)
        and not any(model.loads(program, module) for model in models_in_use(program))
        and not (_is_started(program, module) or _is_offered(program, module))
    ]
    if not project.layout.is_package(folder) and all(is_unimported(program, it) for it in modules):
        return True  # loose files, for some tool
    return len(unexplained) >= max(_PLUGINS, len(modules) / 2)
