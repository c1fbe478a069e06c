"""Blocks that do what an existing function does."""

from collections.abc import Iterator

from smellscan.conventions.lexicon import Lexicon
from smellscan.core.exemption import Exemption
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.repair import Repair, Replace
from smellscan.facts import values as v
from smellscan.program.program import Program
from smellscan.program.store.module import Module
from smellscan.program.store.roles import Role
from smellscan.program.store.scope import Scope
from smellscan.rules.base import ProgramRule
from smellscan.rules.structure._clones.homes import known_name
from smellscan.rules.structure._clones.index import Place, is_compared, scope_at, shapes_in
from smellscan.rules.structure._clones.inlined import SHORT_STEPS, Inlined, inlined_at
from smellscan.rules.structure._clones.steps import steps_at
from smellscan.rules.structure._copies import ReinventedOptions, inline_limits
from smellscan.rules.wording import named


class ReinventedHelper(ProgramRule):
    """Names the call to write instead."""

    name = "reinvented-helper"
    family = "structure"
    level = Level.WARNING
    tables = (Lexicon,)
    options_type = ReinventedOptions
    options: ReinventedOptions

    def check(self, module: Module, program: Program) -> Iterator[Finding | Exemption]:
        """Report each block of a module that a call could replace."""
        if not is_compared(program, module):
            return
        limits = inline_limits(self, self.options)
        for number in shapes_in(program, module.path).by_scope:
            for inlined in inlined_at(program, Place(module.path, number), limits):
                finding, reason = self._finding(program, inlined), inlined.spared
                yield self.exempt(reason, finding.location) if reason else finding

    def _finding(self, program: Program, inlined: Inlined) -> Finding:
        place, start, stop = inlined.block
        site, helper = scope_at(program, place), scope_at(program, inlined.helper)
        first = site.body.statements[steps_at(program, place)[start].statement]
        call = inlined.callee.text
        if inlined.callee.needs:  # the module's name tells the reader where to look
            qualified = f"{helper.module.name.rpartition('.')[2]}.{helper.qualname}"
            call = call.replace(helper.qualname, qualified, 1)
        if inlined.is_whole_function:
            message = f"{named(site)} does what `{call}` already does"
        else:
            message = f"These {stop - start} statements do what `{call}` already does"
        return self.finding(
            message,
            site.head(first),
            level=Level.WARNING if _is_plain(program, inlined, site, helper) else Level.NOTE,
            evidence=[
                Evidence(f"{named(helper)} is defined here", helper.name_location, helper.extent)
            ],
            help=_help(program, inlined, site, helper),
            repair=_repair(inlined, helper),
            extent=inlined.substitution.replaced,
            subject=helper.full_name,
        )


def _is_plain(program: Program, inlined: Inlined, site: Scope, helper: Scope) -> bool:
    """Whether the call saves something, changes no message, and needs nothing moved first."""
    is_short = inlined.block.stop - inlined.block.start <= SHORT_STEPS
    if inlined.is_reworded or is_short or site.module.role is not Role.SHIPPED:
        return False
    if not inlined.callee.needs:
        return True
    # Of two equal functions, neither is the one to keep unless other modules call on it already.
    is_home = not inlined.is_whole_function or program.project.paths_with("import:" + helper.name)
    return bool(is_home) and not _is_misplaced(helper)


def _is_misplaced(helper: Scope) -> bool:
    """Whether another module could reach a function only through a class, a `_` or a script."""
    is_script = "text:__main__" in helper.module.facts.index
    return is_script or helper.owner is not None or helper.name.startswith("_")


def _help(program: Program, inlined: Inlined, site: Scope, helper: Scope) -> str:
    needs = inlined.callee.needs
    if needs and _is_misplaced(helper):
        return f"make {named(helper)} a public function of a shared module, and call it from both"
    given = [site.origin(one) for one in inlined.substitution.arguments.values()]
    if inlined.is_whole_function and all(site.get(one, v.Param) for one in given):
        return f"remove {named(site)} and use `{known_name(program, helper)}`"
    lead = " ".join(inlined.substitution.lead.split())
    shown = f"{lead} " if lead.endswith(("=", "return")) else ""
    advice = f"write `{shown}{inlined.callee.text}`"
    return f"{advice}, with `from {needs.module} import {needs.name}`" if needs else advice


def _repair(inlined: Inlined, helper: Scope) -> Repair | None:
    callee, substitution = inlined.callee, inlined.substitution
    if callee.is_shadowed:
        return None
    replace = Replace(substitution.replaced, substitution.lead + callee.text)
    edits = (replace, callee.needs) if callee.needs else (replace,)
    return Repair(f"Call {helper.qualname}", edits)
