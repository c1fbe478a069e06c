"""Why a notebook may import what the environment lacks, or fail on purpose."""

import re
from bisect import bisect_right

from smellscan.core.patterns import regex
from smellscan.environment.distributions import normalised
from smellscan.program.dependencies import Distributions, could_be_imported_as, popular_packages
from smellscan.program.program import Program
from smellscan.program.store.scope import Module

_KERNEL = ("IPython", "ipykernel", "traitlets")
# The metadata of services whose kernels come with packages of their own.
_SERVICES = frozenset({"colab", "kaggle", "application/vnd.databricks.v1+notebook"})
_INSTALL = regex(
    r"(?m)^[^#\n]*?\b(?:pip3?|conda|mamba|uv)\s(?:\S+ +)*?(?:install|add)\b((?:.*\\\n)*.*)"
)
_FETCH = regex(r"(?m)^[^#\n]*?(?:\bgit +clone\b|[!%] *cd\b|\bchdir\(|! *(?:unzip|tar)\b)")
_PACKAGE = regex(
    r"""(?<!\S)["']?(-[er]\b|--editable|--requirement|[^\s"'<>=!~\[\\-][^\s"'<>=!~\[]*)"""
)


def may_get_module(program: Program, module: Module, name: str) -> bool:
    """Whether a notebook's kernel has a module, or its cells install, fetch or write it."""
    notebook = module.facts.notebook
    if notebook is None:
        return False
    if name in _KERNEL or not _SERVICES.isdisjoint(notebook.metadata):
        return True
    text = (program.project.read(module.path) or b"").decode()
    if _FETCH.search(text) or re.search(rf"(?m)^\s*[!%].*\b{re.escape(name)}(?:\.py\b|/)", text):
        return True
    brings = program.knowledge.load(Distributions).brings
    for arguments in _INSTALL.findall(text):
        for package in map(normalised, _PACKAGE.findall(arguments.partition("#")[0])):
            is_known = package in popular_packages(program) or (
                package in program.libraries.distributions()
            )
            # Nothing says what a list, a URL or an unknown package brings in.
            if not is_known or any(
                could_be_imported_as(program, source, name)
                for source in (package, *brings.get(package, ()))
            ):
                return True
    return False


def is_in_failing_cell(module: Module, line: int) -> bool:
    """Whether a tag says that a cell raises an exception, or is not run."""
    notebook = module.facts.notebook
    if notebook is None or not notebook.failing:
        return False
    return notebook.starts[bisect_right(notebook.starts, line) - 1] in notebook.failing
