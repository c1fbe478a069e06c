"""An import-linter contract. The built-in ones cannot tell a rule from a family's `_helper`."""

from importlinter import Contract, ContractCheck, output


class IndependentRules(Contract):
    """Nothing imports a rule, and only its own family imports a family's `_helper`."""

    def check(self, graph, verbose):
        broken = [
            f"{importer} -> {module}"
            for module in sorted(graph.find_descendants("smellscan.rules"))
            for importer in sorted(graph.find_modules_that_directly_import(module))
            if not _may_import(importer.split("."), module.split("."))
        ]
        return ContractCheck(kept=not broken, metadata={"broken": broken})

    def render_broken_contract(self, check):
        for line in check.metadata["broken"]:
            output.print_error(line)


def _may_import(importer, module):
    is_in_a_family = len(module) > 3
    return not is_in_a_family or (module[3].startswith("_") and importer[:3] == module[:3])
