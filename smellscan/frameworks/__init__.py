"""What frameworks do that their source does not show."""

from smellscan.program.framework import Framework

FRAMEWORKS: tuple[Framework, ...] = ()
