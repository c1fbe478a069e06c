"""Puts a template together with all that it extends, includes and calls."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from smellscan.facts import values as v
from smellscan.frameworks.templates.callers import target
from smellscan.frameworks.templates.engines import Engine
from smellscan.frameworks.templates.files import template_at
from smellscan.frameworks.templates.model import DJANGO, Call, Chain, Read, Site, Template
from smellscan.frameworks.templates.renders import Render, renders_in
from smellscan.frameworks.templates.search import find
from smellscan.frameworks.templates.wrappers import template_names
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

_MAX_FILES = 200  # that one page is made of, counting repeats


class Reached(Struct, frozen=True):
    """A read, in terms of the variables that the page is given."""

    read: Read
    chain: Chain  # empty where an includer gives something that is not known
    tests: tuple[Chain, ...]
    is_included: bool  # it is in a part that is written for more than this page
    may_be_set: bool  # a tag, or a part that cannot be read, may add its variable


class _Page(Struct):
    program: Program
    engine: Engine
    reads: list[Reached] = []
    assigned: set[str] = set()
    replaced: set[str] = set()
    is_whole: bool = True
    files: int = 0
    expanded: set[object] = set()


def reads_of(program: Program, render: Render) -> Iterator[Reached]:
    """What the templates of a render read."""
    for name in template_names(program, render):
        if path := find(program, render.engine, name):
            yield from _reads(program, render.engine, path)


@query(on_cycle=())
def _reads(program: Program, engine: Engine, path: str) -> tuple[Reached, ...]:
    page = _Page(program, engine)
    _add(page, path, None, frozenset())
    found = []
    for reached in page.reads:
        if not page.replaced.isdisjoint(reached.chain[:1]):
            found.append(replace(reached, chain=()))
        elif page.is_whole and page.assigned.isdisjoint(reached.chain[:1]):
            found.append(reached)
        else:
            found.append(replace(reached, may_be_set=True))
    return tuple(found)


def _add(
    page: _Page, path: str, includer: Site | None, filled: frozenset[str], macro: str = ""
) -> dict[str, Site]:
    """Add a file or a macro, but for the blocks that heirs have `filled`. Gives those it shows."""
    program, engine = page.program, page.engine
    template = template_at(program, path, engine.language)
    page.files += 1
    if template is None or page.files > _MAX_FILES:
        page.is_whole = False
        return {}
    if not (includer and includer.is_sealed and includer.is_opaque):
        page.assigned |= template.assigned
    if includer is None:
        page.replaced |= template.replaced
    else:  # what an included file sets is its own
        includer = includer.binding(dict.fromkeys(template.replaced if not macro else (), ()))
    parent = next((it for it in template.references if it.tag == "extends" and not macro), None)
    shown: dict[str, Site] = {}
    if parent and (above := target(program, engine, path, parent)):
        shown = _add(page, above, includer, filled.union(template.blocks))
    elif parent:
        page.is_whole = False
    is_hidden = parent is not None and not page.is_whole

    def placed(site: Site) -> Site | None:
        """An heir's block stands where its parent has it, among the names that are bound there."""
        holders = [shown[name] for name in site.blocks if name in shown] if parent else [includer]
        holders += [includer] * (is_hidden and bool(site.blocks))
        is_shown = holders and site.macro == macro and filled.isdisjoint(site.blocks)
        return site.within(holders[0] or Site()) if is_shown else None

    shared = {id(read.site): read.site for read in template.reads}  # far fewer than the reads
    sites = {key: placed(written) for key, written in shared.items()}
    for read in template.reads:
        if (site := sites[id(read.site)]) and ((chain := site.resolved(read.chain)) or includer):
            page.reads.append(Reached(read, chain, site.tests, bool(includer), site.is_opaque))
    for reference in template.references:
        site = placed(reference.site) if reference.tag == "include" else None
        inner = target(program, engine, path, reference) if site else None
        if inner == path:
            page.assigned.update(reference.site.names)
        elif inner and not inner.startswith("/"):
            _add(page, inner, site, frozenset())
    for call in template.calls:
        # Its arguments are brought into the page's terms as the names of a site are.
        names = {str(key): chain for key, chain in call.arguments.items()}
        if any(names.values()) and (site := placed(replace(call.site, names=names))):
            arguments = {key: site.names[str(key)] for key in call.arguments}
            _add_called(page, path, template, Call(call.name, arguments, site))
    own = {name: site for name, written in template.blocks.items() if (site := placed(written))}
    return shown | own


def _add_called(page: _Page, path: str, template: Template, call: Call) -> None:
    is_django = page.engine.language == DJANGO
    called = _tags(page, call) if is_django else _macros(page, path, template, call)
    for inner, macro, names in called:
        key = (inner, macro, *names.items())
        if any(names.values()) and key not in page.expanded and page.files < _MAX_FILES // 2:
            page.expanded.add(key)
            site = Site(names, call.site.tests, is_opaque=True, is_sealed=True)
            was_whole = page.is_whole
            _add(page, inner, site, frozenset(), macro)
            page.is_whole = was_whole


_Called = Iterator[tuple[str, str, dict[str, Chain]]]  # a file, a macro of it, and its variables


def _macros(page: _Page, path: str, template: Template, call: Call) -> _Called:
    home: str | None = path
    name = call.name
    if name[0] in template.imported:
        reference, macro = template.imported[name[0]]
        home = target(page.program, page.engine, path, reference)
        name = (macro, *name[1:]) if macro else name[1:]
    holder = template_at(page.program, home, page.engine.language) if home else None
    if home and holder and len(name) == 1 and name[0] in holder.macros:
        parameters = enumerate(holder.macros[name[0]])
        yield home, name[0], {each: call.given(at, each) for at, each in parameters}


def _tags(page: _Page, call: Call) -> _Called:
    """An inclusion tag's template is given the arguments that its function returns in a dict."""
    found = _inclusion_tags(page.program).get(call.name[0], [])
    if len(found) != 1 or len(found[0].context or ()) != 1:
        return
    render = found[0]
    ((function, result),) = render.context or ()
    display = function.get(function.origin(result), v.DictDisplay)
    decorator = render.scope.get(render.id, v.Call)
    if display is None or decorator is None or function.body.stores:
        return
    skipped = render.scope.literal(render.scope.argument(decorator, None, "takes_context")) is True
    names = {
        str(function.literal(key)): _argument(function, item, call, skipped)
        for key, item in zip(display.keys, display.items, strict=True)
    }
    for name in template_names(page.program, render):
        if path := find(page.program, page.engine, name):
            yield path, "", names


def _argument(function: Scope, value_id: v.Id, call: Call, skipped: int) -> Chain:
    value = function.values[function.origin(value_id)]
    if type(value) is v.Attr:
        start = _argument(function, value.base, call, skipped)
        return start and (*start, value.name)
    return call.given(value.index - skipped, value.name) if type(value) is v.Param else ()


@query(on_cycle={})
def _inclusion_tags(program: Program) -> dict[str, list[Render]]:
    found: dict[str, list[Render]] = {}
    for scope in program.project.scopes_with("call:inclusion_tag"):
        for render in renders_in(program, scope.module):
            call = scope.get(render.id, v.Call) if render.scope is scope else None
            if call and render.context and scope.last_name(render.id) == "inclusion_tag":
                name = scope.literal(scope.argument(call, None, "name"))
                found.setdefault(str(name or render.context[0][0].name), []).append(render)
    return found
