"""What frameworks do that their source does not show."""

from smellscan.frameworks.members import django, pydantic, sqlalchemy
from smellscan.program.framework import Framework

FRAMEWORKS: tuple[Framework, ...] = (django.MODEL, pydantic.MODEL, sqlalchemy.MODEL)
