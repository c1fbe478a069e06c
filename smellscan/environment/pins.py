"""Sets the versions that a project asks for against those that are installed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from posixpath import basename

from msgspec import Struct

from smellscan.core.patterns import regex
from smellscan.environment.declared import Declaration
from smellscan.environment.disk import names_in
from smellscan.environment.distributions import normalised
from smellscan.environment.manifests.locks import is_pylock
from smellscan.environment.manifests.model import Requirement
from smellscan.environment.model import BrokenPin, Distribution, Environment

_RELEASE = regex(r"\d+(?:\.\d+)*")
_MINORS = 30
_SIDE_LISTS = (".txt", ".in", ".pip", ".yml", ".yaml")
_MAIN_LISTS = (
    "pylock.toml",
    "requirements.txt",
    "requirements.in",
    "environment.yml",
    "environment.yaml",
)


class Wanted(Struct, frozen=True):
    """What the lists of one folder ask of one environment."""

    required: list[Requirement]
    optional: list[Requirement]  # extras, tools, and lists such as `requirements-gpu.txt`


def wanted_in(
    declarations: Sequence[Declaration], environment: Environment
) -> Iterator[tuple[str, Wanted]]:
    """By folder, without the packages for other platforms and versions of Python."""
    for folder in dict.fromkeys(declaration.folder for declaration in declarations):
        lists = [declaration for declaration in declarations if declaration.folder == folder]
        primary = list(filter(_is_primary, lists)) or lists
        wanted = Wanted([], [])
        for declaration in lists:
            for requirement in declaration.requirements:
                if _marker_holds(requirement.marker, environment):
                    is_required = requirement.kind == "main" and declaration in primary
                    (wanted.required if is_required else wanted.optional).append(requirement)
        yield folder, wanted


def broken_pins(
    declarations: Sequence[Declaration],
    installed: Mapping[str, Distribution],
    environment: Environment,
) -> tuple[BrokenPin, ...]:
    """Every required pin must hold. Optional lists may be alternatives, so any may fit."""
    own = {name for declaration in declarations for name in declaration.names}
    broken = []
    for folder, wanted in wanted_in(declarations, environment):
        required, optional = _pins(wanted.required), _pins(wanted.optional)
        for name in sorted({*required, *optional} - own):
            if name in installed:
                pins = required.get(name) or optional[name]
                failed = [pin for pin in pins if not _allows(pin, installed[name].version)]
                if failed and (name in required or failed == pins):
                    stating = (
                        each
                        for each in (*wanted.required, *wanted.optional)
                        if each.name == name and each.specifier in failed
                    )
                    is_conda = all(requirement.is_conda for requirement in stating)
                    if not (is_conda and _has_namesake(installed[name], environment)):
                        broken.append(BrokenPin(folder, name, failed[0]))
    return tuple(broken)


def majors_ahead(specifier: str, version: str) -> int | None:
    """By how many major versions one is past the newest that a pin names and allows, if at all."""
    from packaging.version import Version

    named = [found for found in _RELEASE.findall(specifier) if _allows(specifier, found)]
    pinned, installed = max(map(Version, named), default=None), Version(version)
    return installed.major - pinned.major if pinned and pinned < installed else None


@cache
def oldest_python(specifier: str) -> int | None:
    """The least minor version of Python 3 that a specifier allows, if it sets a lower bound."""
    allowed = (
        minor
        for minor in range(_MINORS)
        if any(_allows(specifier, f"3.{minor}.{patch}") for patch in (0, 99))
    )
    return next(allowed, None) or None


def _has_namesake(package: Distribution, environment: Environment) -> bool:
    """Whether conda's package of that name is something else, as `graphviz` and `tzdata` are."""
    prefixes = environment.interpreter.parents[:2] if environment.interpreter else ()
    names = (name for prefix in prefixes for name in names_in(prefix / "conda-meta"))
    records = (name.rsplit("-", 2) for name in names if name.endswith(".json"))
    return any(
        normalised(name) == package.name and rest[:1] != [package.version]
        for name, *rest in records
    )


def _is_primary(declaration: Declaration) -> bool:
    name = basename(declaration.path)
    has_main = any(requirement.kind == "main" for requirement in declaration.requirements)
    return has_main and (name in _MAIN_LISTS or not (name.endswith(_SIDE_LISTS) or is_pylock(name)))


def _pins(requirements: Iterable[Requirement]) -> dict[str, list[str]]:
    pins: dict[str, list[str]] = {}
    for requirement in requirements:
        if requirement.specifier:
            pins.setdefault(requirement.name, []).append(requirement.specifier)
    return pins


def _allows(specifier: str, version: str) -> bool:
    """What cannot be parsed forbids nothing."""
    if specifier == "==" + version:
        return True
    from packaging.specifiers import SpecifierSet
    from packaging.version import Version

    try:
        choices = map(SpecifierSet, specifier.split("||"))
        return any(choice.contains(Version(version), prereleases=True) for choice in choices)
    except ValueError:
        return True


def _marker_holds(marker: str, environment: Environment) -> bool:
    if not marker or "extra" in marker:
        return True
    from packaging.markers import Marker

    version = "{}.{}".format(*environment.version)
    is_windows = environment.platform == "win32"
    values = {
        "python_version": version,
        "python_full_version": f"{version}.99",
        "sys_platform": environment.platform,
        "platform_system": "Windows" if is_windows else environment.platform.title(),
        "os_name": "nt" if is_windows else "posix",
    }
    try:
        return bool(Marker(marker).evaluate(values))
    except (ValueError, KeyError):
        return True
