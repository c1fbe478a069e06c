"""The AWS service models that botocore and boto3 install as data, decoded only as far as needed."""

import gzip
import re
import zlib
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Raw, Struct

from smellscan.core.patterns import regex
from smellscan.environment.libraries import Libraries

T = TypeVar("T")
_SPECIAL_NAME = regex(r"""\(\s*["'](\w+)["'],\s*["']_["'],?\s*\):\s*\(?\s*["'](\w+)["']""")
_METHOD_ALIAS = regex(r"""["']getattr\.[\w-]+\.(\w+)["']""")


class Member(Struct, rename="camel"):
    """A reference to a shape."""

    shape: str
    idempotency_token: bool = False
    jsonvalue: bool = False


class DataShape(Struct):
    """The form of a value: "structure", "list", "map", "string" and so on."""

    type: str = ""
    members: dict[str, Member] = {}
    required: list[str] = []
    member: Member | None = None
    value: Member | None = None
    document: bool = False
    union: bool = False
    exception: bool = False


class Operation(Struct):
    """One request that a service answers."""

    input: Member | None = None
    output: Member | None = None


class Paging(Struct):
    """How the pages of an operation follow each other."""

    input_token: str | list[str] = []
    output_token: str | list[str] = []
    result_key: str | list[str] = []
    limit_key: str = ""
    more_results: str = ""


class Mapped(Struct):
    """A parameter or identifier that a resource fills in."""

    target: str
    source: str = ""
    path: str = ""


class Request(Struct):
    """The operation behind an action."""

    operation: str
    params: list[Mapped] = []


class Made(Struct):
    """The resource that an action gives."""

    type: str
    identifiers: list[Mapped] = []


class Action(Struct):
    """An action, a collection or a related resource."""

    request: Request | None = None
    resource: Made | None = None


class Named(Struct):
    """An identifier of a resource."""

    name: str


class Resource(Struct, rename="camel"):
    """A class of boto3's resource interface."""

    identifiers: list[Named] = []
    shape: str = ""
    load: Action | None = None
    actions: dict[str, Action] = {}
    batch_actions: dict[str, Action] = {}
    has: dict[str, Action] = {}
    has_many: dict[str, Action] = {}
    waiters: dict[str, Raw] = {}


class _Resources(Struct):
    service: Resource
    resources: dict[str, Resource] = {}


class _Service(Struct):
    operations: dict[str, Operation] = {}
    shapes: dict[str, Raw] = {}


class _Extras(Struct):
    merge: _Service = msgspec.field(default_factory=_Service)


class _Paginators(Struct):
    pagination: dict[str, Paging] = {}


class _Waiters(Struct):
    waiters: dict[str, dict[str, Raw]] = {}


class ServiceModels:
    """Every service of one environment."""

    def __init__(self, libraries: Libraries) -> None:
        self.libraries = libraries
        self._services: dict[str, Service | None] = {}

    def names(self, package: str = "botocore") -> list[str]:
        """The services that have a client, or with "boto3" those that have a resource."""
        folder = self._folder(package)
        entries = self.libraries.data_folder(folder / "data") if folder else ()
        return [name for name in entries if "." not in name]

    def service(self, name: str) -> "Service | None":
        """A service, if its model is installed and can be read."""
        if name not in self._services:
            folder = self.newest("botocore", name)
            model = self.read(folder / "service-2.json", _Service) if folder else None
            self._services[name] = Service(self, name, folder, model) if folder and model else None
        return self._services[name]

    def newest(self, package: str, service: str) -> Path | None:
        """The folder of a service's latest API version."""
        folder = self._folder(package)
        if folder is None or service not in self.names(package):
            return None
        versions = self.libraries.data_folder(folder / "data" / service)
        return folder / "data" / service / versions[-1] if versions else None

    def read(self, path: Path, shape: type[T]) -> T | None:
        """A JSON file, or its gzipped form; None if neither can be read."""
        try:
            data = self.libraries.data_file(path)
            if data is None:
                data = gzip.decompress(self.libraries.data_file(Path(f"{path}.gz")) or b"")
            return msgspec.json.decode(data, type=shape)
        except (OSError, EOFError, zlib.error, msgspec.DecodeError):
            return None

    def python_name(self, name: str) -> str:
        """The method or attribute for a name in a model: "list_web_acls" for "ListWebACLs"."""
        if name in self._special_names or "_" in name:
            return self._special_names.get(name, name)
        name = re.sub(r"[A-Z]{2,}s$", lambda plural: "_" + plural[0].lower(), name)
        words = re.sub(r"(.)([A-Z][a-z]+)", r"\1_\2", name)
        return re.sub(r"([a-z0-9])([A-Z])", r"\1_\2", words).lower()

    @cached_property
    def method_aliases(self) -> frozenset[str]:
        """Old spellings of methods that clients still answer to."""
        return frozenset(_METHOD_ALIAS.findall(self._text("handlers.py")))

    @cached_property
    def _special_names(self) -> dict[str, str]:
        return dict(_SPECIAL_NAME.findall(self._text("__init__.py")))

    def _text(self, file: str) -> str:
        folder = self._folder("botocore")
        return "\n".join(self.libraries.lines(folder / file)) if folder else ""

    def _folder(self, package: str) -> Path | None:
        found = self.libraries.find(package)
        return found.source.parent if found and found.source else None


class Service:
    """The model of one service."""

    def __init__(self, models: ServiceModels, name: str, folder: Path, model: _Service) -> None:
        self.name = name
        self.operations = model.operations
        self._models = models
        self._folder = folder
        self._shapes = model.shapes
        self._extras = (
            models.read(folder / "service-2.sdk-extras.json", _Extras) or _Extras()
        ).merge

    def shape(self, name: str) -> DataShape:
        """A shape, with the members that the SDK adds to it."""
        try:
            found, extra = (
                msgspec.json.decode(shapes.get(name, b"{}"), type=DataShape)
                for shapes in (self._shapes, self._extras.shapes)
            )
        except msgspec.DecodeError:
            return DataShape()
        found.members |= extra.members
        return found

    def input_of(self, operation: str) -> DataShape:
        """The parameters of an operation."""
        given = self.operations[operation].input
        return self.shape(given.shape) if given else DataShape("structure")

    def operation(self, method: str) -> str | None:
        """The operation behind a client's method."""
        name = self._by_spelling.get(method.replace("_", ""))
        return name if name and self._models.python_name(name) == method else None

    def exceptions(self) -> list[str]:
        """The names of its error classes."""
        marked = (name for name, raw in self._shapes.items() if b'"exception"' in bytes(raw))
        return [name for name in marked if self.shape(name).exception]

    @cached_property
    def paginators(self) -> dict[str, Paging]:
        """The pageable operations."""
        found = self._models.read(self._folder / "paginators-1.json", _Paginators)
        extras = self._models.read(self._folder / "paginators-1.sdk-extras.json", dict[str, Raw])
        added = (
            msgspec.json.decode(extras["merge"], type=_Paginators)
            if extras and "merge" in extras
            else None
        )
        return (added.pagination if added else {}) | (found.pagination if found else {})

    @cached_property
    def waiters(self) -> dict[str, str]:
        """The name of each waiter in Python, and the operation that it repeats."""
        found = self._models.read(self._folder / "waiters-2.json", _Waiters) or _Waiters()
        return {
            self._models.python_name(name): str(msgspec.json.decode(one.get("operation", b'""')))
            for name, one in found.waiters.items()
        }

    @cached_property
    def resources(self) -> dict[str, Resource]:
        """Its resource classes; that of the service itself has an empty name."""
        folder = self._models.newest("boto3", self.name)
        found = self._models.read(folder / "resources-1.json", _Resources) if folder else None
        return {"": found.service, **found.resources} if found else {}

    @cached_property
    def _by_spelling(self) -> dict[str, str]:
        return {name.lower().replace("_", ""): name for name in self.operations}
