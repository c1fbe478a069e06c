"""Searches the text of a library for what its outlines alone would be too slow to show."""

import re
from itertools import chain
from pathlib import Path

from smellscan.core.patterns import regex
from smellscan.program.names.imports import files_of, find_library
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import is_subclass

_CLASS_LINE = regex(r"\n[^\S\n]*+class\s+(\w+)(?:\[[^\]]*\])?\s*\(([^:]*?)\)\s*:")
_OLDER_NAMES = {"OSError": ("IOError", "EnvironmentError")}
_MAX_WITHOUT_MENTION = 25
_SHARED = regex(r"^lib.+\.so[.\d]*$|\.dll$")
_LINKED_DEPTH = 3


def package_of(scope: Scope) -> str:
    """The top-level package that a library's class or function is in."""
    return scope.module.name.partition(".")[0]


def is_stubbed_apart(scope: Scope) -> bool:
    """Whether it is in a separate package of stubs, which others write and which may go wrong."""
    return f"/{package_of(scope)}-stubs/" in scope.module.path


@query(on_cycle=True)
def is_assigned_in(program: Program, package: str, name: str) -> bool:
    """Whether a library sets an attribute of this name on anything but `self`."""
    word = re.escape(name)
    assignment = (
        rf"^\s*(?:[\w.]+\s*[,=]\s*)*[\w.\[\]()\"']*(?<!\bself)\.{word}"
        r"\s*(?::[^=]+|,[^=(]+)?=(?!=)"
        rf"|setattr\([^,]+,\s*[\"']{word}[\"']"
        rf"|^def {word}\(self\b"  # a method outside any class, which a decorator installs
    )
    if _modules_matching(program, package, name, assignment):
        return True
    quoting = _modules_matching(program, package, name, rf"[\"']{word}[\"']")
    return any("setattr(sys.modules" in line for one in quoting for line in _lines(program, one))


def is_rebound_in_library(program: Program, module: str, name: str) -> bool:
    """Whether another part of a library assigns the variable of one of its modules."""
    assignment = rf"\b{module.rpartition('.')[2]}\.{re.escape(name)}\s*=(?!=)"
    return bool(_modules_matching(program, module.partition(".")[0], name, assignment))


def has_method_in(program: Program, package: str, name: str) -> bool:
    """Whether any class of a library defines a method of this name."""
    return bool(_modules_matching(program, package, name, rf"\s+def {re.escape(name)}\("))


def has_line(program: Program, package: str, word: str, pattern: str) -> bool:
    """Whether a line of a library that has a word matches a regular expression."""
    return bool(_modules_matching(program, package, word, pattern))


def is_passed_by_name(program: Program, method: Scope, name: str) -> bool:
    """Whether a library calls one of its own methods with a name as a keyword."""
    call = re.compile(rf"\.{re.escape(method.name)}\((?:[^()]|\([^()]*\))*?\b{re.escape(name)}=")
    modules = program.libraries.modules_naming(package_of(method), name)
    return any(call.search("\n".join(_lines(program, module))) for module in modules)


@query(on_cycle=())
def extensions_of(program: Program, package: str, nearby: tuple[str, ...]) -> tuple[str, ...]:
    """The packages that the project imports and that build on another, as plug-ins do.

    Those that a file imports itself (`nearby`) count even if no metadata says what they need.
    """
    libraries = program.libraries
    host = libraries.distribution(package)
    requiring = (
        name
        for extension in libraries.distributions().values()
        if any(
            host and need.name == host.name and not need.for_extra for need in extension.requires
        )
        for name in extension.modules
        if program.project.paths_with("import:" + name)
    )
    found = filter(None, (find_library(program, name) for name in nearby))
    unlisted = (
        one.name for one in found if not one.is_stdlib and not libraries.distribution(one.name)
    )
    return (*requiring, *(name for name in unlisted if libraries.modules_naming(name, package)))


@query(on_cycle=())
def plugins_of(program: Program, package: str) -> tuple[str, ...]:
    """The packages that the project imports or names, and that need another, however indirectly."""
    host, installed = program.libraries.distribution(package), program.libraries.distributions()
    hosts = [host.name] if host else []
    for name in hosts:
        hosts += [
            other.name
            for other in installed.values()
            if any(need.name == name and not need.for_extra for need in other.requires)
            if other.name not in hosts
        ]
    return tuple(
        module
        for name in hosts[1:]
        for module in installed[name].modules
        if any(program.project.paths_with(key + module) for key in ("import:", "text:"))
    )


def modules_holding_instance(program: Program, cls: Scope) -> list[Module]:
    """A class's own module, and those of its library that keep an instance and call `setattr`."""
    if cls.module.in_project or cls.module.is_stub:
        return [cls.module]
    package = package_of(cls)
    made = rf"^\w+\s*(?::[^=]+)?=\s*(?:\w+\.)*{re.escape(cls.name)}\("
    names = set(_modules_matching(program, package, cls.name, made))
    setting = names and names.intersection(program.libraries.modules_naming(package, "setattr"))
    found = filter(None, (find_library(program, name) for name in sorted(setting)))
    return [cls.module, *(module for one in found for module in files_of(program, one))]


def is_named_in_class(cls: Scope, name: str) -> bool:
    """Whether the text of a library's class, with its decorators, has a word."""
    first = min(cls.outer.values[one].line for one in (*cls.header.decorators, cls.header.value))
    word = re.compile(rf"\b{re.escape(name)}\b")
    return any(map(word.search, cls.module.lines[first - 1 : cls.header.end_line]))


def is_handed_over_in_package(program: Program, cls: Scope) -> bool:
    """Whether any module of a library passes its class to a function, and drops the result."""
    call = rf"^\s*\w+\({re.escape(cls.name)}\)\s*$"
    return bool(_modules_matching(program, package_of(cls), cls.name, call))


def is_in_binary(program: Program, module: Module, name: str, *, is_module_level: bool) -> bool:
    """Whether an extension module that stands beside a stub or source file may hold a name."""
    if module.in_project:
        return False
    path, package = Path(module.path), module.name.partition(".")[0]
    names = program.libraries.data_folder(path.parent)
    if module.is_package and module.is_stub and "__init__.py" not in names:
        path = path.parent  # the stubs of one compiled module, kept as a package
    own = "" if path.stem == "__init__" else path.stem + "."
    for file in program.libraries.data_folder(path.parent):
        if file.startswith(own) and file.endswith((".so", ".pyd")):
            data = program.libraries.data_file(path.with_name(file))
            # Rust does not end its strings with a null, and Cython compresses most of its own.
            if data is None or name.encode() + b"\0" * (b"pyo3" not in data) in data:
                return True
            is_cython = bool(own) and b"__pyx_" in data
            if is_cython and (is_module_level or _is_loosely_named(program, package, name)):
                return True
    return False


def is_served_from_linked(program: Program, family: list[Scope], name: str) -> bool:
    """Whether a compiled class has a hook, and a shared library that it links to has a name.

    That is how a Qt object gets the signals that its bindings leave out.
    """
    stubs = dict.fromkeys(
        cls.module for cls in family if cls.module.is_stub and not cls.module.in_project
    )
    linking = [stub for stub in stubs if _linked(program, stub)]
    return any(b"\0__getattr__\0" in _extension(program, stub)[1] for stub in linking) and any(
        f"\0{name}\0".encode() in (program.libraries.data_file(path) or b"")
        for path in dict.fromkeys(path for stub in linking for path in _linked(program, stub))
    )


@query(on_cycle=())
def _linked(program: Program, stub: Module) -> tuple[Path, ...]:
    """The shared libraries, shipped in its package, that a stub's compiled module names."""
    libraries, (home, binary) = program.libraries, _extension(program, stub)
    if not binary or "." not in stub.name:
        return ()
    level, found = [home], list[Path]()
    for _ in range(_LINKED_DEPTH):
        inside = [folder / entry for folder in level for entry in libraries.data_folder(folder)]
        found += [one for one in inside if _SHARED.search(one.name) and one.name.encode() in binary]
        level = [one for one in inside if "." not in one.name]
    return tuple(sorted(found))


def _extension(program: Program, stub: Module) -> tuple[Path, bytes]:
    """The folder and the content of a stub's compiled module. The stub may be kept apart."""
    libraries, package = program.libraries, stub.name.partition(".")[0]
    path = Path(stub.path.replace(f"/{package}-stubs/", f"/{package}/"))
    return path.parent, b"".join(
        libraries.data_file(path.with_name(file)) or b""
        for file in libraries.data_folder(path.parent)
        if file.startswith(path.stem + ".") and file.endswith((".so", ".pyd"))
    )


def is_injected(program: Program, module: Module, name: str) -> bool:
    """Whether an extension module beside a library's file holds its dotted name, and a name."""
    if module.in_project or "." not in module.name:
        return False
    folder, libraries = Path(module.path).parent, program.libraries
    binaries = (file for file in libraries.data_folder(folder) if file.endswith((".so", ".pyd")))
    return any(
        data and all(f"{word}\0".encode() in data for word in (module.name, name))
        for data in (libraries.data_file(folder / file) for file in binaries)
    )


def _is_loosely_named(program: Program, package: str, name: str) -> bool:
    """Whether a package whose stubs are not meant for its users has a word anywhere."""
    root = find_library(program, package)
    folder = Path(root.source_path or root.stub_path).parent if root else Path()
    is_typed = "py.typed" in program.libraries.data_folder(folder)
    return not is_typed and bool(program.libraries.modules_naming(package, name))


def library_subclasses(program: Program, package: str, cls: Scope, name: str) -> list[Scope]:
    """The subclasses in a package that could have a member: all, or if many, those that name it."""
    candidates = named_subclasses(program, package, cls.name)
    if len(candidates) > _MAX_WITHOUT_MENTION:
        naming = set(program.libraries.modules_naming(package, name))
        candidates = tuple(one for one in candidates if one[0] in naming)
    found = defining_subclasses(program, package, cls, name)
    for module_name, class_name in candidates:
        importable = find_library(program, module_name)
        for module in files_of(program, importable) if importable else ():
            for scope in module.scopes_with("def:" + class_name):
                if scope.kind == "class" and scope is not cls and _derives(program, scope, cls):
                    found.append(scope)
    return found


def defining_subclasses(program: Program, package: str, cls: Scope, name: str) -> list[Scope]:
    """Those that define or set a name, even if they derive from `cls` through another package."""
    found, word = [], re.escape(name)
    binding = rf"\s+def {word}\(|\bself\.{word}\s*(?::[^=]+)?=(?!=)"
    for module_name in _modules_matching(program, package, name, binding):
        importable = find_library(program, module_name)
        for module in files_of(program, importable) if importable else ():
            binders = (*module.scopes_with("def:" + name), *module.scopes_with("store:" + name))
            owners = (binder.owner for binder in binders)
            found += [one for one in owners if one and is_subclass(program, one, cls)]
    return found


@query(on_cycle=())
def _modules_matching(program: Program, package: str, word: str, pattern: str) -> tuple[str, ...]:
    search = re.compile(pattern).search
    return tuple(
        module
        for module in program.libraries.modules_naming(package, word)
        if any(search(line) for line in _lines(program, module) if word in line)
    )


def _derives(program: Program, scope: Scope, cls: Scope) -> bool:
    # Beside a stub, the source has a class of its own by the same name.
    is_twin = scope.module.name == cls.module.name and scope.module is not cls.module
    return is_subclass(program, scope, cls) or is_twin


@query(on_cycle=())
def named_subclasses(program: Program, package: str, name: str) -> tuple[tuple[str, str], ...]:
    """Module and class names that, going by spelling, derive from a class."""
    children = _children_by_base(program, package)
    found: dict[tuple[str, str], None] = {}
    pending = [name, *_OLDER_NAMES.get(name, ())]
    while pending:
        for child in children.get(pending.pop(), ()):
            if child not in found:
                found[child] = None
                pending.append(child[1])
    return tuple(found)


@query(on_cycle={})
def _children_by_base(program: Program, package: str) -> dict[str, list[tuple[str, str]]]:
    children: dict[str, list[tuple[str, str]]] = {}
    for module in program.libraries.modules_naming(package, "class"):
        text = "\n".join(["", *_lines(program, module)])
        for name, bases in _CLASS_LINE.findall(text):
            for base in dict.fromkeys(re.findall(r"(\w+)\s*(?:\[|,|$)", bases.strip())):
                children.setdefault(base, []).append((module, name))
    return children


def _lines(program: Program, module: str) -> list[str]:
    importable = find_library(program, module)
    paths = (importable.stub_path, importable.source_path) if importable else ()
    return list(chain.from_iterable(program.libraries.lines(Path(path)) for path in paths if path))
