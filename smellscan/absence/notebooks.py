"""Why a notebook may import what the environment lacks, or fail on purpose."""

import re

from smellscan.absence.hosts import HostsTable
from smellscan.core.patterns import regex
from smellscan.program.dependencies import script_declaration
from smellscan.program.program import Program
from smellscan.program.store.module import Module

_NOTEBOOK_IMPORTERS = ("module:import_ipynb", "module:importnb", "module:nbimporter")
_KERNEL = ("IPython", "ipykernel", "traitlets")
# The metadata of services whose kernels come with packages of their own.
_SERVICES = frozenset({"colab", "kaggle", "application/vnd.databricks.v1+notebook"})
_FETCH = regex(r"(?m)^[^#\n]*?(?:\bgit +clone\b|% *cd\b|\bchdir\(|! *(?:unzip|tar)\b)")
_NEW_MAGICS = regex(
    r"load_ext(?!\s+autoreload\b)|\b(?:alias|alias_magic|macro|rehashx)\b|register_\w*magic"
    r"|%store\s+-r"
)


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


def may_be_magic(program: Program, module: Module, name: str, line: int) -> bool:
    """Whether IPython may run a name that is a whole statement, as it does `pwd`."""
    notebook = module.facts.notebook
    if notebook is None:
        return False
    cells = [notebook.cell_of(statement.line) for statement in module.scope.body.statements]
    if cells.count(notebook.cell_of(line)) > 1:
        return False
    if name in program.knowledge.load(HostsTable).magics:
        return True
    text = (program.project.read(module.path) or b"").decode()
    return bool(_NEW_MAGICS.search(text) or _SERVICES.intersection(notebook.metadata))


def is_in_failing_cell(module: Module, line: int) -> bool:
    """Whether a tag says that a cell raises an exception, or is not run."""
    notebook = module.facts.notebook
    return notebook is not None and notebook.cell_of(line) in notebook.failing
