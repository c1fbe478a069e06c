"""The variables that templates have without being given them: globals and context processors."""

import re
from collections.abc import Iterable, Iterator

from smellscan.dataflow.evaluate import WILDCARD, Patterns, texts
from smellscan.dataflow.records import closed, record_of
from smellscan.dataflow.slices import users
from smellscan.dataflow.writes.parts import ITERATED
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.django.apps import named_module
from smellscan.frameworks.django.requests import request_user
from smellscan.frameworks.django.settings import setting, setting_strings
from smellscan.frameworks.django.views import REQUEST
from smellscan.frameworks.flask.proxies import GLOBALS, current_user
from smellscan.frameworks.templates.engines import FLASK, STARLETTE, Engine, backend_option
from smellscan.frameworks.templates.model import DJANGO
from smellscan.frameworks.templates.search import extensions
from smellscan.frameworks.templates.tag_libraries import built_in_modules, source_of, tag_libraries
from smellscan.frameworks.templates.values import Value, entries
from smellscan.program.names.resolution import defined_scopes, module_symbols, source_twins
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query
from smellscan.program.types.annotations import instance_of
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import Function

_JINJA = (
    *("range", "dict", "lipsum", "cycler", "joiner", "namespace", "self", "super"),
    *("_", "gettext", "ngettext", "pgettext", "npgettext"),
)
_STANDARD = {
    DJANGO: ("csrf_token", "block", "forloop"),
    FLASK: (*_JINJA, "config", "request", "session", "g", "url_for", "get_flashed_messages"),
    STARLETTE: (*_JINJA, "request", "url_for"),
}
_LISTED = (*backend_option("OPTIONS", "context_processors"), ITERATED)
_OF_USER = "django.contrib.auth.context_processors.auth"
_OF_REQUEST = "django.template.context_processors.request"
_PROCESSORS = ("context_processor", "app_context_processor")
_GLOBALS = ("template_global", "app_template_global")
_ADDED_GLOBALS = ("add_template_global", "add_app_template_global")
_EXTENSION_HOOKS = ("jinja_env", *_PROCESSORS, *_GLOBALS, *_ADDED_GLOBALS)
# The index keys of code that may put anything into a context.
_DJANGO_HOOKS = ("def:process_template_response", "use:context_data", "store:context_data")
_JINJA_HOOKS = (
    *("store:TemplateResponse", "def:TemplateResponse", "store:render_template", "store:globals"),
    *("use:template_context_processors", "use:context_processors", "use:before_render_template"),
    *("def:update_template_context", "store:context_class", "call:add_extension"),
)


@query(on_cycle=frozenset({WILDCARD}))
def ambient_names(program: Program, engine: Engine) -> Patterns:
    """With a `WILDCARD` if there may be any."""
    is_django = engine.framework == DJANGO
    names = {*_STANDARD.get(engine.framework, _JINJA)}
    names.update(_of_django(program) if is_django else _of_jinja(program))
    for key in _DJANGO_HOOKS if is_django else _JINJA_HOOKS:
        names.update(WILDCARD for _ in _shipped(program, key))
    return frozenset(names)


@query(on_cycle=())
def ambient_values(program: Program, engine: Engine, name: str) -> tuple[Value, ...]:
    """What the framework, or one of the project's context processors, gives a variable."""
    found: list[Value] = []
    if engine.framework == FLASK and name == "g":
        found += instance_of(program, GLOBALS)
    elif engine.framework == FLASK and name == "current_user":
        found += current_user(program)
    for function in _processors(program, engine):
        if function.module.in_project:
            results = (result for result in function.body.returns if result != NONE)
            found += (it for at in results for it in entries(program, (function, at), name))
        elif (function.full_name, name) == (_OF_USER, "user"):
            found += request_user(program, is_api=False)
        elif (function.full_name, name) == (_OF_REQUEST, "request"):
            found += instance_of(program, REQUEST)
    return tuple(found)


@query(on_cycle=())
def _processors(program: Program, engine: Engine) -> tuple[Scope, ...]:
    if engine.framework == DJANGO:
        return tuple(function for found in _django_processors(program) for function in found)
    return tuple(
        function
        for name in (_PROCESSORS if engine.framework == FLASK else ())
        for scope in _shipped(program, "use:" + name)
        for function in scope.children
        if name in function.decorator_names
    )


@query(on_cycle=True)
def may_be_added(program: Program, engine: Engine, name: str) -> bool:
    """Whether an extension, or a tag that takes the context, has a name in its source."""
    if engine.framework == DJANGO:
        modules = [module for each in tag_libraries(program).values() for module in each]
        added = filter(None, (*modules, *built_in_modules(program)))
        key = f"[\"']{re.escape(name)}[\"']"
        store = rf"context(?:\[{key}\] *=|\.(?:update|push|setdefault)\([^)]*\b{re.escape(name)}\b)"
        return any(re.search(store.encode(), source_of(program, module)) for module in added)
    naming = program.libraries.modules_naming
    for package, found in extensions(program).items():
        is_of_flask = "flask" in package or "quart" in package
        hooks = _EXTENSION_HOOKS if is_of_flask else ("globals",)
        if found is None:  # few of Starlette's have anything to do with templates
            may_add = is_of_flask or "jinja" in package
        else:
            may_add = bool(naming(package, name)) and any(naming(package, it) for it in hooks)
        if may_add and (engine.framework == FLASK or not is_of_flask):
            return True
    return False


def _of_django(program: Program) -> Iterator[str]:
    yield from [WILDCARD] * setting(program, "TEMPLATES", _LISTED).is_open
    for functions in _django_processors(program):
        yield from _returned(program, functions)


def _django_processors(program: Program) -> Iterator[list[Scope]]:
    """The definitions of each; none for one that is not found."""
    for dotted, holder in setting_strings(program, "TEMPLATES", _LISTED):
        home, _, name = dotted.rpartition(".")
        module = named_module(program, home, holder) if home and WILDCARD not in dotted else None
        found = defined_scopes(module_symbols(program, module, name)) if module else []
        yield [*(source_twins(program, found[-1]) or found)] if found else []


def _of_jinja(program: Program) -> Iterator[str]:
    for name in (*_PROCESSORS, *_GLOBALS):
        for scope in (*_shipped(program, "use:" + name), *_shipped(program, "call:" + name)):
            for function in (child for child in scope.children if name in child.decorator_names):
                yield from (
                    _returned(program, [function]) if name in _PROCESSORS else [function.name]
                )
    for name in (*_PROCESSORS, *_GLOBALS, *_ADDED_GLOBALS, "Jinja2Templates"):
        for scope in _shipped(program, "call:" + name):
            for _, call in scope.calls_named(name):
                yield from _registered(program, scope, name, call)
    for scope in _shipped(program, "use:globals"):
        for at, attribute in scope.each(scope.body.reads, v.Attr):
            for user in users(program, scope).get(at, ()) if attribute.name == "globals" else ():
                yield from _stored(program, scope, user)


def _registered(program: Program, scope: Scope, method: str, call: v.Call) -> Iterable[str]:
    if method in (*_GLOBALS, *_ADDED_GLOBALS):
        name = scope.argument(call, int(method in _ADDED_GLOBALS), "name")
        if name != NONE:
            return texts(program, scope, name)
        return [function.name for at in call.args for function in _functions(program, scope, at)]
    given = call.args[:1]
    if method not in _PROCESSORS:
        listed = scope.argument(call, None, "context_processors")
        display = scope.get(scope.origin(listed), v.Display)
        given = display.items if display else [listed] * (listed != NONE)
    return [name for at in given for name in _returned(program, _functions(program, scope, at))]


def _stored(program: Program, scope: Scope, user: Id) -> Iterable[str]:
    """The keys that one use of an environment's `globals` may add."""
    if subscript := scope.get(user, v.Subscript):
        return texts(program, scope, subscript.index)
    call = next((call for _, call in scope.calls() if call.func == user), None)
    if call and scope.last_name(user) in ("setdefault", "get"):
        return texts(program, scope, scope.argument(call, 0))
    if call is None or scope.last_name(user) != "update":
        return [WILDCARD]
    keywords = [keyword for _, keyword in scope.each(call.keywords, v.Keyword)]
    spread = (*call.args, *(keyword.value for keyword in keywords if not keyword.name))
    return [
        *(it.name for it in keywords),
        *(key for at in spread for key in _keys(program, scope, at)),
    ]


def _functions(program: Program, scope: Scope, value_id: Id) -> list[Scope]:
    atoms = type_of(program, scope, value_id)
    functions = [atom.scopes[-1] for atom in atoms if type(atom) is Function]
    return functions if len(functions) == len(atoms) else []


def _returned(program: Program, functions: list[Scope]) -> Iterator[str]:
    if not functions or not all(function.body.returns for function in functions):
        yield WILDCARD
    for function in functions:
        for result in function.body.returns:
            yield from _keys(program, function, result) if result != NONE else ()


def _keys(program: Program, scope: Scope, value_id: Id) -> Iterable[str]:
    record = record_of(program, scope, value_id)
    content = closed(program, record) if record else None
    return map(str, content.values) if content else [WILDCARD]


def _shipped(program: Program, key: str) -> Iterator[Scope]:
    return (scope for scope in program.project.scopes_with(key) if not scope.module.is_test)
