"""Finds the defects that coding agents leave behind in Python code."""

# Nothing is imported here, not even `typing`: under `python -m` this runs while the scanned folder
# is still first on the import path.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from smellscan.core.errors import UsageError
    from smellscan.core.finding import Evidence, Finding, Level
    from smellscan.core.location import Location
    from smellscan.core.result import ScanResult
    from smellscan.engine.api import scan

__all__ = ["Evidence", "Finding", "Level", "Location", "ScanResult", "UsageError", "scan"]

_HOMES = {
    "Evidence": "core.finding",
    "Finding": "core.finding",
    "Level": "core.finding",
    "Location": "core.location",
    "ScanResult": "core.result",
    "UsageError": "core.errors",
    "scan": "engine.api",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'smellscan' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(f"smellscan.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
