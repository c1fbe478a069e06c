"""Managers that a package other than Django derives with `from_queryset`."""

from support import LIBRARIES, make_environment, scan_project, site_packages, write_project

AUDIT = """from django.db import models

class AuditedQuerySet(models.QuerySet): ...

AuditedManager = models.Manager.from_queryset(AuditedQuerySet)
"""
MODELS = """from audit import AuditedManager
from django.db import models

class OrderManager(AuditedManager): ...

class Order(models.Model):
    total = models.IntegerField()
    objects = OrderManager()

print(Order.objects.get(pk=1).total)
print(Order.objects.get(pk=1).totals)
"""


def test_the_rows_of_a_manager_on_such_a_base_are_checked(tmp_path):
    packages = {"audit/__init__.py": AUDIT, "django.pth": f"{site_packages(LIBRARIES)}\n"}
    environment = make_environment(tmp_path / "env", packages)
    project = write_project(
        tmp_path / "project", {"shop/__init__.py": "", "shop/models.py": MODELS}
    )
    result = scan_project(project, ["unknown-member"], python=environment)
    assert [finding.location.line for finding in result.findings] == [11]
