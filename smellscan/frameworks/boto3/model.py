"""What boto3's factories make."""

from collections.abc import Iterator, Sequence
from functools import partial

from smellscan.facts import values as v
from smellscan.facts.values import Id
from smellscan.frameworks.boto3.clients import (
    AwsObject,
    Operation,
    client_type,
    for_each_text,
)
from smellscan.frameworks.boto3.replies import reply_keys
from smellscan.frameworks.boto3.resources import resource_type
from smellscan.frameworks.boto3.table import AWS_CLIENT_MAKERS, AWS_RESOURCE_MAKERS
from smellscan.program.framework import Keys, Model
from smellscan.program.program import Program
from smellscan.program.store.scope import Scope
from smellscan.program.types.classes import public_names
from smellscan.program.types.inference import type_of
from smellscan.program.types.model import Arguments, Evaluator, Function, Type, without_none

_FACTORIES = ("client", "resource", "Table", "Bucket")


class Boto3(Model):
    """boto3 and botocore."""

    def result(self, types: Evaluator, function: Function, arguments: Arguments) -> Type | None:
        """A client or a resource, of the service that is named."""
        program, name = types.program, public_names(function.scopes[-1])[1]
        is_client = name in AWS_CLIENT_MAKERS
        if not (is_client or name in AWS_RESOURCE_MAKERS) or arguments.given(2, "api_version"):
            return None
        make = partial(client_type if is_client else resource_type, program)
        return for_each_text(arguments.given(0, "service_name"), make)

    def keys(
        self, program: Program, scope: Scope, call: v.Call, path: Sequence[object]
    ) -> Keys | None:
        """Those of a reply, or of a paginator's page."""
        callee = without_none(type_of(program, scope, call.func))
        only = callee[0] if len(callee) == 1 else None
        return reply_keys(program, only, path) if isinstance(only, Operation) else None

    def receiver_names(self, program: Program, scope: Scope, value_id: Id) -> Iterator[str]:
        """Tables know all that its factories make as one."""
        maker = scope.origin(value_id)
        is_made = scope.get(maker, v.Call) and scope.last_name(maker) in _FACTORIES
        if is_made or any(
            isinstance(atom, AwsObject) for atom in type_of(program, scope, value_id)
        ):
            yield "boto3.client"


MODEL = Boto3()
