"""What frameworks do that their source does not show. See `program.framework`."""

from smellscan.program.framework import Framework

FRAMEWORKS = (
    Framework("smellscan.frameworks.alembic", ("alembic", "flask_migrate")),
    Framework("smellscan.frameworks.boto3.model", ("boto3", "botocore", "aioboto3")),
    Framework("smellscan.frameworks.django.migrations", ("django",)),
    Framework("smellscan.frameworks.django.blanks", ("django",)),
    Framework("smellscan.frameworks.django.orm", ("django", "rest_framework"), 1),
    Framework("smellscan.frameworks.django.urls", ("django", "rest_framework")),
    Framework("smellscan.frameworks.pandas", ("pandas",)),
    Framework("smellscan.frameworks.pydantic.model", ("pydantic", "pydantic_settings")),
    Framework("smellscan.frameworks.pydantic.replies", ("openai", "anthropic")),
    Framework("smellscan.frameworks.fastapi.model", ("fastapi", "starlette")),
    Framework("smellscan.frameworks.flask.model", ("flask", "quart")),
    Framework("smellscan.frameworks.flask.proxies", ("flask", "flask_login")),
    Framework(
        "smellscan.frameworks.sqlalchemy.model", ("sqlalchemy", "sqlmodel", "flask_sqlalchemy")
    ),
    Framework(
        "smellscan.frameworks.pytest.model", ("pytest", "pytest_asyncio", "unittest", "test")
    ),
    # These stand in for the libraries that have no model, or that a value cannot be traced to.
    Framework("smellscan.frameworks.listed"),
    Framework("smellscan.conventions.receivers"),
)
