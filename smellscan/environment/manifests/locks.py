"""Which packages each package in a uv, Poetry or PDM lock file requires."""

import tomllib
from collections.abc import Iterator

from smellscan.core.patterns import regex
from smellscan.environment.distributions import normalised

_NAME = regex(r"[\w.-]*")


def locked_needs(text: str) -> Iterator[tuple[str, list[str]]]:
    """With those of all its extras. A file that cannot be read describes no package."""
    try:
        packages = tomllib.loads(text).get("package")
    except (tomllib.TOMLDecodeError, RecursionError):
        return
    for package in packages if isinstance(packages, list) else ():
        if isinstance(package, dict):
            extras = package.get("optional-dependencies")
            lists = [
                package.get("dependencies"),
                *(extras.values() if type(extras) is dict else ()),
            ]
            needs = (need for each in lists if isinstance(each, (list, dict)) for need in each)
            yield _name(package), list(map(_name, needs))


def _name(entry: object) -> str:
    """Of a table with a `name`, or of a requirement."""
    written = _NAME.match(str(entry.get("name") if isinstance(entry, dict) else entry))
    return normalised(written[0] if written else "")
