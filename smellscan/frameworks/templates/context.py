"""Checks what a template reads against what its callers give."""

from collections.abc import Iterator
from functools import cache, partial

from msgspec.structs import replace

from smellscan.absence.abstract import classes_with
from smellscan.absence.judging import Outcome
from smellscan.core.finding import Evidence
from smellscan.core.location import Location
from smellscan.core.patterns import regex
from smellscan.core.spelling import suggest
from smellscan.dataflow.evaluate import overlap
from smellscan.frameworks.templates.ambient import ambient_names, may_be_added
from smellscan.frameworks.templates.callers import callers
from smellscan.frameworks.templates.files import text_of
from smellscan.frameworks.templates.given import Answer, Lack, lack
from smellscan.frameworks.templates.model import CALLED, JINJA, Chain, Read, Unsure, Use, plain
from smellscan.frameworks.templates.pages import Reached, reads_of
from smellscan.frameworks.templates.renders import Render
from smellscan.frameworks.templates.wrappers import uses_of
from smellscan.frameworks.wiring import Doubted, Miswiring, Verdict
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.store.tracking import query

_CODE = regex(r"\{%.*?%\}|\{\{.*?\}\}")
_IN_ATTRIBUTE = regex(r"""([\w-]+)=(?:"[^"]*|'[^']*)\{\{[^{}]*$""")
_MANY = 4  # attributes of one object
_LINKS = ("href", "action")
_MARKUP = (("<", ">"), ("<script", "</script"))
_TO_SAME_PAGE = regex(r"""=["']\{\{[^{}]*\}\}[?#]""")  # without its start, a link stays on the page


def check_context(program: Program, render: Render) -> Iterator[Verdict]:
    """What the templates of a render read, and no render gives."""
    for use in uses_of(program, render):
        if use.view or use.context is not None:
            yield from _check(program, use)


def _check(program: Program, render: Render) -> Iterator[Verdict]:
    seen: set[object] = set()
    lacking = cache(partial(_lack, program, render))  # a page reads the same chains many times
    for reached in reads_of(program, render):
        read = reached.read
        is_idle = read.use is Use.PROBED or (read.use is Use.OPTIONAL and not read.chain[1:])
        found = None if is_idle else lacking(reached.chain)
        if found is None or found.left >= len(read.chain) - (found.kind == "attribute"):
            continue  # the break is before what is written here, and has a read of its own
        if found.kind != "attribute" and (reached.may_be_set or read.use is Use.OPTIONAL):
            continue
        broken = plain(reached.chain[: len(reached.chain) - found.left])
        key = (str(read.location), broken) if found.kind == "attribute" else broken
        if key in seen:
            continue
        if _is_guarded(program, render, reached, found, broken):
            yield Doubted(Unsure.GUARDED, read.location)
            continue
        seen.add(key)
        if found.kind == "attribute" and _is_mistaken(program, render, broken[:-1]):
            yield Doubted(Unsure.OTHER_OBJECT, read.location)
            continue
        yield from _verdict(program, render, reached, found, broken)


def _lack(program: Program, render: Render, chain: Chain) -> Lack | None:
    found = lack(program, render, chain) if chain else None
    if not isinstance(found, Lack):
        return None
    is_ambient = found.kind == "variable" and chain[0] in ambient_names(program, render.engine)
    return None if is_ambient else found


@query(on_cycle=False)
def _is_mistaken(program: Program, render: Render, owner: Chain) -> bool:
    """Whether an object lacks so much of what a page reads that it must be of another class."""
    reads = (each for each in reads_of(program, render) if each.read.use is not Use.PROBED)
    chains = {reached.chain[: len(owner) + 1] for reached in reads}
    parts = [chain for chain in chains if chain[:-1] == owner]
    lacking = sum(isinstance(lack(program, render, chain), Lack) for chain in parts)
    return lacking >= _MANY and 2 * lacking > len(parts)


def _is_guarded(
    program: Program, render: Render, reached: Reached, found: Lack, broken: Chain
) -> bool:
    """A variable that is tested is optional. A page's own dict or object has a part, or not."""
    if found.kind == "attribute":
        lacks = (_lack(program, render, test) for test in reached.tests)
        return any(each and each.kind != "attribute" for each in lacks)
    is_optional = found.kind == "variable" or reached.is_included
    return reached.read.use is Use.TESTED or any(
        _lack(program, render, test)
        for test in reached.tests
        if is_optional or plain(test)[: len(broken)] != broken
    )


def _verdict(
    program: Program, render: Render, reached: Reached, found: Lack, broken: Chain
) -> Iterator[Verdict]:
    engine, read = render.engine, reached.read
    if found.kind == "variable" and (
        overlap(broken, ambient_names(program, engine)) or may_be_added(program, engine, broken[0])
    ):
        yield Doubted(Unsure.OPEN_CONTEXT, read.location)
        return
    if found.kind == "variable" and _may_be_blank(program, reached):
        yield Doubted(Unsure.MAY_BE_BLANK, read.location)
        return
    others, is_complete = callers(program, engine, read.location.path)
    answers = [it for other in others for it in _answers(program, other, read, found.left)]
    kinds = {answer.kind if isinstance(answer, Lack) else answer for _, answer in answers}
    if not is_complete:
        kinds.add(None)
    if found.kind == "attribute":
        is_shared = reached.is_included or reached.tests or read.use is not Use.SHOWN
        is_spared = None in kinds and is_shared and _is_of_another_class(program, broken[-1])
    else:
        is_spared = None in kinds or (found.kind == "variable" and kinds != {"variable"})
    lacking = (use for use, it in answers if isinstance(it, Lack) and it.kind == found.kind)
    if is_spared or Outcome.FOUND in kinds:
        yield Doubted(Unsure.OTHER_CALLER, read.location)
    elif next(lacking, render) == render:  # one of the callers speaks for them all
        is_harmless = found.kind == "variable" and _is_leftover(program, render, reached, found)
        yield replace(_miswiring(render, read, found, broken[-1]), is_harmless=is_harmless)


def _answers(
    program: Program, render: Render, read: Read, left: int
) -> list[tuple[Render, Answer]]:
    """What a render has each time that it comes to a read, but for the last steps of that."""
    found: list[tuple[Render, Answer]] = []
    for use in uses_of(program, render):
        for reached in _by_location(program, use).get(read.location, ()):
            chain = reached.chain[: len(reached.chain) - left]
            answer = lack(program, use, chain) if chain else None
            is_doubted = isinstance(answer, Lack) and answer.kind == "variable"
            if is_doubted and (reached.may_be_set or not _lack(program, use, chain)):
                answer = None
            found.append((use, answer))
    return found or [(render, None)]


@query(on_cycle={})
def _by_location(program: Program, render: Render) -> dict[Location, list[Reached]]:
    found: dict[Location, list[Reached]] = {}
    for reached in reads_of(program, render):
        found.setdefault(reached.read.location, []).append(reached)
    return found


@query(on_cycle=True)
def _is_of_another_class(program: Program, name: str) -> bool:
    """Whether a caller that cannot be read has something to give which has an attribute."""
    project = program.project
    modules = filter(None, map(project.module, project.paths_with("base:*")))
    declaring = (
        cls
        for module in modules
        if name in module.facts.bound_names.split()
        for cls in module.scopes
        if cls.kind == "class" and name in cls.body.bindings
    )
    return any(not cls.module.is_test for cls in (*classes_with(program, name), *declaring))


def _may_be_blank(program: Program, reached: Reached) -> bool:
    """Whether it fills an HTML attribute that is as good empty, or a parameter of a component."""
    at = reached.read.location
    text = text_of(program, at.path)
    offset = text.starts[at.line - 1] + at.column - 1
    start = text.source.rfind("<", 0, offset)
    attribute = _IN_ATTRIBUTE.search(_CODE.sub("", text.source[max(start, 0) : offset]))
    if attribute is None:
        return text.source.startswith("<textarea", start)
    if attribute[1] in _LINKS and _TO_SAME_PAGE.match(
        text.source, text.source.rfind("=", 0, offset)
    ):
        return True
    element = text.source[start : text.source.find(">", offset)]
    is_field = attribute[1] == "value" and element.startswith("<input") and "hidden" not in element
    return reached.is_included or is_field or attribute[1] in ("class", "style", "placeholder")


def _is_leftover(program: Program, render: Render, reached: Reached, found: Lack) -> bool:
    """Whether a variable only leaves a gap in a page's text, and nothing is given in its place."""
    at = reached.read.location
    if not at.path.endswith(".html") or (found.left and render.engine.language == JINJA):
        return False  # Jinja raises for a part of what is undefined
    text = text_of(program, at.path)
    before = _CODE.sub("", text.source[: text.starts[at.line - 1] + at.column - 1])
    if any(before.rfind(start) > before.rfind(end) for start, end in _MARKUP):
        return False
    read = {each.chain[0] for each in reads_of(program, render) if each.chain}
    is_renamed = not read.issuperset({*found.choices} - {"request"})
    return not (is_renamed or suggest(reached.chain[0], found.choices).fix)


def _miswiring(render: Render, read: Read, found: Lack, name: str) -> Miswiring:
    file = read.location.path.rpartition("/")[2]
    written, (scope, at) = ".".join(plain(read.chain)).replace("." + CALLED, CALLED), render.place
    is_read = Evidence(f"`{written}` is read here", read.location)
    is_given = Evidence("the template is rendered here", scope.head(at))
    if isinstance(found.owner, Scope):
        message, location = f"`{found.owner.name}` has no attribute `{name}`", read.location
        defined = Evidence(f"`{found.owner.name}` is defined here", found.owner.name_location)
        evidence, advice = [is_given, defined], "read an attribute that it has"
    elif found.kind == "key":
        message = f"`{file}` reads the key `{name}`, which this dict never has"
        location, evidence = found.owner[0].head(found.owner[1]), [is_read, is_given]
        advice = "add the key, or take it out of the template"
    else:
        message = f"`{file}` reads `{name}`, which no caller gives it"
        location, evidence = scope.head(at), [is_read]
        advice = "add it to the context, or take it out of the template"
    return Miswiring(
        message=message,
        location=location,
        subject=f"{file} {name}",
        use=(render.scope, render.scope.values[render.id]),
        evidence=tuple(evidence),
        name=name,
        choices=found.choices,
        help=advice,
        is_certain=False,
    )
