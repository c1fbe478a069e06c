"""The installed packages, from their `.dist-info` and `.egg-info` records."""

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from smellscan.environment.disk import Disk
from smellscan.environment.model import Distribution, Environment
from smellscan.environment.path_files import read_path_file

METADATA_SUFFIXES = (".dist-info", ".egg-info")

_NAME = r"[A-Za-z0-9][\w.-]*"
_REQUIRES_DIST = re.compile(rf"^Requires-Dist: *({_NAME})", re.MULTILINE)
_REQUIRES_LINE = re.compile(rf"^{_NAME}", re.MULTILINE)
_TOP_ENTRY = re.compile(r"\n([^/,\n]+[/,])")
_MODULE_FILE = re.compile(r"(\w+)(?:\.py[ic]?|(?:\.[\w-]+)?\.(?:so|pyd))$")


def normalised(name: str) -> str:
    """A package name as indexes compare it."""
    return re.sub(r"[-_.]+", "-", name).lower()


class Distributions:
    """Reads the records on first use."""

    def __init__(self, environment: Environment, disk: Disk) -> None:
        self._environment = environment
        self._disk = disk
        self._records: dict[str, str] = {}

    @cached_property
    def by_name(self) -> dict[str, Distribution]:
        """Every installed package. Of two with one name, the first on the path is imported."""
        found: dict[str, Distribution] = {}
        for folder in self._environment.search_paths:
            for entry, is_folder in self._disk.listing(folder).items():
                if entry.endswith(METADATA_SUFFIXES) or entry == "EGG-INFO":
                    distribution = self._read(folder / entry, is_folder)
                    found.setdefault(distribution.name, distribution)
        return dict(sorted(found.items()))

    def providing(self, module: str) -> Distribution | None:
        """The package that holds a module. Several may share a namespace such as `google`."""
        parts = module.split(".")
        owners = self._by_module.get(parts[0], [])
        if len(owners) == 1:
            return owners[0]
        for length in range(len(parts), 0, -1):
            path = "\n" + "/".join(parts[:length])
            for ending in ("/__init__.py,", ".py,", ".", "/"):
                holders = [each for each in owners if path + ending in self._records[each.name]]
                if len(holders) == 1 or (holders and ending != "/"):
                    return holders[0]
        return None

    @cached_property
    def _by_module(self) -> dict[str, list[Distribution]]:
        owners: dict[str, list[Distribution]] = {}
        for distribution in self.by_name.values():
            for module in distribution.modules:
                owners.setdefault(module, []).append(distribution)
        return owners

    def _read(self, info: Path, is_folder: bool) -> Distribution:
        is_wheel = info.suffix == ".dist-info"
        metadata = info / ("METADATA" if is_wheel else "PKG-INFO") if is_folder else info
        headers = self._disk.text(metadata).replace("\r\n", "\n").partition("\n\n")[0]
        spelled_name, _, spelled_version = info.stem.partition("-")
        name = normalised(_header(headers, "Name") or spelled_name)
        requires = _REQUIRES_DIST.findall(headers)
        if not is_wheel:
            requires += _REQUIRES_LINE.findall(self._disk.text(info / "requires.txt"))
        record = "\n" + self._disk.text(info / "RECORD")
        self._records.setdefault(name, record)
        return Distribution(
            name=name,
            version=_header(headers, "Version") or spelled_version.partition("-")[0],
            requires=tuple(sorted({normalised(required) for required in requires})),
            modules=tuple(sorted(self._modules(info, name, record))),
        )

    def _modules(self, info: Path, name: str, record: str) -> set[str]:
        entries = {entry[:-1]: entry.endswith("/") for entry in set(_TOP_ENTRY.findall(record))}
        modules = _importable(entries.items())
        path_files = [entry for entry in entries if entry.endswith(".pth")]
        if modules and not path_files:
            return modules
        if listed := self._disk.text(info / "top_level.txt").split():
            return modules | {module.partition("/")[0] for module in listed}
        for entry in path_files:
            additions = read_path_file(info.parent / entry)
            modules.update(hooked.partition(".")[0] for hooked in additions.hooked)
            for folder in additions.paths:
                modules |= _importable(self._disk.listing(folder).items())
        is_metapackage = bool(entries) and not path_files
        return modules if modules or is_metapackage else {name.replace("-", "_")}


def _header(headers: str, field: str) -> str:
    match = re.search(rf"^{field}: *(\S+)", headers, re.MULTILINE)
    return match[1] if match else ""


def _importable(entries: Iterable[tuple[str, bool]]) -> set[str]:
    """The import names among a folder's entries. Stub packages keep their suffix."""
    names = set()
    for entry, is_folder in entries:
        if is_folder and entry.removesuffix("-stubs").isidentifier():
            names.add(entry)
        elif not is_folder and (match := _MODULE_FILE.match(entry)):
            names.add(match[1])
    return {name for name in names if not name.startswith(("__pycache__", "__editable__"))}
