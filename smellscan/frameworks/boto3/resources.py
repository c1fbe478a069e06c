"""boto3's resources and their collections."""

import re
from collections.abc import Iterable
from typing import ClassVar

from smellscan.core.patterns import regex
from smellscan.environment import service_models as data
from smellscan.frameworks.boto3.clients import (
    DYNAMIC,
    AwsObject,
    Client,
    Operation,
    injected_member,
    service_models,
    service_of,
)
from smellscan.frameworks.boto3.table import AwsTable
from smellscan.program.program import Program
from smellscan.program.store.tracking import query
from smellscan.program.types.annotations import instance_of
from smellscan.program.types.model import Arguments, Returning, Type

# boto3 adds one of these to a name that two members of a resource would share.
_RENAMED = regex(r"_(?:identifier|action|subresource|reference|collection|waiter|attribute)$")


def resource_type(program: Program, name: str) -> Type:
    """The resource of a service."""
    service = service_models(program).service(name)
    return (Resource(name, ""),) if service and service.resources else DYNAMIC


class Resource(AwsObject, frozen=True):
    """What `boto3.resource(service)` gives, or with a `name` one of its sub-resources."""

    package: ClassVar[str] = "boto3"

    name: str

    def describe(self) -> str:
        """What it is."""
        return f"the {self.service} {self.name or 'service'} resource"

    def member_names(self, program: Program) -> Iterable[str]:
        """Its identifiers, attributes, actions, relations, collections and waiters."""
        injected = program.knowledge.load(AwsTable).injected
        return [*_members(program, self), *injected.get(f"{self.service}.{self.name}", ())]

    def member(self, program: Program, name: str) -> Type | None:
        """One of `member_names`."""
        members = _members(program, self)
        found = injected_member(program, f"{self.service}.{self.name}", name) or members.get(name)
        is_renamed = _RENAMED.sub("", name) in members
        return found or (DYNAMIC if is_renamed or name[0] == "_" else None)


class Meta(AwsObject, frozen=True):
    """`resource.meta`."""

    def member(self, program: Program, name: str) -> Type | None:
        """Its client converts values as the resource does."""
        return (Client(self.service, is_plain=False),) if name == "client" else DYNAMIC


class Collection(AwsObject, frozen=True):
    """`bucket.objects`, or with `is_selected` what its `all()` or `filter()` gives."""

    package: ClassVar[str] = "boto3"

    name: str
    item: str
    operation: str
    supplied: tuple[str, ...]
    is_selected: bool = False

    def describe(self) -> str:
        """What it is."""
        return f"the {self.service} collection {self.name}"

    def member_names(self, program: Program) -> Iterable[str]:
        """The ways to select from it, and its batch actions."""
        resources = service_of(program, self.service).resources
        batch = resources[self.item].batch_actions if self.item in resources else {}
        own = [
            "all",
            "filter",
            "limit",
            "page_size",
            "pages",
            *["iterator"] * (not self.is_selected),
        ]
        return [*own, *map(service_models(program).python_name, batch)]

    def member(self, program: Program, name: str) -> Type | None:
        """`filter` takes the parameters of the operation that lists the items."""
        selected = (
            Collection(self.service, self.name, self.item, self.operation, self.supplied, True),
        )
        if name == "filter":
            shape = service_of(program, self.service).input_of(self.operation)
            supplied = (*self.supplied, *shape.required)  # another `filter` may give them
            method, extra = f"{self.name}.filter", ("limit", "page_size")
            return (
                Operation(self.service, self.operation, method, supplied, extra, selected, False),
            )
        if name in ("all", "limit", "page_size"):
            return (Returning(selected),)
        return DYNAMIC if name[0] == "_" or name in self.member_names(program) else None

    def element(self, program: Program) -> Type:
        """What a loop over it draws."""
        return (Resource(self.service, self.item),)


class Factory(AwsObject, frozen=True):
    """A method that makes a sub-resource, such as `dynamodb.Table`."""

    name: str

    def call(self, program: Program, arguments: Arguments) -> Type:
        """The sub-resource."""
        return (Resource(self.service, self.name),)


@query(on_cycle={})
def _members(program: Program, resource: Resource) -> dict[str, Type]:
    service, python_name = (
        service_of(program, resource.service),
        service_models(program).python_name,
    )
    model = service.resources.get(resource.name, data.Resource())
    plain = ["get_available_subresources", *["load", "reload"] * bool(model.load)]
    plain += [python_name(one) for one in service.shape(model.shape).members]
    plain += [python_name(one.name) for one in model.identifiers]
    plain += ["wait_until_" + python_name(one) for one in model.waiters]
    found = dict.fromkeys(plain, DYNAMIC)
    if not resource.name:
        found |= {name: (Factory(service.name, name),) for name in service.resources if name}
    for name, relation in model.has.items():
        made = relation.resource
        if made and any(one.source == "data" for one in made.identifiers):
            found[python_name(name)] = DYNAMIC
        elif made:
            found[name] = (Factory(service.name, made.type),)
    for name, action in (model.has_many | model.actions).items():
        method = python_name(name)
        is_shared = method in found
        found[method] = (
            DYNAMIC
            if is_shared
            else _action(program, resource, method, action, name in model.has_many)
        )
    return found | {"meta": (Meta(service.name),)}


def _action(
    program: Program, resource: Resource, method: str, action: data.Action, is_collection: bool
) -> Type:
    service, request, made = resource.service, action.request, action.resource
    if request is None or request.operation not in service_of(program, service).operations:
        return DYNAMIC
    supplied = tuple(re.split(r"[.\[]", one.target)[0] for one in request.params)
    if is_collection and made:
        return (Collection(service, method, made.type, request.operation, supplied),)
    result: Type = (Resource(service, made.type),) if made else ()
    if made and any("[]" in one.path for one in made.identifiers):
        result = instance_of(program, "builtins.list", result)
    elif made and any("[" in one.path for one in made.identifiers):
        result = DYNAMIC
    name = f"{resource.name}.{method}" if resource.name else method
    return (Operation(service, request.operation, name, supplied, (), result, False),)
