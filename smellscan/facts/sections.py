"""Cuts a file into sections, each with a digest, so that an edit can be told by definition.

A *section* is the top level, a class that stands directly in the top level or in such a class, or
a function that does. Any other scope belongs to the section around it.

A definition in a section is *loose* if the other statements would have the same facts without it:
its header calls nothing, and nothing else binds its name. The digest of the top level or of a class
leaves out the loose definitions, and the bodies of all the others.
"""

from collections import Counter
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

import msgspec
from msgspec import Struct

from smellscan.facts import values as v
from smellscan.facts.model import Body, Definition, Statement

TOP = "."


class Section(Struct, array_like=True, gc=False):
    """The digests of one section."""

    digest: bytes
    listing: bytes = b""  # of all its statements in order, loose definitions included
    loose: dict[str, bytes] = {}  # of the header of each, by name


class Span(Struct, array_like=True, gc=False):
    """Lines whose text a section's digest covers."""

    line: int
    end_line: int
    section: str
    digest: bytes


class Sections(Struct, array_like=True):
    """The encoding of `FileFacts.sections`."""

    by_name: dict[str, Section] = {}  # in the order of the source
    of_body: list[str] = []
    spans: list[Span] = []  # in the same order


_decoder = msgspec.msgpack.Decoder(Sections)


def decode_sections(encoded: bytes) -> Sections:
    """A file without facts has only its top level."""
    return _decoder.decode(encoded) if encoded else Sections({TOP: Section(b"")}, [TOP])


def file_sections(bodies: Sequence[Body], parents: Sequence[int], lines: Sequence[str]) -> bytes:
    """Encode the sections of a file."""
    cutter = _Cutter(bodies, lines)
    cutter.cut(0, TOP, b"")
    names = cutter.found.of_body
    for number in range(len(bodies)):
        names.append(cutter.heads.get(number) or names[parents[number]])
    return msgspec.msgpack.encode(cutter.found)


class _Cutter:
    def __init__(self, bodies: Sequence[Body], lines: Sequence[str]) -> None:
        self.found = Sections()
        self.heads: dict[int, str] = {}  # the name of the section that a body starts
        self._bodies = bodies
        self._lines = lines
        self._taken: Counter[str] = Counter()

    def cut(self, number: int, name: str, header: bytes) -> None:
        """Add the section of a module or class, and those in it. `header` covers all above it."""
        body = self._bodies[number]
        self.heads[number] = name
        section = self.found.by_name[name] = Section(b"")
        fixed, listed = [header], []
        headers: dict[str, bytes] = {}
        statements, index = body.statements, 0
        while index < len(statements):
            statement = statements[index]
            index = statement.end
            end = statements[index].first_value if index < len(statements) else len(body.values)
            values: list[Any] = body.values[statement.first_value : end]
            # A statement that reads a loose definition holds a pointer to it.
            context = [headers.get(read.name, b"") for read in values if type(read) is v.Local]
            if definition := _defined(body, statement):
                context += (header, b"%d" % len(fixed))
                digest = self._add_definition(body, definition, name, context)
                headers[definition.name] = digest
            else:
                digest = self._span(statement.line, statement.end_line, name, context)
            listed.append(digest)
            if definition and _is_loose(body, definition, values):
                section.loose[definition.name] = digest
            else:
                fixed.append(digest)
        section.digest, section.listing = _digest("", fixed), _digest("", listed)

    def _add_definition(
        self, body: Body, definition: Definition, outer: str, context: list[bytes]
    ) -> bytes:
        """Returns the digest of its header, which runs up to its first statement."""
        name = f"{outer.removesuffix(TOP)}.{definition.name}"
        self._taken[name] += 1
        name += f"#{self._taken[name]}" if self._taken[name] > 1 else ""
        first, inner = _first_line(body, definition), self._bodies[definition.scope]
        lines = list(self._lines[first - 1 : definition.end_line])
        if inner.statements:
            opening = inner.statements[0]
            nested = _defined(inner, opening)
            del lines[(_first_line(inner, nested) if nested else opening.line) - first + 1 :]
            lines[-1] = lines[-1][: opening.col]
        text = "\n".join(lines).rstrip()
        header = _digest(text, [*context, name.encode()])
        if definition.kind == "class":
            if whole_lines := min(text.count("\n") + 1, len(lines) - 1):
                self.found.spans.append(Span(first, first + whole_lines - 1, name, header))
            self.cut(definition.scope, name, header)
        else:
            self.heads[definition.scope] = name
            digest = self._span(first, definition.end_line, name, [header])
            self.found.by_name[name] = Section(digest)
        return header

    def _span(self, line: int, end_line: int, section: str, context: list[bytes]) -> bytes:
        """The digest covers the lines above and below too, where rules look for comments."""
        lines = self._lines[max(line - 2, 0) : end_line + 1]
        digest = _digest("\n".join(lines).strip("\n"), context)
        spans = self.found.spans
        is_apart = line - 1 > (spans[-1].end_line if spans else 0)
        spans.append(Span(line - is_apart, end_line, section, digest))
        return digest


def _defined(body: Body, statement: Statement) -> Definition | None:
    value = body.values[statement.operands[0]] if statement.kind in ("def", "class") else None
    return body.definitions[value.index] if type(value) is v.Defined else None


def _first_line(body: Body, definition: Definition) -> int:
    return min([definition.line, *(body.values[mark].line for mark in definition.decorators)])


def _is_loose(body: Body, definition: Definition, values: Sequence[v.AnyValue]) -> bool:
    kinds = list(map(type, values))
    return (
        v.Call not in kinds
        and kinds.count(v.Defined) == kinds.count(v.Bound) == 1
        and len(body.bindings.get(definition.name, ())) == 1
        and not definition.type_parameters
    )


def _digest(text: str, others: Sequence[bytes]) -> bytes:
    data = b"\0".join([text.encode(errors="surrogatepass"), *others])
    return blake2b(data, digest_size=8).digest()
