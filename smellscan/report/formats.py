"""The report formats by name. Each is imported only when it is asked for."""

from importlib import import_module

from smellscan.core.result import ScanResult
from smellscan.report.display import Display
from smellscan.report.masking import without_secrets

# These go to a code host, which counts paths from the top of the repository.
HOSTED_FORMATS = frozenset({"sarif", "github", "gitlab", "markdown"})


def render(format_name: str, result: ScanResult, display: Display) -> str:
    """A result in one format."""
    result = without_secrets(result)
    module = import_module(f"smellscan.report.{format_name}")
    # The HTML page stands alone, so where it is read makes no difference to it.
    report: str = module.render(result) if format_name == "html" else module.render(result, display)
    return report
