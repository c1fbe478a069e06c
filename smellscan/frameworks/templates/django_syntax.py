"""Django's template language. Only the tags that bind or name something are understood."""

from collections.abc import Iterator
from itertools import pairwise

from msgspec.structs import replace

from smellscan.core.patterns import regex
from smellscan.frameworks.templates.model import (
    DJANGO,
    EACH,
    Call,
    Chain,
    Read,
    Reference,
    Site,
    Template,
    Text,
    Use,
    Word,
    drawn,
)
from smellscan.frameworks.wiring import RouteUse

_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_TOKEN = regex(r"\{%.*?%\}|\{\{.*?\}\}|\{#.*?#\}")
_BIT = regex(rf"""(?:[^\s"']|{_STRING})+|\S+""")
_QUOTED = regex(_STRING)
_CHAIN = regex(r"[^\W\d_]\w*(?:\.\w+)*(?=\s*\||$)")
_FILTER = regex(r"\|\s*(\w+)")
_ARGUMENT = regex(r":([^\W\d_]\w*(?:\.\w+)+)")
_KEYWORD = regex(r"(\w+)=(?!=)(.+)")
_NAME = regex(r"\w+")
_SPREAD_TAG = regex(r"\{%(?:(?!%\}).)*\n")
_CONSTANTS = frozenset({"True", "False", "None", "and", "or", "not", "in", "is"})
_DEFAULTING = frozenset({"default", "default_if_none", "yesno"})
# The steps that a filter adds to a chain, where its result is made of what it is given.
_PASSING: dict[str, Chain] = {
    **dict.fromkeys(("slice", "dictsort", "dictsortreversed"), ()),
    **dict.fromkeys(("first", "last", "random"), (EACH,)),
}
_HOST_OPTIONS = ("host", "scheme", "port")  # django-hosts takes these after the arguments
_CLAUSES = frozenset({"else", "elif", "empty", "plural"})
_TRANSPARENT = frozenset(
    {"autoescape", "spaceless", "filter", "ifchanged", "language", "localize", "localtime"}
    | {"timezone", "cache", "verbatim", "comment", "if", "for", "with", "block"}
)


def tokens(source: str) -> Iterator[tuple[str, str, int]]:
    """Each tag ("%") and variable ("{") that Django compiles, with its content and its offset."""
    awaited, is_comment = "", False
    for match in _TOKEN.finditer(source):
        kind, content = match[0][1], match[0][2:-2].strip()
        tag = content if kind == "%" else ""
        if awaited and tag != awaited:
            continue
        awaited = "end" + tag if tag.split(" ")[0] == "verbatim" else ""
        if is_comment and tag != "endcomment":
            continue
        is_comment = tag.split()[:1] == ["comment"]
        if kind != "#" and content:
            yield kind, content, match.start()


def outline(text: Text) -> Template:
    """Read a template. What is malformed is passed over."""
    return _Reader(text).run()


def _literal(bit: str) -> str:
    return bit[1:-1] if _QUOTED.fullmatch(bit) else ""


def _filtered(chain: Chain, bit: str) -> Chain:
    """What the filters of an expression make of the chain that it starts with."""
    for name in _FILTER.findall(_QUOTED.sub("", bit)) if "|" in bit else ():
        chain = chain + _PASSING[name] if chain and name in _PASSING else ()
    return chain


class _Reader:
    def __init__(self, text: Text) -> None:
        self._text = text
        self._found = Template()
        self._offset = 0
        # Some libraries make tags span lines. What such a tag binds is not seen.
        self._site = Site(is_opaque=bool(_SPREAD_TAG.search(text.source)))
        self._open: list[tuple[str, Site]] = []
        self._passed: dict[
            int, tuple[Chain, ...]
        ] = {}  # the tests for each open `if`'s next branch
        self._stored: list[tuple[str, RouteUse]] = []  # each `{% url ... as name %}`

    def run(self) -> Template:
        found = list(tokens(self._text.source))
        ends = {content.split()[0] for kind, content, _ in found if kind == "%"}
        for kind, content, offset in found:
            self._offset = offset
            if kind == "{":
                self._expression(content, Use.SHOWN)
                continue
            tag, *bits = _BIT.findall(content)
            if self._open and tag in self._ends_of(self._open[-1][0]):
                self._site = self._open.pop()[1]
            elif not tag.startswith("end"):
                outer, is_paired = self._site, not ends.isdisjoint(self._ends_of(tag))
                self._tag(tag, bits, is_paired=is_paired)
                if is_paired:
                    self._open.append((tag, outer))
                if is_paired and tag not in _TRANSPARENT:
                    self._site = replace(self._site, is_opaque=True)
        self._found.routes += (use for name, use in self._stored if self._is_relied_on(name))
        return self._found

    def _is_relied_on(self, name: str) -> bool:
        """Whether a variable is read, and never asked about."""
        uses = {read.use for read in self._found.reads if read.chain == (name,)}
        return bool(uses) and uses.isdisjoint((Use.TESTED, Use.PROBED))

    def _ends_of(self, tag: str) -> tuple[str, ...]:
        return "end" + tag, "end_" + tag, "/" + tag[1:]

    def _tag(self, tag: str, bits: list[str], *, is_paired: bool) -> None:
        site = self._site
        if tag not in _CLAUSES:
            self._word("tag", tag)
        if tag in ("if", "elif") or (tag == "else" and self._open and self._open[-1][0] == "if"):
            self._branch(tag, bits)
        elif tag == "for" and "in" in bits[:-1]:
            at = bits.index("in")
            source = self._expression(bits[at + 1], Use.SHOWN)
            each = drawn(_NAME.findall(" ".join(bits[:at])), _filtered(source, bits[at + 1]))
            names = {**site.names, "forloop": (), **each}
            self._site = replace(site, names=names, tests=(*site.tests, *filter(None, [source])))
        elif tag == "with":
            self._site = site.binding(self._bindings(bits))
        elif tag == "block" and bits:
            self._found.blocks[bits[0]] = site
            self._site = replace(site, blocks=(*site.blocks, bits[0]))
        elif tag in ("extends", "include") and bits:
            self._reference(tag, bits)
        elif tag == "load":
            for name in bits[-1:] if bits[-2:-1] == ["from"] else bits:
                self._word("library", name)
        elif (tag == "url" and bits) or (tag == "host_url" and "host" in bits):
            self._url(bits)
        elif tag != "comment":
            self._other(tag, bits, is_paired=is_paired)

    def _branch(self, tag: str, bits: list[str]) -> None:
        """What is missing is false, so a test of it alone does not turn the later branches off."""
        depth, site = len(self._open) + (tag == "if"), self._site
        earlier = site.tests if tag == "if" else self._passed.get(depth, site.tests)
        self._site = replace(site, tests=earlier)
        tests = (*earlier, *filter(None, [self._expression(bit, Use.TESTED) for bit in bits]))
        self._passed[depth] = earlier if len(bits) == 1 and "|" not in bits[0] else tests
        self._site = replace(site, tests=tests)

    def _other(self, tag: str, bits: list[str], *, is_paired: bool) -> None:
        """Any word of a tag may be a variable that it sets. One with a dot is taken to be read."""
        self._found.assigned.update(bit.strip("\"'").partition("=")[0] for bit in bits)
        arguments: dict[int | str, Chain] = {}
        for position, bit in enumerate(bits):
            keyword = _KEYWORD.fullmatch(bit)
            value = keyword[2] if keyword else bit
            chain = self._expression(value, Use.PROBED if tag == "firstof" else Use.OPTIONAL)
            arguments[keyword[1] if keyword else position] = _filtered(chain, value)
        self._found.calls.append(Call((tag,), arguments, self._site))
        results = [name for word, name in pairwise(bits) if word == "as"]
        if is_paired:
            keywords = [name for name in arguments if isinstance(name, str)]
            self._site = self._site.binding(dict.fromkeys((*keywords, *results), ()))
        if not tag.startswith("blocktrans"):
            self._found.replaced.update(results)
            self._site = self._site.binding({it: () for it in results if it in self._site.names})

    def _bindings(self, bits: list[str]) -> dict[str, Chain]:
        pairs = [match.groups() for bit in bits if (match := _KEYWORD.fullmatch(bit))]
        pairs += [
            (bits[at + 1], bits[at - 1]) for at in range(1, len(bits) - 1) if bits[at] == "as"
        ]
        chains = [(name, value, self._expression(value, Use.OPTIONAL)) for name, value in pairs]
        return {name: _filtered(chain, value) for name, value, chain in chains}

    def _reference(self, tag: str, bits: list[str]) -> None:
        name, passed = _literal(bits[0]), self._bindings(bits[1:])
        is_sealed = "only" in bits[1:]
        names = passed if is_sealed else self._site.names | passed
        reference = Reference(
            tag=tag,
            names=(name,) if name else (),
            location=self._text.locate(name or bits[0], self._offset),
            site=replace(self._site, names=names, is_sealed=is_sealed),
        )
        self._found.references.append(reference)

    def _url(self, bits: list[str]) -> None:
        is_optional = bits[-2:-1] == ["as"]
        arguments = bits[1:-2] if is_optional else bits[1:]
        self._found.assigned.update(bits[-1:] if is_optional else ())
        self._found.replaced.update(bits[-1:] if is_optional else ())
        end = next((at for at, bit in enumerate(arguments[:-1]) if bit in _HOST_OPTIONS), None)
        arguments, options = arguments[:end], [] if end is None else arguments[end:]
        matches = [_KEYWORD.fullmatch(bit) for bit in arguments]
        # Unless it follows keywords, `host` may as well be a variable that is given by position.
        is_counted = not options or (options[0] == "host" and any(matches))
        for bit, match in zip(arguments, matches, strict=True):
            self._expression(match[2] if match else bit, Use.OPTIONAL if is_optional else Use.SHOWN)
        if name := _literal(bits[0]):
            use = RouteUse(
                language=DJANGO,
                name=name,
                location=self._text.locate(name, self._text.source.find(bits[0], self._offset)),
                positional=matches.count(None) if is_counted else None,
                keywords=frozenset(match[1] for match in matches if match),
                is_optional=is_optional,
                host=_literal(options[1]) if options[:1] == ["host"] else "",
            )
            if is_optional:
                self._stored.append((bits[-1], replace(use, positional=None, keywords=None)))
            else:
                self._found.routes.append(use)

    def _expression(self, bit: str, use: Use) -> Chain:
        """Note what a filter expression reads, and give it in the template's own terms."""
        has_default = not _DEFAULTING.isdisjoint(self._filters(bit))
        others = _ARGUMENT.findall(_QUOTED.sub("", bit)) if ":" in bit else []
        for other in others:
            self._read(other, Use.OPTIONAL)
        match = _CHAIN.match(bit)
        if match is None or match[0] in _CONSTANTS:
            return ()
        if has_default:
            owners = [other.rpartition(".")[0] for other in others]
            use = Use.PROBED if match[0].rpartition(".")[0] in owners else Use.OPTIONAL
        return self._read(match[0], use)

    def _read(self, written: str, use: Use) -> Chain:
        chain, location = tuple(written.split(".")), self._text.locate(written, self._offset)
        self._found.reads.append(Read(chain, location, self._site, use))
        return self._site.resolved(chain)

    def _filters(self, bit: str) -> list[str]:
        names: list[str] = _FILTER.findall(_QUOTED.sub("", bit)) if "|" in bit else []
        for name in names:
            self._word("filter", name)
        return names

    def _word(self, kind: str, name: str) -> None:
        # A library's block tag may have clauses of its own, or take its content as text.
        if kind == "library" or all(tag in _TRANSPARENT for tag, _ in self._open):
            self._found.words.append(Word(kind, name, self._text.locate(name, self._offset)))
