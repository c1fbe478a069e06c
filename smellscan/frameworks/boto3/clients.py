"""boto3's clients, which are made at run time from the service models."""

from collections.abc import Callable, Iterable
from typing import ClassVar

from msgspec import Struct

from smellscan.environment.service_models import Service, ServiceModels
from smellscan.frameworks.boto3.table import AwsTable
from smellscan.program.names.resolution import defined_scopes, library_class, library_symbols
from smellscan.program.program import Program
from smellscan.program.store.tracking import query
from smellscan.program.types.annotations import ANY, instance_of
from smellscan.program.types.classes import known_ancestors
from smellscan.program.types.model import (
    Arguments,
    Function,
    Instance,
    Modelled,
    Type,
    Why,
    join,
    unknown,
)

DYNAMIC = unknown(Why.DYNAMIC)
_SET_ON_CLIENT = ("meta",)


@query(on_cycle=None)
def service_models(program: Program) -> ServiceModels:
    """The models of the installed botocore."""
    return ServiceModels(program.libraries)


def service_of(program: Program, name: str) -> Service:
    """The model behind an alternative that was made for it."""
    service = service_models(program).service(name)
    assert service is not None
    return service


def for_each_text(name: Type | None, make: Callable[[str], Type]) -> Type:
    """What is made from a literal name. Without one, a factory's caller may still supply it."""
    texts = [atom.literal if type(atom) is Instance else None for atom in name or ()]
    if not texts or not all(isinstance(text, str) for text in texts):
        return unknown(Why.PARAMETER)
    return join(make(str(text)) for text in texts)


def client_type(program: Program, name: str) -> Type:
    """The client of a service."""
    name = program.knowledge.load(AwsTable).service_aliases.get(name, name)
    return (Client(name),) if service_models(program).service(name) else DYNAMIC


def injected_member(program: Program, owner: str, name: str) -> Type | None:
    """A method that boto3 adds to a client or resource class from a plain function."""
    dotted = program.knowledge.load(AwsTable).injected.get(owner, {}).get(name)
    if dotted is None:
        return None
    found = defined_scopes(library_symbols(program, dotted)) if dotted else []
    # Its decorators are read when a call is checked.
    return (Function((found[-1],), None, True, False, False),) if found else DYNAMIC


def declared_names(program: Program, dotted: str) -> list[str]:
    """The names in the body of a library's class and of its bases."""
    cls = library_class(program, dotted)
    ancestors = known_ancestors(program, cls) if cls else []
    return [name for one in ancestors for name in one.body.bindings]


class AwsObject(Modelled, frozen=True):
    """Something that belongs to one service."""

    package: ClassVar[str] = "botocore"

    service: str

    def member(self, program: Program, name: str) -> Type | None:
        """Unless a subclass knows better, any attribute may exist."""
        return DYNAMIC

    def describe(self) -> str:
        """What it is."""
        return f"part of the {self.service} client"


class Operation(AwsObject, frozen=True):
    """A method that sends a request, with the parameters of `operation`."""

    operation: str
    method: str
    supplied: tuple[str, ...] = ()  # parameters that the method fills in itself
    extra: tuple[str, ...] = ()  # keywords that it takes besides
    result: Type = ()
    is_plain: bool = True  # the method of a client, without boto3's conversions of values

    def describe(self) -> str:
        """What it is."""
        return f"the {self.service} operation {self.method}"

    def call(self, program: Program, arguments: Arguments) -> Type:
        """The reply."""
        return self.result or instance_of(program, "builtins.dict", ANY, ANY)


class Client(AwsObject, frozen=True):
    """What `boto3.client(service)` gives."""

    is_plain: bool = True

    def describe(self) -> str:
        """What it is."""
        return f"the {self.service} client"

    def member_names(self, program: Program) -> Iterable[str]:
        """Its operations and injected methods."""
        injected = program.knowledge.load(AwsTable).injected
        yield from map(
            service_models(program).python_name, service_of(program, self.service).operations
        )
        yield from (*injected.get(self.service, ()), *injected["*"], "get_paginator", "get_waiter")

    def member(self, program: Program, name: str) -> Type | None:
        """An operation, or what every client has."""
        operation = service_of(program, self.service).operation(name)
        if operation:
            return (Operation(self.service, operation, name, is_plain=self.is_plain),)
        if name in ("get_paginator", "get_waiter"):
            return (Lookup(self.service, name.removeprefix("get_"), self.is_plain),)
        if name == "exceptions":
            return (Exceptions(self.service),)
        injected = injected_member(program, self.service, name) or injected_member(
            program, "*", name
        )
        is_common = (
            name.startswith("_")
            or name in _SET_ON_CLIENT
            or name in service_models(program).method_aliases
            or name in declared_names(program, "botocore.client.BaseClient")
        )
        return injected or (DYNAMIC if is_common else None)


class Exceptions(AwsObject, frozen=True):
    """`client.exceptions`."""

    def describe(self) -> str:
        """What it is."""
        return f"`exceptions` of the {self.service} client"

    def member_names(self, program: Program) -> Iterable[str]:
        """The error classes."""
        return ["ClientError", "from_code", *service_of(program, self.service).exceptions()]

    def member(self, program: Program, name: str) -> Type | None:
        """An error class."""
        is_error = service_of(program, self.service).shape(name).exception
        return (
            DYNAMIC if is_error or name in ("ClientError", "from_code") or name[0] == "_" else None
        )


class Lookup(AwsObject, frozen=True):
    """`client.get_paginator` or `client.get_waiter`."""

    kind: str  # "paginator" or "waiter"
    is_plain: bool

    def choices(self, program: Program) -> dict[str, str]:
        """The names that it takes, each with its operation."""
        service, models = service_of(program, self.service), service_models(program)
        if self.kind == "waiter":
            return service.waiters
        return {models.python_name(name): name for name in service.paginators}

    def call(self, program: Program, arguments: Arguments) -> Type:
        """The paginator or waiter."""

        def made(name: str) -> Type:
            operation = self.choices(program).get(name)
            repeater = Repeater(self.service, self.kind, name, operation or "", self.is_plain)
            return (repeater,) if operation else DYNAMIC

        keyword = "waiter_name" if self.kind == "waiter" else "operation_name"
        return for_each_text(arguments.given(0, keyword), made)


class Repeater(AwsObject, frozen=True):
    """A paginator or a waiter."""

    kind: str
    name: str
    operation: str
    is_plain: bool

    def describe(self) -> str:
        """What it is."""
        return f"the {self.service} {self.kind} {self.name}"

    def member_names(self, program: Program) -> Iterable[str]:
        """What its class has."""
        if self.kind == "waiter":
            return ["name", "config", *declared_names(program, "botocore.waiter.Waiter")]
        return declared_names(program, "botocore.paginate.Paginator")

    def member(self, program: Program, name: str) -> Type | None:
        """`paginate` and `wait` take the parameters of the operation."""
        method = f"{self.name}.{name}"
        if (self.kind, name) == ("waiter", "wait"):
            return (
                Operation(
                    self.service,
                    self.operation,
                    method,
                    (),
                    ("WaiterConfig",),
                    DYNAMIC,
                    self.is_plain,
                ),
            )
        if (self.kind, name) == ("paginator", "paginate"):
            paging = pagination(program, Operation(self.service, self.operation, self.name))
            supplied = (*paging.input_tokens, paging.limit_key) if paging else ()
            pages = instance_of(program, "botocore.paginate.PageIterator")
            return (
                Operation(
                    self.service,
                    self.operation,
                    method,
                    supplied,
                    ("PaginationConfig",),
                    pages,
                    self.is_plain,
                ),
            )
        return DYNAMIC if name[0] == "_" or name in self.member_names(program) else None


class Pagination(Struct, frozen=True):
    """The keys by which the pages of an operation follow each other."""

    method: str  # also the name of its paginator
    input_tokens: tuple[str, ...]
    output_tokens: tuple[str, ...]  # JMESPath, such as "NextMarker || Contents[-1].Key"
    result_keys: tuple[str, ...]
    limit_key: str
    more_results: str


def pagination(program: Program, operation: Operation) -> Pagination | None:
    """How to get the other pages, where a method gives only one."""
    paging = service_of(program, operation.service).paginators.get(operation.operation)
    if paging is None or operation.result:
        return None
    inputs, outputs, results = (
        (one,) if isinstance(one, str) else tuple(one)
        for one in (paging.input_token, paging.output_token, paging.result_key)
    )
    method = service_models(program).python_name(operation.operation)
    return Pagination(method, inputs, outputs, results, paging.limit_key, paging.more_results)
