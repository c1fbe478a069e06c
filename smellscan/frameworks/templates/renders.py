"""The places in Python that name a template, and the context that each gives it."""

from collections.abc import Iterator

from msgspec import Struct

from smellscan.dataflow.evaluate import WILDCARD, Patterns, texts
from smellscan.dataflow.trace.moves import Flows
from smellscan.dataflow.trace.origins import origins
from smellscan.dataflow.writes.parts import ITERATED, Path, Place
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.django.fields import class_at, is_of_django
from smellscan.frameworks.django.relations import app_label
from smellscan.frameworks.templates.engines import (
    STARLETTE,
    Engine,
    django_engine,
    engine_behind,
    engines,
    flask_engine,
    merged,
)
from smellscan.program.calls.callgraph import class_names, dotted_names
from smellscan.program.calls.callsites import CallSite
from smellscan.program.names.spellings import spellings
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.scope import Scope
from smellscan.program.store.summaries import summary
from smellscan.program.store.tracking import query
from smellscan.program.types.classes import ancestor_names, known_ancestors, subclasses

# The position and the keyword of the name. The context follows it, where there is one.
_DJANGO_CALLS = {
    "django.render": (1, "template_name"),
    "django.render_to_string": (0, "template_name"),
    "django.TemplateResponse": (1, "template"),
    "django.SimpleTemplateResponse": (0, "template"),
    "django.get_template": (0, "template_name"),
    "django.select_template": (0, "template_name_list"),
    "django.Library.inclusion_tag": (0, "filename"),
}
_FLASK_CALLS = frozenset(
    f"{package}.{name}"
    for package in ("flask", "quart")
    for name in ("render_template", "stream_template")
)
_LOADING = ("get_template", "select_template", "get_or_select_template")
_CALLED = (*(name.rpartition(".")[2] for name in (*_DJANGO_CALLS, *_FLASK_CALLS)), *_LOADING)
_VIEW, _OPTION = "django.TemplateResponseMixin", "template_name"
_DECLARING = frozenset({_VIEW, "django.Widget", "django.RenderableMixin"})
_OWN_CHOICE = ("get_template_names", "render_to_response", "render", "get", "dispatch")
_NAMING = (_OPTION, "template_name_suffix", "template_name_field", "get_template_names")
_SUFFIXES = {
    "django.ListView": "list",
    "django.DetailView": "detail",
    "django.CreateView": "form",
    "django.UpdateView": "form",
    "django.DeleteView": "confirm_delete",
}


class Name(Struct, frozen=True):
    """An expression that a template's name comes from."""

    place: Place
    patterns: Patterns


class Render(Struct, frozen=True):
    """A call that loads a template, or a class's `template_name`."""

    engine: Engine
    scope: Scope
    id: Id
    name: Id
    # What gives the variables: dicts and Keywords. None where the framework adds its own.
    context: tuple[Place, ...] | None = None
    is_certain: bool = True  # that the name is looked up
    view: Scope | None = None  # the class-based view whose context it is
    calls: tuple[CallSite, ...] = ()  # those that lead to its wrapper, the outermost last
    patterns: Patterns = frozenset()  # the name, where those calls or a convention decide it

    @property
    def place(self) -> Place:
        """Where the template is asked for."""
        if self.calls:
            return self.calls[-1].scope, self.calls[-1].id
        return self.scope, self.name


@query(on_cycle=())
def renders_in(program: Program, module: Module) -> tuple[Render, ...]:
    """Those of one module. Tests set up engines of their own, and are left out."""
    if module.is_test:
        return ()
    called = _spellings(program)
    scopes = dict.fromkeys(scope for name in called for scope in module.scopes_with("call:" + name))
    found = [
        _render(program, scope, call_id, call)
        for scope in scopes
        for call_id, call in scope.calls()
        if scope.last_name(call.func) in called
    ]
    return (*filter(None, found), *_declared(program, module))


@query(on_cycle=())
def all_renders(program: Program) -> tuple[Render, ...]:
    """Those of the whole project. Most edits make this stale, so ask it late."""
    keys = (*("call:" + name for name in _spellings(program)), "base:*")
    paths = sorted({path for key in keys for path in program.project.paths_with(key)})
    modules = filter(None, map(program.project.module, paths))
    return tuple(render for module in modules for render in renders_in(program, module))


@query(on_cycle=((), False))
def names_of(program: Program, render: Render) -> tuple[tuple[Name, ...], bool]:
    """Where the name may come from, and whether it is a list of which any one will do."""
    names = _names(program, render, ())
    if any(scope.get(at, v.Display) for scope, at in (name.place for name in names)):
        return _names(program, render, (ITERATED,)), True
    return names, False


def is_render(program: Program, scope: Scope, call_id: Id) -> bool:
    """Whether a call only hands its arguments to a template."""
    return scope.last_name(call_id) in _spellings(program)


def _names(program: Program, render: Render, path: Path) -> tuple[Name, ...]:
    found = origins(Flows(program), render.scope, render.name, path, into_callers=True)
    unknown = frozenset({WILDCARD})
    names = [Name((render.scope, render.name), unknown)] * (not found.is_complete)
    for source in found.sources:
        patterns = unknown if source.path else texts(program, source.scope, source.id)
        if not source.scope.module.is_test:
            names.append(Name((source.scope, source.id), patterns))
    return tuple(dict.fromkeys(names))


@query(on_cycle=())
def _spellings(program: Program) -> tuple[str, ...]:
    names = {each for name in (*_CALLED, "as_view") for each in spellings(program, name)}
    return tuple(sorted(names))


def _render(program: Program, scope: Scope, call_id: Id, call: v.Call) -> Render | None:
    called, method = scope.last_name(call.func), scope.get(call.func, v.Attr)
    django, flask = django_engine(program), flask_engine(program)
    if called == "as_view":
        name = scope.argument(call, None, _OPTION)
        is_view = name != NONE and method and _VIEW in class_names(program, scope, method.base)
        if not (django and method and is_view):
            return None
        is_plain = {word.name for _, word in scope.each(call.keywords, v.Keyword)} == {_OPTION}
        view = class_at(program, scope, method.base) if is_plain else None
        return Render(django, scope, call_id, name, view=view)
    dotted = dotted_names(program, scope, call_id) if django or flask else frozenset()
    context: tuple[Id, ...] | None = None
    if django and (known := sorted(dotted & _DJANGO_CALLS.keys())):
        engine: Engine | None = django
        position, keyword = _DJANGO_CALLS[known[0]]
        name = scope.argument(call, position, keyword)
        if known[0].endswith(_LOADING):
            context = _given_later(scope, call_id)
        elif known[0].endswith("inclusion_tag"):
            return (
                Render(django, scope, call_id, name, _returned(scope, call_id))
                if name != NONE
                else None
            )
        else:
            context = _context(scope, call, position + 1)
    elif flask and dotted & _FLASK_CALLS:
        engine, name = flask, scope.argument(call, 0, "template_name_or_list")
        context = tuple(call.keywords)
    elif method and called in _LOADING:
        engine, name = engine_behind(program, scope, method.base), scope.argument(call, 0, "name")
        context = None if call.keywords or call.args[1:] else _given_later(scope, call_id)
    elif method and called == "TemplateResponse":
        several = (each for each in engines(program) if each.framework == STARLETTE)
        engine = engine_behind(program, scope, method.base) or merged(several)
        position = 0 if _starts_with_name(program, scope, call) else 1
        name, context = scope.argument(call, position, "name"), _context(scope, call, position + 1)
    else:
        return None
    places = None if context is None else tuple((scope, at) for at in context)
    return Render(engine, scope, call_id, name, places) if engine and name != NONE else None


def _returned(scope: Scope, decorator: Id) -> tuple[Place, ...] | None:
    functions = (each for each in scope.children if each.header.decorators[-1:] == [decorator])
    return tuple((each, at) for each in functions for at in each.body.returns if at != NONE) or None


def _starts_with_name(program: Program, scope: Scope, call: v.Call) -> bool:
    """Starlette once took the name first, and now takes the request."""
    first, second = scope.argument(call, 0), scope.argument(call, 1)
    if texts(program, scope, first) != {WILDCARD}:
        return True
    if second == NONE:
        return scope.argument(call, None, "name") == NONE
    return scope.get(scope.origin(second), v.DictDisplay) is not None


def _context(scope: Scope, call: v.Call, position: int) -> tuple[Id, ...] | None:
    given = scope.argument(call, position, "context")
    if given != NONE:
        return (given,)
    is_spread = any(scope.each(call.args, v.Starred)) or any(
        not keyword.name for _, keyword in scope.each(call.keywords, v.Keyword)
    )
    return None if is_spread else ()


def _given_later(scope: Scope, loading: Id) -> tuple[Id, ...] | None:
    """The arguments of `.render(...)`, if that is all that is done with a loaded template."""
    reads = [
        at for at, _ in scope.each(range(len(scope.values)), v.Local) if scope.origin(at) == loading
    ]
    for _, call in scope.calls() if len(reads) < 2 and scope.kind == "function" else ():
        method = scope.get(call.func, v.Attr)
        if method and method.name == "render" and scope.origin(method.base) == loading:
            given = scope.argument(call, None, "context")
            return (*call.args[:1], *call.keywords, *[given] * (given != NONE))
    return None


def _implied(program: Program, engine: Engine, view: Scope) -> Render | None:
    """A generic view that names no template loads the one that is named for its model."""
    bases = ancestor_names(program, view)
    suffix = next((suffix for base, suffix in _SUFFIXES.items() if base in bases), None)
    own = (cls for cls in known_ancestors(program, view) if not is_of_django(cls))
    if suffix is None or any(name in cls.body.bindings for cls in own for name in _NAMING):
        return None
    at = view.body.bindings["model"][-1]
    model = class_at(program, view, view.origin(at))
    if model is None:
        return None
    name = f"{app_label(program, model)}/{model.name.lower()}_{suffix}.html"
    return Render(engine, view, at, view.origin(at), patterns=frozenset({name}))


@summary
def _may_declare(program: Program, path: str) -> bool:
    module = program.project.module(path)
    names = module.facts.bound_names if module else ""
    return "template_name" in names or "model" in names


def _declared(program: Program, module: Module) -> Iterator[Render]:
    engine = django_engine(program)
    if engine is None or not _may_declare(program, module.path):
        return
    for cls in module.scopes_with("base:*"):
        if "model" in cls.body.bindings and (implied := _implied(program, engine, cls)):
            yield implied
        for at, bound in cls.each(cls.body.bindings.get("template_name", ())[-1:], v.Bound):
            if bound.value == NONE or _DECLARING.isdisjoint(ancestor_names(program, cls)):
                continue
            own = [each for each in known_ancestors(program, cls) if each.module.in_project]
            may_choose = any(name in each.body.bindings for each in own for name in _OWN_CHOICE)
            heirs = subclasses(program, cls)
            is_placeholder = heirs and all("template_name" in each.body.bindings for each in heirs)
            is_certain = not (may_choose or is_placeholder)
            yield Render(engine, cls, at, bound.value, is_certain=is_certain)
