"""Checks the arguments of a boto3 call against its service model, as botocore will."""

from collections.abc import Iterator
from enum import Enum

from msgspec import Struct

from smellscan.dataflow.writes.sharing import project_classes
from smellscan.environment.service_models import DataShape
from smellscan.facts import values as v
from smellscan.facts.values import NONE, Id
from smellscan.frameworks.boto3.clients import (
    Operation,
    Pagination,
    pagination,
    service_of,
)
from smellscan.frameworks.boto3.table import AwsTable
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import Type, without_none

_PYTHON_TYPES = {
    "structure": ("dict",), "map": ("dict",), "list": ("list", "tuple"), "string": ("str",),
    "integer": ("int", "bool"), "long": ("int", "bool"), "boolean": ("bool",),
    "double": ("float", "int", "bool"), "float": ("float", "int", "bool"),
}  # fmt: skip


class AwsFault(Enum):
    """Why botocore refuses a call, and what to do."""

    POSITIONAL = "takes only keyword arguments", "name each argument: {accepted}"
    UNKNOWN = "has no parameter {names}{inside}", ""
    MISSING = "is called without the required {names}{inside}", "pass {names}"
    WRONG_TYPE = "needs {accepted}, not {names},{inside}", "pass a value of type {accepted}"


class AwsProblem(Struct, frozen=True):
    """A fault at one place in the arguments."""

    fault: AwsFault
    path: str  # of the structure that holds it: "Filters[0]"; empty for the call itself
    names: tuple[str, ...]
    accepted: tuple[str, ...]  # the members of that structure, or the Python types
    place: Id = NONE  # the Keyword, key or value


def pagination_of(program: Program, scope: Scope, call: v.Call) -> Pagination | None:
    """How to get the other pages, if a call is to a pageable operation."""
    callee = without_none(type_of(program, scope, call.func))
    only = callee[0] if len(callee) == 1 else None
    return pagination(program, only) if isinstance(only, Operation) else None


def aws_problem(program: Program, scope: Scope, call: v.Call, callee: Type) -> AwsProblem | None:
    """The first thing that botocore's validation would refuse, whichever operation is called."""
    problems = [
        next(_Checker(program, scope, atom).call(call), None) if type(atom) is Operation else None
        for atom in callee
    ]
    problem = problems[0] if all(problems) else None
    # A handler of botocore's events may add or take out parameters.
    hooks = program.project.scopes_with("use:events") if problem else ()
    has_hooks = any(
        method.name.startswith("register")
        and user.last_name(method.base) == "events"
        and not project_classes(program, user, method.base)
        for user in hooks
        for _, method in user.each([hook.func for _, hook in user.calls()], v.Attr)
    )
    return None if has_hooks else problem


class _Checker:
    def __init__(self, program: Program, scope: Scope, operation: Operation) -> None:
        table = program.knowledge.load(AwsTable)
        self.program = program
        self.scope = scope
        self.operation = operation
        self.service = service_of(program, operation.service)
        self.aliases = table.parameter_aliases.get(operation.service, {})
        self.filled = (*operation.supplied, *table.filled_in.get(operation.service, ()))
        converted = table.converted.get(operation.service, [])
        # Only a resource converts DynamoDB's values.
        self.converted = [] if operation.service == "dynamodb" and operation.is_plain else converted

    def call(self, call: v.Call) -> Iterator[AwsProblem]:
        shape = self.service.input_of(self.operation.operation)
        if any(not self.scope.get(one, v.Starred) for one in call.args) and shape.type:
            yield AwsProblem(AwsFault.POSITIONAL, "", (), tuple(shape.required or shape.members))
        entries: dict[str, tuple[Id, Id]] = {}
        for number, keyword in self.scope.each(call.keywords, v.Keyword):
            name = keyword.name
            if self.aliases.get(name) in shape.members:
                name = self.aliases[name]
            if name not in self.operation.extra:
                entries[name] = number, keyword.value
        yield from self._structure(shape, entries, "", self.filled)

    def _structure(
        self,
        shape: DataShape,
        entries: dict[str, tuple[Id, Id]],
        path: str,
        filled: tuple[str, ...],
    ) -> Iterator[AwsProblem]:
        """An entry without a name stands for any others."""
        if shape.type != "structure" or shape.document:
            return
        members = tuple(shape.members)
        for name, (place, _) in entries.items():
            if name and name not in members:
                yield AwsProblem(AwsFault.UNKNOWN, path, (name,), members, place)
        missing = tuple(
            name
            for name in shape.required
            if name not in entries
            and name not in filled
            and not shape.members[name].idempotency_token
        )
        if missing and "" not in entries:
            yield AwsProblem(AwsFault.MISSING, path, missing, members)
        for name, (_, value) in entries.items():
            member = shape.members.get(name)
            if member and not (member.jsonvalue or name in self.converted or name in filled):
                yield from self._value(member.shape, value, f"{path}.{name}".lstrip("."))

    def _value(self, shape_name: str, value_id: Id, path: str) -> Iterator[AwsProblem]:
        written = self._written(value_id)
        kind = _python_type(written)
        if not kind or shape_name in self.converted:
            return
        shape = self.service.shape(shape_name)
        wanted = _PYTHON_TYPES.get(shape.type, (kind,))
        if kind not in wanted and not shape.document:
            yield AwsProblem(AwsFault.WRONG_TYPE, path, (kind,), wanted[:1], value_id)
        elif type(written) is v.Display and shape.member:
            for number, item in enumerate(written.items):
                yield from self._value(shape.member.shape, item, f"{path}[{number}]")
        elif type(written) is v.DictDisplay:
            keys = [self.scope.literal(key) for key in written.keys]
            names = [key if isinstance(key, str) else "" for key in keys]
            entries = dict(zip(names, zip(written.keys, written.items, strict=True), strict=True))
            yield from self._structure(shape, entries, path, ())
            for name, (key, item) in entries.items():
                if shape.value and key != NONE:
                    yield from self._value(shape.value.shape, item, f"{path}[{name!r}]")

    def _written(self, value_id: Id) -> v.Value | None:
        """The expression, also through a local name that is read only here."""
        scope = self.scope
        local = scope.get(value_id, v.Local)
        if local is None or scope.kind != "function":
            return scope.get(value_id, v.Value)
        reads = (
            one
            for inner in scope.walk()
            for one in inner.values
            if isinstance(one, (v.Local, v.Outer))
        )
        is_only_read = sum(one.name == local.name for one in reads) == 1
        return scope.get(scope.origin(value_id), v.Value) if is_only_read else None


def _python_type(value: v.Value | None) -> str:
    if type(value) is v.Const:
        return type(value.value).__name__
    if type(value) is v.Display:
        return value.kind
    return "dict" if type(value) is v.DictDisplay else "str" if type(value) is v.FString else ""
