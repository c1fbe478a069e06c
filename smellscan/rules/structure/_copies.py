"""The options of the three rules for copied code, each of which must know the others' reach.

A place goes to diverged-copies first, then to reinvented-helper, then to duplicate-logic. A rule
that is not selected takes none, nor does a preview finding of diverged-copies.
"""

from typing import Annotated

from msgspec import Meta

from smellscan.facts.shapes import CLONE_WINDOW, HELPER_WINDOW, LEAST_RENAMED_STEPS
from smellscan.rules.base import Rule, RuleOptions
from smellscan.rules.structure._clones.drift import DriftLimits
from smellscan.rules.structure._clones.inlined import InlineLimits

Share = Annotated[float, Meta(ge=0.5, le=1)]
SHOWN_COPIES = 20


class DuplicateOptions(RuleOptions, frozen=True):
    """The options of duplicate-logic."""

    min_statements: Annotated[int, Meta(ge=CLONE_WINDOW)] = 6
    warning_statements: Annotated[int, Meta(ge=1)] = 8
    min_similarity: Share = 0.8


class ReinventedOptions(RuleOptions, frozen=True):
    """The options of reinvented-helper."""

    min_statements: Annotated[int, Meta(ge=HELPER_WINDOW)] = 4


class DivergedOptions(RuleOptions, frozen=True):
    """The options of diverged-copies."""

    min_statements: Annotated[int, Meta(ge=LEAST_RENAMED_STEPS)] = 5
    min_similarity: Share = 0.85
    min_same_name_similarity: Share = 0.7


def drift_limits(rule: Rule, options: DivergedOptions) -> DriftLimits:
    """What diverged-copies takes."""
    duplicates = rule.selected.get("duplicate-logic") or DuplicateOptions()
    return DriftLimits(
        options.min_statements,
        options.min_similarity,
        options.min_same_name_similarity,
        duplicates.warning_statements,
    )


def selected_drift(rule: Rule) -> DriftLimits | None:
    """`drift_limits`, if that rule runs."""
    options = rule.selected.get("diverged-copies")
    return drift_limits(rule, options) if options else None


def inline_limits(rule: Rule, options: ReinventedOptions) -> InlineLimits:
    """What reinvented-helper takes."""
    duplicates = rule.selected.get("duplicate-logic")
    least_duplicate = duplicates.min_statements if duplicates else None
    return InlineLimits(options.min_statements, selected_drift(rule), least_duplicate)
