"""Why a notebook may import what the environment lacks, or fail on purpose."""

import re

from smellscan.core.patterns import regex
from smellscan.program.dependencies import script_declaration
from smellscan.program.program import Program
from smellscan.program.store.module import Module

_NOTEBOOK_IMPORTERS = ("module:import_ipynb", "module:importnb", "module:nbimporter")
_KERNEL = ("IPython", "ipykernel", "traitlets")
# The metadata of services whose kernels come with packages of their own.
_SERVICES = frozenset({"colab", "kaggle", "application/vnd.databricks.v1+notebook"})
_FETCH = regex(r"(?m)^[^#\n]*?(?:\bgit +clone\b|% *cd\b|\bchdir\(|! *(?:unzip|tar)\b)")


def may_get_module(program: Program, module: Module, name: str) -> bool:
    """Whether a module may be a notebook, or a notebook's kernel or cells may bring it."""
    if any(key in module.facts.index for key in _NOTEBOOK_IMPORTERS):
        return True
    notebook = module.facts.notebook
    if notebook is None:
        return False
    if name in _KERNEL or not _SERVICES.isdisjoint(notebook.metadata):
        return True
    installs, known = script_declaration(program, module.path), program.libraries.distributions()
    # Nothing says what a list, a URL or a package that is not here brings with it.
    if installs and not (
        installs.is_complete and all(wanted.name in known for wanted in installs.requirements)
    ):
        return True
    text = (program.project.read(module.path) or b"").decode()
    is_written = re.search(rf"(?m)^[ \t]*[!%].*\b{re.escape(name)}(?:\.py\b|/)", text)
    return bool(is_written or _FETCH.search(text))


def is_in_failing_cell(module: Module, line: int) -> bool:
    """Whether a tag says that a cell raises an exception, or is not run."""
    notebook = module.facts.notebook
    return notebook is not None and notebook.cell_of(line) in notebook.failing
