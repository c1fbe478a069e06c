"""Resolves import statements to modules, of the project or of a library."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from posixpath import basename, dirname, join
from typing import final

from msgspec import Struct
from msgspec.structs import replace

from smellscan.core.snapshot import UNLISTED
from smellscan.environment.distributions import normalised
from smellscan.environment.model import BrokenPin, LibraryModule
from smellscan.environment.pins import broken_pins
from smellscan.facts.values import Imported
from smellscan.program.dependencies import not_installed, script_declaration
from smellscan.program.names.neighbours import changes_path, is_out_of_reach
from smellscan.program.program import Program
from smellscan.program.store.layout import is_inside
from smellscan.program.store.masks import key_mask
from smellscan.program.store.module import Module
from smellscan.program.store.roles import is_in_suite, pytest_settings
from smellscan.program.store.tracking import query


@final
class Importable(Struct, frozen=True, cache_hash=True):
    """What an import gives: a module, with its source and its stub where it has them."""

    name: str
    source_path: str = ""
    stub_path: str = ""
    folders: tuple[str, ...] = ()  # the project's folders that hold its submodules
    in_project: bool = False
    is_package: bool = False
    is_compiled: bool = False
    is_stdlib: bool = False
    is_guess: bool = False  # right only if `sys.path` is changed to lead here
    is_forbidden: bool = False  # by the importer's pins, or unlisted: what it holds is unknown


def load(program: Program, path: str, importable: Importable) -> Module | None:
    """An importable's `source_path` or `stub_path`, read."""
    if not path:
        return None
    if importable.in_project:
        return program.project.module(path)
    module = program.library_modules.get(path)
    if module is None:
        file, libraries = Path(path), program.libraries
        module = Module(
            importable.name,
            file.as_posix(),
            libraries.facts(file),
            partial(libraries.lines, file),
            in_project=False,
            read_function=partial(libraries.function_facts, file),
        )
        program.library_modules[path] = module
    return module


def files_of(program: Program, importable: Importable) -> Iterable[Module]:
    """Stub and source, each read only when reached. The project's own source comes first."""
    paths = importable.stub_path, importable.source_path
    for path in reversed(paths) if importable.in_project else paths:
        if module := load(program, path, importable):
            yield module


@query(on_cycle=None)
def find_library(program: Program, name: str) -> Importable | None:
    """An installed or standard module."""
    found = program.libraries.find(name)
    return _from_library(found) if found else None


@query(on_cycle=None)
def submodule(program: Program, package: Importable, name: str) -> Importable | None:
    """A module directly inside a package."""
    dotted = f"{package.name}.{name}" if package.name else name
    if package.is_forbidden:
        return replace(package, name=dotted)
    if not package.in_project:
        return _portion(program, package, dotted)
    own = _in_folders(program, package.folders, name, dotted)
    if own and package.is_guess:
        own = replace(own, is_guess=True)
    is_namespace = not (package.source_path or package.stub_path)
    if is_namespace and not (own and _is_regular(own)):
        return own or _portion(program, package, dotted)
    return own


@query(on_cycle=(None, ""))
def follow(
    program: Program, importer: Module, level: int, dotted: str
) -> tuple[Importable | None, str]:
    """The deepest module that an import's path reaches, and the first name that is missing."""
    parts = dotted.split(".") if dotted else []
    if level:
        return _descend(program, _enclosing_package(program, importer, level), parts, 0)
    found, missing = _descend(program, _top_level(program, importer, dotted), parts, 1)
    if missing and importer.in_project:
        # The same top-level name may stand in several places, and `sys.path` decides which wins.
        for other in _everywhere(program, importer, parts[0]):
            deepest, still_missing = _descend(program, other, parts, 1)
            if not still_missing:
                return deepest, ""
    return (None, parts[0]) if missing and found and found.is_guess else (found, missing)


def imported_module(program: Program, importer: Module, value: Imported) -> Importable | None:
    """The module that `import a.b` or `from a.b import c` names: `a.b`."""
    found, missing = follow(program, importer, value.level, value.module)
    return None if missing else found


def absolute_name(importer: Module, value: Imported) -> str:
    """The dotted name of an import's module, with leading dots worked out."""
    if not value.level:
        return value.module
    parts = importer.name.split(".")
    kept = max(len(parts) - value.level + importer.is_package, 0)
    return ".".join([*parts[:kept], *filter(None, [value.module])])


def entries(program: Program, package: Importable) -> list[str]:
    """The names of a package's submodules, sorted."""
    if not package.in_project:
        return list(program.libraries.submodules(package.name))
    program.project.files()
    known = program.project.layout.entries
    return sorted({name for folder in package.folders for name in known.get(folder, ())})


def broken_pin(program: Program, importer: Module, dotted: str) -> BrokenPin | None:
    """The pin by which a file's own project forbids the installed version of a module."""
    pins = _broken_pins_for(program, importer.path)
    return program.libraries.pin_on(dotted, pins) if pins else None


@query(on_cycle=())
def _broken_pins_for(program: Program, path: str) -> tuple[BrokenPin, ...]:
    libraries = program.libraries
    pins = tuple(pin for pin in libraries.broken_pins if is_inside(path, pin.folder))
    if script := script_declaration(program, path):
        pins += broken_pins([script], libraries.distributions(), libraries.environment)
    return pins


def _descend(
    program: Program, start: Importable | None, parts: list[str], taken: int
) -> tuple[Importable | None, str]:
    if start is None:
        return None, parts[0] if taken else "."
    for part in parts[taken:]:
        inner = submodule(program, start, part)
        if inner is None:
            return start, part
        start = inner
    return start, ""


def _top_level(program: Program, importer: Module, dotted: str) -> Importable | None:
    name = dotted.partition(".")[0]
    installed = find_library(program, name)
    if not importer.in_project or (installed and installed.is_stdlib and installed.is_compiled):
        return installed
    layout = program.project.layout
    folders = layout.search_path(importer.path)
    if installed and installed.is_stdlib:
        # A package that ships a manifest looks like a project root, yet its `io` hides nothing.
        folders = tuple(one for one in folders if not layout.is_package(one))
    beside = dirname(importer.path)
    if importer.is_test and not layout.is_package(beside):
        if not pytest_settings(program.project, beside).puts_on_path(beside):
            folders = tuple(one for one in folders if one != beside or layout.is_root(one))
        elif not installed:
            folders = (beside, *folders)  # where pytest puts it, even within a package
    own = _in_folders(program, folders, name, name)
    if own and installed and _is_namespace_package(program, folders[0], importer):
        own = _in_folders(program, folders[1:], name, name)
    if own and _is_regular(own):
        is_other = not installed and own.is_package and _is_namesake(program, own)
        return replace(own, is_guess=True) if is_other else own
    if installed and not (own and not _is_regular(installed)):
        if not installed.is_stdlib and broken_pin(program, importer, dotted):
            return Importable(name, is_compiled=True, is_forbidden=True)
        return _project_copy(program, installed) or installed
    return own or next(iter(_everywhere(program, importer, name)), None)


def _is_namespace_package(program: Program, folder: str, importer: Module) -> bool:
    """Whether a folder without `__init__.py` is imported through, so that it is not on the path."""
    top, own_folder = importer.scope, dirname(importer.path)
    is_script = folder == own_folder and "text:__main__" in importer.facts.index
    if program.project.layout.is_root(folder) or is_script:
        return False
    return bool(program.project.paths_with("import:" + basename(folder))) or any(
        value.level for _, value in top.each(top.body.imports, Imported) if folder == own_folder
    )


@query(on_cycle=False)
def _is_namesake(program: Program, package: Importable) -> bool:
    """Whether the project knows `apps/acme` only as `apps.acme`, so that `acme` is another."""
    project = program.project
    folder = dirname(package.folders[0]) if package.folders else ""
    if project.layout.is_root(folder) or not project.paths_with("import:" + basename(folder)):
        return False
    inner = [name for name in entries(program, package) if not name.startswith("__")]
    paths = tuple(f"module:{package.name}.{name}." for name in inner)
    users = filter(None, map(project.module, project.paths_with("import:" + package.name)))
    keys = (key + "." for one in users for key in one.facts.index)
    return bool(inner) and not any(key.startswith(paths) for key in keys)


def _portion(program: Program, package: Importable, dotted: str) -> Importable | None:
    """An installed submodule. In a namespace package, it may be another of the project's own."""
    installed = find_library(program, dotted)
    if installed and not _is_regular(package):
        return _project_copy(program, installed) or installed
    return installed


def _project_copy(program: Program, installed: Importable) -> Importable | None:
    """The project's own files, where an install points at them or was built from a sub-project."""
    root = program.libraries.environment.checkout or program.project.snapshot.root
    layout = program.project.layout
    top, *inner = installed.name.split(".")
    name = (top, *inner)[-1]
    if os.path.normcase(installed.source_path).startswith(os.path.normcase(f"{root}{os.sep}")):
        path = Path(installed.source_path).relative_to(root).as_posix()
        folder = dirname(dirname(path) if installed.is_package else path)
        if own := _in_folders(program, (folder,), name, installed.name):
            return own
    if installed.is_stdlib or not installed.source_path:
        return None
    program.tracker.mask |= key_mask("stem:" + top)
    folders = list(filter(None, layout.anywhere(top)))
    origin = program.libraries.built_from(installed.name) if folders else None
    if origin is None or root not in origin.parents:
        return None
    home = origin.relative_to(root).as_posix()
    sources = [folder for folder in (join(home, "src"), home) if folder in folders]
    parents = [join(folder, *(top, *inner)[:-1]) for folder in sources]
    return _in_folders(program, parents, name, installed.name)


def _everywhere(program: Program, importer: Module, name: str) -> list[Importable]:
    """Whatever could be imported under a top-level name, were `sys.path` to lead there."""
    program.tracker.mask |= key_mask("stem:" + name)
    layout = program.project.layout
    own_folder = dirname(importer.path)
    folders = [
        folder
        for folder in layout.anywhere(name)
        if not layout.is_package(folder) or _may_be_on_path(program, importer, folder)
        if not is_out_of_reach(program, importer, folder, name)
    ]
    folders.sort(key=lambda folder: (not (own_folder + "/").startswith(folder + "/"), -len(folder)))
    found = []
    for folder in folders:
        one = _in_folders(program, (folder,), name, name)
        is_of_tests = not importer.is_test and is_in_suite(folder)
        is_likely = not (is_of_tests or _is_awaited(program, folder, name))
        is_subpackage = layout.is_package(folder) or (
            layout.is_package(dirname(folder)) and _is_namespace_package(program, folder, importer)
        )
        is_sure = not is_subpackage and (
            folder == own_folder or (one and _is_regular(one) and is_likely)
        )
        found.append(one if one is None or is_sure else replace(one, is_guess=True))
    if name == layout.root_name and layout.is_package(""):
        found.append(_package_at(program, "", name))
    return [one for one in (*found, find_library(program, name)) if one]


def _is_awaited(program: Program, folder: str, name: str) -> bool:
    """Whether a name deep in the project is also that of a declared package that is absent."""
    is_deep = not program.project.layout.is_root(folder)
    return is_deep and any(absent.name == normalised(name) for absent in not_installed(program))


def _may_be_on_path(program: Program, importer: Module, package_folder: str) -> bool:
    """A package's own folder is on the path of a script in it, or by a change to `sys.path`."""
    if not package_folder or importer.is_test:
        return True
    if dirname(importer.path) == package_folder and "text:__main__" in importer.facts.index:
        return True
    return _is_loaded_by_script(program, importer, package_folder) or changes_path(importer)


def _is_loaded_by_script(program: Program, module: Module, folder: str) -> bool:
    """Whether a script in a folder imports a module by its path from there, or has Django do so."""
    if not is_inside(module.path, folder):
        return False
    if join(folder, "manage.py") in program.project.layout.files:
        manage = program.project.module(join(folder, "manage.py"))
        if manage and "call:execute_from_command_line" in manage.facts.index:
            return True
    dotted = module.path[len(folder) + 1 :].rpartition(".")[0].replace("/", ".")
    users = filter(
        None, map(program.project.module, program.project.paths_with("module:" + dotted))
    )
    return any(dirname(one.path) == folder and "text:__main__" in one.facts.index for one in users)


def _enclosing_package(program: Program, importer: Module, level: int) -> Importable | None:
    parts = importer.name.split(".")
    kept = len(parts) - level + importer.is_package
    name = ".".join(parts[: max(kept, 0)])
    if not importer.in_project:
        return find_library(program, name) if name else None
    folder = dirname(importer.path)
    for _ in range(level - 1):
        if not folder:
            return None
        folder = dirname(folder)
    return _package_at(program, folder, name or basename(folder))


def _in_folders(
    program: Program, folders: Iterable[str], name: str, dotted: str
) -> Importable | None:
    program.tracker.mask |= key_mask("stem:" + name)
    layout = program.project.layout
    portions = []
    for folder in folders:
        if name not in layout.entries.get(folder, ()):
            continue
        stem = join(folder, name)
        if layout.is_package(stem):
            return _package_at(program, stem, dotted)
        if join(stem, UNLISTED) in layout.files and not find_library(program, dotted):
            return Importable(dotted, is_compiled=True, is_forbidden=True)
        source, stub = (
            path if path in layout.files else "" for path in (stem + ".py", stem + ".pyi")
        )
        if source or stub or stem in layout.built:
            return Importable(dotted, source, stub, in_project=True, is_compiled=not source)
        portions.append(stem)
    if not portions:
        return None
    return Importable(dotted, folders=tuple(portions), in_project=True, is_package=True)


def _package_at(program: Program, folder: str, dotted: str) -> Importable:
    init = join(folder, "__init__.py")
    files = program.project.layout.files
    source, stub = (path if path in files else "" for path in (init, init + "i"))
    return Importable(dotted, source, stub, (folder,), in_project=True, is_package=True)


def _is_regular(importable: Importable) -> bool:
    return bool(importable.source_path or importable.stub_path or importable.is_compiled)


def _from_library(found: LibraryModule) -> Importable:
    return Importable(
        found.name,
        str(found.source or ""),
        str(found.stub or ""),
        is_package=bool(found.folders),
        is_compiled=found.is_compiled,
        is_stdlib=found.is_stdlib,
    )
