"""What leads to a template. These read the whole project, so ask only about a would-be finding."""

from collections.abc import Iterator
from posixpath import basename, dirname, join, normpath, splitext

from smellscan.core.patterns import regex
from smellscan.dataflow.evaluate import WILDCARD, overlap
from smellscan.facts import values as v
from smellscan.frameworks.templates.engines import Engine, engines_holding, with_blueprints
from smellscan.frameworks.templates.files import template_at
from smellscan.frameworks.templates.model import DJANGO, Reference
from smellscan.frameworks.templates.renders import Render, all_renders, names_of
from smellscan.frameworks.templates.search import find, find_in_library
from smellscan.frameworks.templates.views import may_be_default
from smellscan.program.program import Program
from smellscan.program.store.summaries import summary
from smellscan.program.store.tracking import query

# Those that Django's error handlers and generic views load without being told a name.
_IMPLIED = regex(r"(?:40[034]|403_csrf|500)\.html|(?:admin|registration|django)/.*")
_OF_GENERIC_VIEW = regex(r"\w+/[a-z0-9]+_(?:list|detail|form|confirm_delete|archive\w*)\.html")
_LONGEST_NAME = 120


def written_names(engine: Engine, holder: str, reference: Reference) -> list[str]:
    """The names in a reference. Django takes `./x` and `../x` from the name of their holder."""
    is_django = engine.language == DJANGO
    return [
        normpath(join(dirname(holder), name)) if is_django and name.startswith(".") else name
        for name in reference.names
    ]


def target(program: Program, engine: Engine, path: str, reference: Reference) -> str | None:
    """The file that a reference in one of the project's templates loads."""
    extender = path if reference.tag == "extends" and engine.framework == DJANGO else ""
    holders = [name for _, name in engines_holding(program, path)]
    names = (name for holder in holders for name in written_names(engine, holder, reference))
    return next(filter(None, (find(program, engine, name, extender) for name in names)), None)


def is_rendered(program: Program, path: str) -> bool:
    """Whether anything may load a template. One that nothing loads cannot fail."""
    reached = [path]
    for each in reached:
        for engine, name in engines_holding(program, each):
            is_default = engine.framework == DJANGO and _OF_GENERIC_VIEW.fullmatch(name)
            if is_default or _is_implied(program, engine, name):
                return True
            for other in _mentioning(program, name, engine):
                module = program.project.module(other)
                # A module that uses Jinja may keep its own templates among Django's.
                if module and not (
                    engine.language == DJANGO and "import:jinja2" in module.facts.index
                ):
                    return True
                if not module and other not in reached:
                    reached.append(other)
    return any(
        any(it.engine.language == engine.language for it in _renders_of(program, name))
        or _may_be_computed(program, name)
        for each in reached
        for engine, name in engines_holding(program, each)
    )


@query(on_cycle=((), False))
def callers(program: Program, engine: Engine, path: str) -> tuple[tuple[Render, ...], bool]:
    """The renders that may reach a template, and whether nothing else may."""
    found: dict[Render, None] = {}
    reached, is_complete = [path], True
    for each in reached:
        renders, holders, is_closed = _direct_callers(program, engine, each)
        found |= dict.fromkeys(renders)
        reached += (holder for holder in holders if holder not in reached)
        is_complete = is_complete and is_closed and bool(renders or holders)
    return tuple(found), is_complete and bool(found)


@query(on_cycle=([], [], False))
def _direct_callers(
    program: Program, engine: Engine, path: str
) -> tuple[list[Render], list[str], bool]:
    """The renders and the templates that name a template, and whether they are all."""
    renders: list[Render] = []
    holders, is_closed = [], True
    for _, name in engines_holding(program, path):
        is_default = _OF_GENERIC_VIEW.fullmatch(name) and may_be_default(program, name)
        if is_default or _is_implied(program, engine, name) or _may_be_computed(program, name):
            is_closed = False
        direct = list(_renders_of(program, name))
        for render in direct:
            is_open = with_blueprints(program, render.engine).is_open
            if is_open or find(program, render.engine, name) == path:
                renders.append(render)
        for other in _mentioning(program, name):
            if other.endswith(".py"):
                is_closed = is_closed and _is_accounted_for(program, other, name, direct)
            elif other != path:
                template = template_at(program, other, engine.language)
                references = template.references if template else []
                targets = [target(program, engine, other, it) or "" for it in references]
                holders += [other] * (path in targets)
                is_closed = is_closed and basename(path) in map(basename, targets)
    return renders, holders, is_closed


def _is_accounted_for(program: Program, path: str, name: str, renders: list[Render]) -> bool:
    """Whether each string of a module that may be a template's name leads to a known render."""
    known = {each.place for render in renders for each in names_of(program, render)[0]}
    module = program.project.module(path)
    return all(
        (scope, at) in known
        for scope in (module.scopes if module else ())
        for at, const in scope.each(range(len(scope.values)), v.Const)
        if isinstance(text := const.value, str)
        and (_may_name(text, name) or ("{%" in text and name in text))
    )


def _is_implied(program: Program, engine: Engine, name: str) -> bool:
    is_default = engine.framework == DJANGO and _IMPLIED.fullmatch(name)
    return bool(is_default) or find_in_library(program, engine, name)


def _renders_of(program: Program, name: str) -> Iterator[Render]:
    for render in all_renders(program):
        patterns = {it for each in names_of(program, render)[0] for it in each.patterns}
        if overlap([name], frozenset(each for each in patterns if each.strip(WILDCARD))):
            yield render


def _may_be_computed(program: Program, name: str) -> bool:
    """Whether a name's folder is written on its own, as in `{% include "rows/" ~ kind %}`."""
    return "/" in name and any(
        f"/{name}".startswith(f"/{written}/") for written in _mentions(program, "/")
    )


def _may_name(written: str, name: str) -> bool:
    written, name = "/" + written.lstrip("./").partition("#")[0], "/" + name
    return written.endswith(name) or (name.endswith(written) and written != "/")


def _mentioning(program: Program, name: str, engine: Engine | None = None) -> list[str]:
    """The templates and shipped modules whose text has something like a name.

    With an engine, an end of the name does not count if it is the whole name of another template.
    """
    found = _mentions(program, splitext(name)[1] or basename(name))
    paths = (
        path
        for written in found
        if _may_name(written, name)
        if not (engine and name.endswith("/" + written) and find(program, engine, written))
        for path in found[written]
    )
    return list(dict.fromkeys(paths))


@query(on_cycle={})
def _mentions(program: Program, suffix: str) -> dict[str, list[str]]:
    """The files that hold each path with some suffix. For "/", the quoted folders in templates."""
    found: dict[str, list[str]] = {}
    for path in program.project.files():
        is_python = path.endswith(".py") and suffix != "/"
        module = program.project.module(path) if is_python else None
        if module or any(engines_holding(program, path)):
            written = _paths_in(program, path, suffix)
            for each in written if written and not (module and module.is_test) else ():
                found.setdefault(each, []).append(path)
    return found


@summary
def _paths_in(program: Program, path: str, suffix: str) -> tuple[str, ...]:
    text = (program.project.read(path) or b"").decode(errors="replace")
    if suffix == "/":
        return tuple(regex(r"""\{%[^%]*?["']([\w-][\w/-]*)/[\w-]*["']\s*[|~+]""").findall(text))
    start = regex(r"[\w./@:-]*")
    return tuple(
        head[0][::-1] + suffix
        for before in text.split(suffix)[:-1]
        if (head := start.match(before[: -_LONGEST_NAME - 1 : -1]))
    )
