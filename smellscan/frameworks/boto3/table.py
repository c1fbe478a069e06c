"""What rules need to know of boto3 before they meet a project that uses it."""

from typing import ClassVar

from smellscan.core.knowledge import Table
from smellscan.program.types.model import Atom

AWS_CLIENT_MAKERS = ("boto3.client", "boto3.Session.client", "botocore.Session.create_client")
AWS_RESOURCE_MAKERS = ("boto3.resource", "boto3.Session.resource")


class AwsTable(Table, frozen=True):
    """See `rules/knowledge/aws.toml`."""

    table_name: ClassVar[str] = "aws"

    service_aliases: dict[str, str]
    injected: dict[str, dict[str, str]]
    parameter_aliases: dict[str, dict[str, str]]
    filled_in: dict[str, list[str]]
    converted: dict[str, list[str]]


def is_aws_object(atom: Atom) -> bool:
    """Whether the model of boto3 made it, so that its modules are loaded already."""
    return getattr(atom, "package", "") in ("botocore", "boto3")
