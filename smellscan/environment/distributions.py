"""The installed packages, from their `.dist-info` and `.egg-info` records."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from smellscan.core.patterns import regex
from smellscan.environment.disk import Disk
from smellscan.environment.model import Distribution, Environment, Need
from smellscan.environment.path_files import read_path_file

METADATA_SUFFIXES = (".dist-info", ".egg-info")

_VERSION = regex(r"\nVersion: *(\S+)")
_REQUIRES_DIST = regex(r"\nRequires-Dist: *(.+)")
_LOCAL_URL = regex(r'"url": *"file://([^"\0]+)"')
_NEED = regex(r"([\w.-]+)\s*(?:\[([^\]]*)\])?")
_EXTRA_MARKER = regex(r"""\bextra\s*==\s*["']([^"']+)""")
_TOP_ENTRY = regex(r"\n([^/,\n]+[/,])")
_MODULE_FILE = regex(r"(\w+)(?:\.py[ic]?|(?:\.[\w-]+)?\.(?:so|pyd))$")


def normalised(name: str) -> str:
    """A package name as indexes compare it."""
    return re.sub(r"[-_.]+", "-", name).lower()


class Distributions(Mapping[str, Distribution]):
    """By normalised name. The names come from folder listings; a record is read on first use."""

    def __init__(self, environment: Environment, disk: Disk) -> None:
        self._environment = environment
        self._disk = disk
        self._known: dict[str, Distribution] = {}
        self._records: dict[str, str] = {}

    def __getitem__(self, name: str) -> Distribution:
        if name not in self._known:
            self._known[name] = self._read(name, self._places[name])
        return self._known[name]

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._places))

    def __len__(self) -> int:
        return len(self._places)

    @cached_property
    def _places(self) -> dict[str, Path]:
        """Of two packages with one name, the first on the path is imported."""
        places: dict[str, Path] = {}
        for folder in self._environment.search_paths:
            for entry in self._disk.listing(folder):
                if entry.endswith(METADATA_SUFFIXES) or entry == "EGG-INFO":
                    stem = folder.stem if entry == "EGG-INFO" else entry.rpartition(".")[0]
                    places.setdefault(normalised(re.split(r"-\d", stem)[0]), folder / entry)
        return places

    def providing(self, module: str) -> Distribution | None:
        """The package that holds a module. Several may share a namespace such as `google`."""
        parts = module.split(".")
        namesake = self.get(normalised(parts[0]))
        if namesake and any(
            f"\n{parts[0]}{ending}," in self._records[namesake.name]
            for ending in ("/__init__.py", ".py")
        ):
            return namesake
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

    def built_from(self, name: str) -> Path | None:
        """The local folder that a package's `direct_url.json` names."""
        found = _LOCAL_URL.search(self._disk.text(self._places[name] / "direct_url.json"))
        if not found:
            return None
        from urllib.request import url2pathname

        return Path(os.path.realpath(url2pathname(found[1])))

    @cached_property
    def _by_module(self) -> dict[str, list[Distribution]]:
        owners: dict[str, list[Distribution]] = {}
        for distribution in self.values():
            for module in distribution.modules:
                owners.setdefault(module, []).append(distribution)
        return owners

    def _read(self, name: str, info: Path) -> Distribution:
        is_wheel = info.suffix == ".dist-info"
        is_folder = self._disk.listing(info.parent)[info.name]
        metadata = info / ("METADATA" if is_wheel else "PKG-INFO") if is_folder else info
        headers = self._disk.text(metadata).replace("\r\n", "\n").partition("\n\n")[0]
        needs = [need for line in _REQUIRES_DIST.findall(headers) for need in _needs(line)]
        if not is_wheel:
            needs += _egg_needs(self._disk.text(info / "requires.txt"))
        version = _VERSION.search(headers)
        self._records[name] = "\n" + self._disk.text(info / "RECORD")
        return Distribution(
            name=name,
            version=version[1] if version else "".join(info.stem.split("-")[1:2]),
            requires=tuple(sorted(set(needs))),
            modules=tuple(sorted(self._modules(info, name, self._records[name]))),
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


def _needs(line: str, for_extra: str = "") -> Iterator[Need]:
    """One for each extra that a line's marker names."""
    if match := _NEED.match(line):
        extras = tuple(normalised(one) for one in re.findall(r"[\w.-]+", match[2] or ""))
        for extra in _EXTRA_MARKER.findall(line) or [for_extra]:
            yield Need(normalised(match[1]), extras, normalised(extra))


def _egg_needs(text: str) -> Iterator[Need]:
    """`requires.txt` lists an extra's requirements under `[extra:marker]`."""
    extra = ""
    for line in text.splitlines():
        if line.startswith("["):
            extra = line.strip("[] ").partition(":")[0]
        else:
            yield from _needs(line, extra)


def _importable(entries: Iterable[tuple[str, bool]]) -> set[str]:
    """The import names among a folder's entries. Stub packages keep their suffix."""
    names = set()
    for entry, is_folder in entries:
        if is_folder and entry.removesuffix("-stubs").isidentifier():
            names.add(entry)
        elif not is_folder and (match := _MODULE_FILE.match(entry)):
            names.add(match[1])
    return {name for name in names if not name.startswith(("__pycache__", "__editable__"))}
