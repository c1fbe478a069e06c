"""What each file is for. It is the one thing about names that a proof may be told.

A file's path and content suggest a role, and the manifest and the import graph overrule them.
The resolver itself asks for roles, so imports are followed here by the layout alone. An ordinary
module, and a file in a top-level `tests`, are told apart without consulting any other file.
"""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto
from fnmatch import fnmatchcase
from posixpath import basename, dirname, join, normpath
from typing import TYPE_CHECKING

from smellscan.core.patterns import regex
from smellscan.core.snapshot import VENDOR_FOLDERS
from smellscan.environment.declared import read_declarations
from smellscan.environment.manifests.pytest_settings import PytestSettings, read_pytest_settings
from smellscan.facts.values import Imported
from smellscan.program.store.layout import MANIFESTS, is_inside
from smellscan.program.store.masks import key_mask
from smellscan.program.store.tracking import query

if TYPE_CHECKING:
    from smellscan.program.store.module import Module
    from smellscan.program.store.project import Project


class Role(Enum):
    """What a file is for. Users run the first three."""

    SHIPPED = auto()
    MIGRATION = auto()
    VENDORED = auto()
    EXAMPLE = auto()  # or a notebook
    SCRIPT = auto()  # for those who build, measure or document the project
    TEST = auto()  # or support for tests


_SUITES = frozenset({"test", "tests", "unittests", "integration_tests", "e2e"})
_TEST_FOLDERS = _SUITES | {"testing"}
_FOLDERS = {
    **dict.fromkeys(("migrations", "alembic"), Role.MIGRATION),
    **dict.fromkeys(VENDOR_FOLDERS, Role.VENDORED),
    **dict.fromkeys(("example", "examples", "samples"), Role.EXAMPLE),
}
# These count only outside packages.
_SCRIPT_FOLDERS = frozenset(
    {"bench", "benchmark", "benchmarks", "bin", "ci", "demo", "demos", "dev", "doc", "docs"}
    | {"docs_src", "notebooks", "scripts", "tools"}
)
_TEST_FILE = regex(r"(?:conftest|tests?|test_.*|.*_tests?)\.pyi?$")
_SUITE_NAME = regex(r"tests[-_].|.+[-_]tests$")
_TEST_FUNCTION = regex(r"def:test(?![a-z])")
_LOADERS = ("call:import_module", "call:__import__")
_RUNNER_KEYS = ("module:pytest", "module:unittest", "module:unittest.mock", "module:django.test")


@query(on_cycle=False)
def is_test(project: Project, module: Module) -> bool:
    """Whether the role is TEST. This spares the search for who imports a script."""
    return _suggested(project, module) is Role.TEST and role_of(project, module) is Role.TEST


@query(on_cycle=Role.SHIPPED)
def role_of(project: Project, module: Module) -> Role:
    """The role of one of the project's files."""
    role = _suggested(project, module)
    is_open = role in (Role.TEST, Role.SCRIPT, Role.EXAMPLE) and not _is_surely_test(module)
    is_open &= not module.is_notebook
    return Role.SHIPPED if is_open and _is_reached(project, module) else role


def role_of_folder(path: str) -> Role:
    """The role of a file that is not Python, which only its folders can tell."""
    folders = [basename(folder) for folder in _folders_above(path)]
    if not _TEST_FOLDERS.isdisjoint(folders):
        return Role.TEST
    return next(filter(None, map(_FOLDERS.get, folders)), Role.SHIPPED)


@query(on_cycle=Role.SHIPPED)
def _suggested(project: Project, module: Module) -> Role:
    if module.is_notebook:
        return Role.EXAMPLE
    if _looks_like_test(project, module):
        return Role.TEST
    layout, folders = project.layout, _folders_above(module.path)
    if "import:alembic" in module.facts.index and "versions" in map(basename, folders):
        return Role.MIGRATION
    for folder in folders:
        if role := _FOLDERS.get(basename(folder)):
            return role
    is_script = (basename(module.path) == "setup.py" and layout.is_root(folders[0])) or any(
        basename(folder).startswith(".")
        or (basename(folder) in _SCRIPT_FOLDERS and not layout.is_package(dirname(folder)))
        for folder in folders
    )
    return Role.SCRIPT if is_script else Role.SHIPPED


def _looks_like_test(project: Project, module: Module) -> bool:
    path, folder = module.path, _test_folder(module)
    is_named = bool(folder or _TEST_FILE.match(basename(path)))
    if _is_surely_test(module) or (is_named and _has_test_code(module)):
        return True
    if _defines_cases(module) or any(_is_suite(project, one) for one in _named_for_tests(path)):
        return True
    if is_named:
        return not _is_beyond_the_tests(project, path, folder)
    if not _has_test_code(module):
        return False
    has_fixtures = any("fixture" in child.decorator_names for child in module.scope.children)
    if _uses_runner(module) and (has_fixtures or "base:TestCase" in module.facts.index):
        return True
    settings = pytest_settings(project, dirname(path))
    if settings.testpaths and not _is_on_testpaths(settings, path):
        return False
    if any(fnmatchcase("/" + path, "*/" + pattern) for pattern in settings.python_files):
        return True
    # `testpaths` may cover the product too, for its doctests.
    return bool(settings.testpaths) and "module:pytest" in module.facts.index


def _is_surely_test(module: Module) -> bool:
    """Whether it is one whoever imports it."""
    file = basename(module.path)
    if file == "conftest.py" or module.name.partition(".")[0] in _SUITES:
        return True
    is_named = _TEST_FILE.match(file) is not None
    return (
        is_named and _defines_tests(module) and (_uses_runner(module) or is_in_suite(module.path))
    )


def _is_beyond_the_tests(project: Project, path: str, folder: str) -> bool:
    """Whether it is part of a package, pytest looks elsewhere, and its test folder has no test."""
    if not project.layout.is_package(dirname(folder or path)):
        return False
    settings = pytest_settings(project, dirname(path))
    if not settings.testpaths or _is_on_testpaths(settings, path):
        return False
    return not (folder and _holds_tests(project, folder))


@query(on_cycle=False)
def _holds_tests(project: Project, folder: str) -> bool:
    paths = (path for path in _files_in(project, folder) if _TEST_FILE.match(basename(path)))
    return any(module and _has_test_code(module) for module in map(project.module, paths))


@query(on_cycle=False)
def _is_suite(project: Project, folder: str) -> bool:
    """Whether most of a folder's modules define tests, as those of a feature `ab_tests` do not."""
    paths = (path for path in _files_in(project, folder) if path.endswith(".py"))
    modules = [one for one in map(project.module, paths) if one and not one.is_package]
    return 3 * sum(map(_defines_tests, modules)) > 2 * len(modules)


def _files_in(project: Project, folder: str) -> list[str]:
    project.tracker.consult(key_mask("stem:" + basename(folder)))
    return sorted(path for path in project.layout.files if is_inside(path, folder))


def _named_for_tests(path: str) -> list[str]:
    """The folders around a file that are named as `tests_e2e` and `api_tests` are."""
    return [one for one in _folders_above(path) if _SUITE_NAME.match(basename(one))]


def _is_reached(project: Project, start: Module) -> bool:
    """Whether an entry point or shipped code imports a file, perhaps through others like it."""
    is_guarded = is_in_suite(start.path) or _defines_tests(start)
    reached = [start]
    for module in reached:
        if module.name in _entry_modules(project, dirname(module.path)):
            return True
        for importer in _importers(project, module):
            role = _suggested(project, importer)
            if role is Role.SHIPPED:
                if not is_guarded or _is_product_of(project, importer, start):
                    return True
            elif importer not in reached and not _is_surely_test(importer):
                reached.append(importer)
    return False


def _is_product_of(project: Project, importer: Module, test: Module) -> bool:
    """A loose script or a helper of the tests may import a test, and that ships nothing."""
    is_inside_package = project.layout.is_package(dirname(importer.path))
    if not is_inside_package or importer.name.partition(".")[0] != test.name.partition(".")[0]:
        return False
    if importer.is_package or not is_in_suite(test.path):
        return True
    roles = {_suggested(project, user) for user in _importers(project, importer, with_tests=True)}
    return not roles or Role.SHIPPED in roles


def _importers(project: Project, module: Module, *, with_tests: bool = False) -> Iterator[Module]:
    """Test files are passed over unread, or their helpers' results would depend on them all."""
    stem = dirname(module.path) if module.is_package else module.path.rpartition(".")[0]
    key = "import:" + basename(stem)
    for path in sorted({path for each in (key, *_LOADERS) for path in project.paths_with(each)}):
        is_test_file = basename(path).startswith("test_") and is_in_suite(path)
        importer = project.module(path) if with_tests or not is_test_file else None
        if importer and any(
            _leads_to(project, path, imported, stem) for imported in _imports(importer, key)
        ):
            yield importer


def _imports(module: Module, key: str) -> Iterator[Imported]:
    """The statements in scopes with a key, and what calls that load a literal name amount to."""
    for scope in module.scopes_with(key):
        yield from (imported for _, imported in scope.each(scope.body.imports, Imported))
    for loader in _LOADERS:
        for scope in module.scopes_with(loader):
            for _, call in scope.calls_named(loader.removeprefix("call:")):
                name = scope.literal(scope.argument(call, 0, "name"))
                if isinstance(name, str):
                    level = len(name) - len(name.lstrip("."))
                    package = scope.literal(scope.argument(call, 1, "package"))
                    if level and isinstance(package, str):
                        name, level = package.rsplit(".", level - 1)[0] + name[level - 1 :], 0
                    yield Imported(0, 0, 0, 0, 0, name[level:], level, "", binds_root=False)


def _leads_to(project: Project, path: str, imported: Imported, stem: str) -> bool:
    """Whether an import in a file loads the module or package at a stem."""
    layout, parts = project.layout, [*imported.module.split("."), imported.name]
    if basename(stem) not in (*parts, *path.split("/"), "src", ""):
        return False
    if imported.level:
        roots = [normpath(join(dirname(path), *[".."] * (imported.level - 1)))]
    else:
        loose = (folder for folder in _folders_above(path) if not layout.is_package(folder))
        roots = [*layout.search_path(path), *loose]
    return any(is_inside(normpath(join(root, *parts)) + "/", stem) for root in roots)


@query(on_cycle=PytestSettings())
def pytest_settings(project: Project, folder: str) -> PytestSettings:
    """The settings that hold for the tests in a folder."""
    is_candidate = project.layout.is_root(folder) or not project.layout.is_package(folder)
    own = read_pytest_settings(folder, project.read) if is_candidate else None
    return own or (pytest_settings(project, dirname(folder)) if folder else PytestSettings())


@query(on_cycle=frozenset())
def _entry_modules(project: Project, folder: str) -> frozenset[str]:
    """The modules that the manifests in and above a folder export."""
    names = MANIFESTS if project.layout.is_root(folder) else ()
    declared = read_declarations([join(folder, name) for name in names], project.read)
    own = frozenset(target.partition(":")[0] for each in declared for target in each.entry_points)
    return own | _entry_modules(project, dirname(folder)) if folder else own


def _is_on_testpaths(settings: PytestSettings, path: str) -> bool:
    places = (path, *(folder or "." for folder in _folders_above(path)))
    return any(fnmatchcase(place, pattern) for place in places for pattern in settings.testpaths)


def _folders_above(path: str) -> list[str]:
    """From the file's own folder to the root."""
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in reversed(range(len(parts)))]


def _test_folder(module: Module) -> str:
    """The outermost folder around a file that is named as one of tests; else empty."""
    folders = _folders_above(module.path)
    for folder in reversed(folders):
        if basename(folder) in _TEST_FOLDERS:
            return folder
    # `ab_tests` may be a feature, so such a name says nothing of the ordinary modules in it.
    is_named = module.is_package or _TEST_FILE.match(basename(module.path))
    return folders[0] if is_named and _TEST_FILE.match(basename(folders[0]) + ".py") else ""


def is_in_suite(path: str) -> bool:
    """Whether a file or folder lies where tests are kept."""
    return not _SUITES.isdisjoint(path.split("/"))


def _has_test_code(module: Module) -> bool:
    return _uses_runner(module) or _defines_tests(module)


def _uses_runner(module: Module) -> bool:
    return any(key in module.facts.index for key in _RUNNER_KEYS)


def _defines_tests(module: Module) -> bool:
    return any(map(_TEST_FUNCTION.match, module.keys_starting("def:test")))


def _defines_cases(module: Module) -> bool:
    """Whether it has tests, and a class that extends a test case, be that the project's own."""
    return _defines_tests(module) and any(
        key.endswith("TestCase") for key in module.keys_starting("base:")
    )
