"""Checks the libraries that a Django template loads, and the tags and filters that it uses."""

from collections.abc import Iterator
from pathlib import Path

from smellscan.core.finding import Evidence
from smellscan.core.patterns import regex
from smellscan.dataflow.evaluate import WILDCARD, Patterns, overlap, texts
from smellscan.dataflow.writes.parts import ITERATED, item
from smellscan.facts import values as v
from smellscan.facts.values import NONE
from smellscan.frameworks.django.apps import installed_apps, setting_modules
from smellscan.frameworks.django.settings import setting_texts
from smellscan.frameworks.templates.callers import is_rendered
from smellscan.frameworks.templates.engines import Engine, backend_option, engines_holding
from smellscan.frameworks.templates.files import template_at
from smellscan.frameworks.templates.model import DJANGO, Unsure, Word
from smellscan.frameworks.wiring import Doubted, Miswiring, Verdict
from smellscan.program.calls.graphs import possible_importers
from smellscan.program.names.imports import Importable, entries, find_library, load, submodule
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.tracking import query

_BUILT_IN = tuple(
    f"django.template.{name}" for name in ("defaulttags", "defaultfilters", "loader_tags")
)
_REGISTERING = frozenset(
    {"tag", "filter", "simple_tag", "inclusion_tag", "simple_block_tag"}
    | {"tag_function", "filter_function"}
)
_NESTED_USE = regex(rb"(?m)^[ \t].*(?:\bregister\.\w+[(\[]|(?:[=(,]|\bor) ?register\b)")
_ANY = frozenset({WILDCARD})
Libraries = dict[str, list[Importable | None]]  # None for a module that is not here


def check_words(program: Program, path: str) -> Iterator[Verdict]:
    """What Django refuses when it compiles a template."""
    holders = [engine for engine, _ in engines_holding(program, path)]
    is_django = holders and all(engine.language == DJANGO for engine in holders)
    template = template_at(program, path, DJANGO) if is_django else None
    if template is None or not find_library(program, _BUILT_IN[0]):
        return
    known, seen = _built_in(program), set()
    for word in template.words:
        if word.kind == "library":
            modules = tag_libraries(program).get(word.name, [None])
            known = known.union(*(registered(program, module) for module in modules))
            is_known = overlap([word.name], frozenset(tag_libraries(program)))
        else:
            is_known = word.name in known or WILDCARD in known
        if not is_known and (word.kind, word.name) not in seen:
            seen.add((word.kind, word.name))
            yield _verdict(program, holders[0], word, known)


@query(on_cycle={})
def tag_libraries(program: Program) -> Libraries:
    """The modules that each name in a `{% load %}` may be."""
    found: Libraries = {}
    packages = (
        find_library(program, "django"),
        *(it.package for it in installed_apps(program).known),
    )
    pending = [("", submodule(program, it, "templatetags")) for it in packages if it]
    for prefix, package in pending:
        for name in entries(program, package) if package else ():
            if package and name != "__init__" and (module := submodule(program, package, name)):
                found.setdefault(prefix + name, []).append(module)
                pending += [(f"{prefix}{name}.", module)] * module.is_package
    option = backend_option("OPTIONS", "libraries")
    for name in sorted(setting_texts(program, "TEMPLATES", (*option, ITERATED))):
        named = setting_modules(program, "TEMPLATES", (*option, item(name)))
        found.setdefault(name, []).extend(named)
    return found


@query(on_cycle=())
def built_in_modules(program: Program) -> tuple[Importable | None, ...]:
    """The libraries that need no `{% load %}`."""
    modules = [find_library(program, name) for name in _BUILT_IN]
    modules += setting_modules(
        program, "TEMPLATES", (*backend_option("OPTIONS", "builtins"), ITERATED)
    )
    for app in installed_apps(program).known:
        # An application may add its own libraries to that option when it starts.
        config = submodule(program, app.package, "apps")
        if config and b"builtins" in source_of(program, config):
            prefix = app.package.name + "."
            installed = (module for each in tag_libraries(program).values() for module in each)
            modules += (module for module in installed if module and module.name.startswith(prefix))
    return tuple(modules)


def source_of(program: Program, module: Importable) -> bytes:
    """The text of a module, of the project or of a library."""
    if module.in_project:
        return program.project.read(module.source_path) or b""
    return program.libraries.text(Path(module.source_path)) if module.source_path else b""


@query(on_cycle=_ANY)
def _built_in(program: Program) -> Patterns:
    return frozenset().union(*(registered(program, it) for it in built_in_modules(program)))


@query(on_cycle=_ANY)
def registered(program: Program, library: Importable | None) -> Patterns:
    """The names of a library's tags and filters."""
    module = load(program, library.source_path, library) if library else None
    if not (library and module) or _is_filled_later(program, library, module):
        return _ANY
    top = module.scope
    made = top.each([top.origin(at) for at in top.body.bindings.get("register", ())], v.Call)
    if [top.last_name(at) for at, _ in made] != ["Library"]:
        return _ANY
    reads = {
        at for at, read in top.each(range(len(top.values)), v.Local) if read.name == "register"
    }
    methods = {
        at: method.base
        for at, method in top.each(range(len(top.values)), v.Attr)
        if method.base in reads and method.name in _REGISTERING
    }
    names = set(_ANY if reads - set(methods.values()) else ())
    decorated = {at: each for each in top.body.definitions for at in each.decorators}
    calls = {at: call for at, call in top.calls() if call.func in methods}
    for at in (*calls, *(methods.keys() & decorated.keys())):
        is_named_first = top.last_name(at) in ("tag", "filter")
        name = (
            top.argument(calls[at], 0 if is_named_first else None, "name") if at in calls else NONE
        )
        if name != NONE:
            names |= texts(program, top, name)
        else:
            is_function = at in decorated and decorated[at].kind == "function"
            names.add(decorated[at].name if is_function else WILDCARD)
    return frozenset(names)


def _is_filled_later(program: Program, library: Importable, module: Module) -> bool:
    """Whether a function, or another module, may register with a module's `Library`."""
    if not module.in_project:  # whose functions are not in its outline
        return module.is_package or bool(_NESTED_USE.search(source_of(program, library)))
    importers = possible_importers(program, module.name)
    is_shared = not set(importers).isdisjoint(program.project.paths_with("import:register"))
    return is_shared or module.is_package or bool(module.scopes_with("use:register"))


def _verdict(program: Program, engine: Engine, word: Word, known: Patterns) -> Verdict:
    if installed_apps(program).is_open:
        return Doubted(Unsure.OPEN_LIBRARY, word.location)
    if not is_rendered(program, word.location.path):
        return Doubted(Unsure.NOT_RENDERED, word.location)
    libraries = tag_libraries(program)
    if word.kind == "library":
        message, choices = (
            f"no installed application has the tag library `{word.name}`",
            set(libraries),
        )
        advice = "add its application to `INSTALLED_APPS`"
    else:
        message, choices = (
            f"no library that is loaded here has the {word.kind} `{word.name}`",
            set(known),
        )
        advice = f"load the library that has it, or write the {word.kind}"
        for name, modules in libraries.items():
            if any(word.name in registered(program, module) for module in modules):
                choices, advice = set(), f"add `{{% load {name} %}}`"
                break
    return Miswiring(
        message=message,
        location=word.location,
        subject=f"{word.kind} {word.name}",
        evidence=(Evidence("the template engine is set up here", engine.origin),),
        name=word.name,
        choices=tuple(sorted(choices)),
        help=advice,
    )
