"""Jinja's template language, through its own parser. Import this late."""

from collections.abc import Iterable, Iterator

from jinja2 import Environment, TemplateSyntaxError, nodes
from jinja2.parser import Parser
from msgspec.structs import replace

from smellscan.core.patterns import regex
from smellscan.frameworks.templates.model import (
    CALLED,
    EACH,
    GET,
    JINJA,
    Call,
    Chain,
    Read,
    Reference,
    Site,
    Template,
    Text,
    Use,
    drawn,
    plain,
)
from smellscan.frameworks.wiring import RouteUse

_INSIDE = r"""(?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[^"'])*?"""
_TOKEN = regex(
    r"(?s)\{(?:#.*?#\}|%[-+]?\s*raw\s*[-+]?%\}.*?\{%[-+]?\s*endraw\s*[-+]?%\}"
    rf"|(?P<code>%[-+]?\s*(?P<tag>\w*){_INSIDE}%\}}|\{{{_INSIDE}\}}\}}+)|(?P<unclosed>[#%{{]))"
)
_URL_FOR = regex(r"(?:(?<![\w.])|(?<=\brequest\.))url_for\s*\(")
_NAME = regex(r"\w+")
_TAGS = frozenset(
    {"", "for", "if", "elif", "else", "block", "extends", "print", "macro", "call", "filter"}
    | {"include", "from", "import", "set", "with", "autoescape", "do", "break", "continue"}
)
_ENVIRONMENT = Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])
_FAILURES = (TemplateSyntaxError, RecursionError, ValueError)
# The steps that a filter adds to a chain, where its result is made of what it is given.
_PASSING: dict[str, Chain] = {
    **dict.fromkeys(("sort", "reverse", "list", "unique", "selectattr", "rejectattr"), ()),
    **dict.fromkeys(("first", "last", "random"), (EACH,)),
}
_PROBES = ("defined", "undefined")
_KINDS = ("mapping", "string", "number", "iterable", "sequence", "callable")
_LINKS = (nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport)


def outline(text: Text) -> Template | None:
    """Read a template; None if it does not parse."""
    reader, end, custom = _Reader(text), 0, ""
    parts: list[str] = []
    spaced: list[str] = []
    # The parser is given neither the text between the tags, which is most of its work, nor the
    # tags of extensions. What such a tag holds is read as a call block, which may bind anything.
    for match in _TOKEN.finditer(text.source):
        if match["unclosed"]:
            return None
        if not match["code"]:
            continue
        code, tag = match[0], match["tag"] or ""
        if tag.removeprefix("end") not in _TAGS:
            reader.found.assigned.update(_NAME.findall(code))
            opens = not custom and regex(rf"\bend{tag}\b").search(text.source, match.end())
            closes = custom and tag == "end" + custom
            custom = tag if opens else "" if closes else custom
            stand_in = "{% call _() %}" if opens else "{% endcall %}" if closes else ""
            code = stand_in + "\n" * code.count("\n")
        parts += ("\n" * text.source.count("\n", end, match.start()), code)
        spaced += (" " * (match.start() - end), match[0])
        end = match.end()
    text.code = "".join(spaced)
    try:
        reader.visit_all(_ENVIRONMENT.parse("".join(parts)).body, Site())
    except _FAILURES:
        return None
    return reader.found


def routes(text: Text) -> Iterator[RouteUse]:
    """The calls of `url_for`. Only they are parsed, which is far quicker than the whole."""
    for token in _TOKEN.finditer(text.source):
        if token["unclosed"]:
            return
        for match in _URL_FOR.finditer(token[0]) if token["code"] else ():
            parser = Parser(_ENVIRONMENT, token[0][match.start() :], state="variable")
            try:
                call = parser.parse_call(parser.parse_primary())
            except _FAILURES:
                continue
            if call.args and (name := _literal(call.args[0])):
                yield RouteUse(
                    language=JINJA,
                    name=name,
                    location=text.locate(name, token.start() + match.end()),
                    positional=None if call.dyn_args else len(call.args) - 1,
                    keywords=None if call.dyn_kwargs else frozenset(k.key for k in call.kwargs),
                )


def _literal(node: nodes.Node) -> str:
    return node.value if isinstance(node, nodes.Const) and isinstance(node.value, str) else ""


def _chain(node: nodes.Node) -> Chain:
    if isinstance(node, nodes.Name):
        return (node.name,)
    base, step = node, ""
    if isinstance(node, nodes.Getattr):
        base, step = node.node, node.attr
    elif isinstance(node, nodes.Getitem):
        base, step = node.node, _literal(node.arg)
    elif isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr):
        if node.node.attr == "get" and node.args and (key := _literal(node.args[0])):
            start = _chain(node.node.node)
            return start and (*start, GET, key)
        if not (node.args or node.kwargs or node.dyn_args or node.dyn_kwargs):
            base, step = node.node, CALLED
    start = _chain(base) if step else ()
    return (*start, step) if start else ()


def _value(node: nodes.Node) -> Chain:
    """A chain for what an expression gives, through slices and filters too."""
    steps: Chain | None = None
    if isinstance(node, nodes.Filter):
        steps = _PASSING.get(node.name)
    elif isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Slice):
        steps = ()
    inner = getattr(node, "node", None)
    start = _value(inner) if inner and steps is not None else _chain(node)
    return start and start + (steps or ())


def _shown(body: Iterable[nodes.Node]) -> Chain:
    """The one value that a branch shows, filtered or not."""
    parts = [part for part in body if not isinstance(part, nodes.TemplateData)]
    if len(parts) != 1:
        return ()
    if isinstance(parts[0], nodes.Output):
        return _shown(parts[0].nodes)
    is_filtered = isinstance(parts[0], nodes.Filter)
    return _shown(parts[0].iter_child_nodes(only=("node",))) if is_filtered else _chain(parts[0])


def _branches(body: list[nodes.Node]) -> Iterator[tuple[Chain, Chain]]:
    """What each branch of a conditional tests, and what it shows."""
    node = body[0] if len(body) == 1 else None
    if isinstance(node, nodes.CondExpr):
        yield _chain(node.test), _shown([node.expr1])
        yield from _branches([node.expr2] if node.expr2 else [])
    elif isinstance(node, nodes.If):
        yield from ((_chain(branch.test), _shown(branch.body)) for branch in (node, *node.elif_))
        yield from _branches(node.else_)
    else:
        yield (), _shown(body)


def _interchangeable(node: nodes.Node) -> list[Chain]:
    """The `a.x` of `a.x if a.x else a.y`, which is `a.x or a.y` written out."""
    branches = list(_branches([node])) if isinstance(node, (nodes.CondExpr, nodes.If)) else []
    return [
        shown
        for tested, shown in branches
        if tested == shown
        and shown[1:]
        and any(other != shown and plain(other)[:-1] == plain(shown)[:-1] for _, other in branches)
    ]


def _probed(node: nodes.Node) -> Chain:
    if not isinstance(node, nodes.Test):
        return ()
    chain = _chain(node.node)
    return chain if node.name in _KINDS or (node.name in _PROBES and chain[1:]) else ()


def _are_siblings(*options: nodes.Node) -> bool:
    """Whether some expressions are different parts of one object."""
    chains = {plain(_chain(option)) for option in options}
    return len(chains) > 1 and all(chains) and len({chain[:-1] for chain in chains}) == 1


def _targets(node: nodes.Node) -> list[str]:
    names = [node] if isinstance(node, nodes.Name) else node.find_all(nodes.Name)
    return [name.name for name in names]


def _bound(target: nodes.Node, chain: Chain) -> dict[str, Chain]:
    return dict.fromkeys(_targets(target), chain if isinstance(target, nodes.Name) else ())


def _after(node: nodes.Stmt, site: Site) -> Site:
    """What a `set` binds lasts to the end of its block. One under an `if` may not have run."""
    if isinstance(node, nodes.Assign):
        return site.binding(_bound(node.target, site.resolved(_value(node.node))))
    inside = node.find_all(nodes.Stmt) if isinstance(node, nodes.If) and site.names else [node]
    setting = (each for each in inside if isinstance(each, (nodes.Assign, nodes.AssignBlock)))
    names = [name for each in setting for name in _targets(each.target) if name in site.names]
    return site.binding(dict.fromkeys(names, ())) if names else site


class _Reader:
    def __init__(self, text: Text) -> None:
        self._text = text
        self.found = Template()

    def visit_all(self, body: Iterable[nodes.Node], site: Site, use: Use = Use.SHOWN) -> None:
        for node in body:
            first = len(self.found.reads)
            if isinstance(node, nodes.Stmt):
                self._statement(node, site)
                site = _after(node, site)
            else:
                self._expression(node, site, use)
            for chain in _interchangeable(node):
                self.found.reads[first:] = [
                    replace(read, use=Use.PROBED) if read.chain == chain else read
                    for read in self.found.reads[first:]
                ]

    def _statement(self, node: nodes.Stmt, site: Site) -> None:
        if isinstance(node, nodes.If):
            for branch in (node, *node.elif_):
                inner = self._under(branch.test, site, Use.TESTED)
                self.visit_all(branch.body, inner)
                # What is missing is false, so it does not turn the later branches off.
                site = site if _chain(branch.test) else inner
            self.visit_all(node.else_, site)
        elif isinstance(node, nodes.For):
            is_flat = not node.recursive and not any(node.target.find_all(nodes.Tuple))
            source = site.resolved(_value(node.iter)) if is_flat else ()
            names = {"loop": (), **drawn(_targets(node.target), source)}
            inner = self._under(node.iter, site, Use.SHOWN).binding(names)
            self.visit_all(
                node.body, self._under(node.test, inner, Use.TESTED) if node.test else inner
            )
            self.visit_all(node.else_, site)
        elif isinstance(node, nodes.With):
            self.visit_all(node.values, site, Use.OPTIONAL)
            inner = site
            for target, value in zip(node.targets, node.values, strict=True):
                inner = inner.binding(_bound(target, site.resolved(_value(value))))
            self.visit_all(node.body, inner)
        elif isinstance(node, nodes.Block):
            self.found.blocks[node.name] = site
            self.visit_all(node.body, replace(site, blocks=(*site.blocks, node.name)))
        elif isinstance(node, nodes.Macro):
            self.found.assigned.add(node.name)
            self.found.macros[node.name] = tuple(parameter.name for parameter in node.args)
            self.visit_all(node.body, Site(macro=node.name))
        elif isinstance(node, nodes.CallBlock):
            self.found.assigned.add("caller")
            inner = replace(site, is_opaque=True)
            self._expression(node.call, inner, Use.OPTIONAL)
            self.visit_all(node.body, inner.binding({each.name: () for each in node.args}))
        elif isinstance(node, (nodes.Assign, nodes.AssignBlock)):
            self.found.assigned.update(_targets(node.target))
            if not site.macro:
                self.found.replaced.update(_targets(node.target))
            self.visit_all(node.iter_child_nodes(exclude=("target",)), site, Use.OPTIONAL)
        elif isinstance(node, _LINKS):
            self._reference(node, site)
        else:
            self.visit_all(node.iter_child_nodes(), site)

    def _under(self, test: nodes.Node, site: Site, use: Use) -> Site:
        """The site of what runs only if an expression allows it."""
        first = len(self.found.reads)
        self._expression(test, site, use)
        tests = (site.resolved(read.chain) for read in self.found.reads[first:])
        # Code that asks what a value is, or whether it has a part, expects several kinds.
        asked = map(_probed, (test, *test.find_all(nodes.Test)))
        unsure = site.binding({chain[0]: () for chain in asked if chain})
        return replace(unsure, tests=(*site.tests, *filter(None, tests)))

    def _expression(self, node: nodes.Node, site: Site, use: Use) -> None:
        if isinstance(node, nodes.Call) and 0 < len(name := _chain(node.node)) < 3:
            given: list[tuple[int | str, nodes.Expr]] = [*enumerate(node.args)]
            given += ((word.key, word.value) for word in node.kwargs)
            arguments = {key: site.resolved(_value(value)) for key, value in given}
            self.found.calls += [Call(name, arguments, site)] * any(arguments.values())
        if chain := _chain(node):
            chain = chain[:-1] if chain[-1] == CALLED else chain
            has_default = isinstance(node, nodes.Call) and len(node.args) > 1
            line = self._text.starts[node.lineno - 1]
            word = ".".join(chain)
            word = word if word in self._text.code[line : self._text.starts[node.lineno]] else ""
            location = self._text.locate(word or chain[-1], line)
            self.found.reads.append(Read(chain, location, site, Use.PROBED if has_default else use))
        elif isinstance(node, nodes.CondExpr):
            inner = self._under(node.test, site, Use.TESTED)
            is_default = _chain(node.expr1) and _chain(node.expr1) in inner.tests and node.expr2
            self._expression(node.expr1, inner, Use.OPTIONAL if is_default else use)
            self.visit_all(filter(None, [node.expr2]), inner, use)
        elif isinstance(node, (nodes.And, nodes.Or)):
            first = use if use in (Use.TESTED, Use.PROBED) else Use.OPTIONAL
            if isinstance(node, nodes.Or) and _are_siblings(node.left, node.right):
                first = Use.PROBED
            self._expression(node.right, self._under(node.left, site, first), use)
        elif isinstance(node, nodes.Call) and isinstance(node.node, nodes.Name):
            self._expression(node.node, site, use)
            self.visit_all(node.iter_child_nodes(exclude=("node",)), site, Use.OPTIONAL)
        else:
            has_default = isinstance(node, nodes.Filter) and node.name in ("default", "d")
            is_probe = isinstance(node, nodes.Test) and node.name in _PROBES
            is_test = isinstance(node, (nodes.Test, nodes.Not, nodes.Compare))
            use = Use.TESTED if is_test and use is Use.SHOWN else use
            if is_probe or (has_default and _are_siblings(*node.iter_child_nodes())):
                use = Use.PROBED
            elif has_default:
                use = Use.OPTIONAL
            self.visit_all(node.iter_child_nodes(), site, use)

    def _reference(
        self, node: nodes.Extends | nodes.Include | nodes.Import | nodes.FromImport, site: Site
    ) -> None:
        named = node.template
        names = tuple(map(_literal, named.items if isinstance(named, nodes.List) else [named]))
        reference = Reference(
            tag=type(node).__name__.removeprefix("From").lower(),
            names=names if all(names) else (),
            location=self._text.locate("".join(names[:1]), self._text.starts[named.lineno - 1]),
            site=site
            if getattr(node, "with_context", True)
            else Site(macro=site.macro, is_sealed=True),
            is_optional=getattr(node, "ignore_missing", False),
        )
        self.found.references.append(reference)
        names_bound = {node.target: ""} if isinstance(node, nodes.Import) else {}
        for name in node.names if isinstance(node, nodes.FromImport) else ():
            macro, alias = (name, name) if isinstance(name, str) else name
            names_bound[alias] = macro
        self.found.assigned.update(names_bound)
        self.found.imported |= {alias: (reference, it) for alias, it in names_bound.items()}
