"""The keys of a reply, at any depth, from the shapes of its service model."""

from collections.abc import Sequence

from smellscan.environment.service_models import DataShape
from smellscan.frameworks.boto3.clients import Operation, service_of
from smellscan.program.framework import Keys
from smellscan.program.program import Program


def reply_keys(program: Program, operation: Operation, path: Sequence[object]) -> Keys | None:
    """What the structure at a path in an operation's result may hold."""
    if operation.method.endswith(".paginate") and path and not isinstance(path[0], str):
        path = path[1:]
    elif operation.result:
        return None
    service = service_of(program, operation.service)
    member = service.operations[operation.operation].output
    shape = service.shape(member.shape) if member else DataShape("structure")
    for key in path:
        member = shape.members.get(str(key)) if shape.members else shape.member or shape.value
        if member is None or (member.shape == "AttributeValue" and not operation.is_plain):
            return None  # a resource turns DynamoDB's values into Python's
        shape = service.shape(member.shape)
    if shape.type != "structure" or shape.document:
        return None
    added = ["ResponseMetadata"] * (not path) + ["SDK_UNKNOWN_MEMBER"] * shape.union
    title = f"the reply of {operation.describe()}"
    inner = f"`{member.shape}` in " if member and path else ""
    return Keys(inner + title, (*shape.members, *added))
