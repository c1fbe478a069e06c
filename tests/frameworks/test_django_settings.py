"""Reading a Django project's settings and installed applications."""

from support import build_program

from smellscan.dataflow.evaluate import WILDCARD
from smellscan.dataflow.writes.parts import ITERATED
from smellscan.frameworks.django.apps import app_of, installed_apps
from smellscan.frameworks.django.settings import setting_texts

BASE = """
    ROOT_URLCONF = "site_urls.urls"
    INSTALLED_APPS = ["django.contrib.auth", "shop.apps.ShopConfig"]
"""
SHOP = {
    "config/__init__.py": "",
    "config/base.py": BASE,
    "shop/__init__.py": "",
    "shop/models.py": "",
    "shop/apps.py": """
        from django.apps import AppConfig

        class ShopConfig(AppConfig):
            name = "shop"
            label = "store"
    """,
}


def test_modules_that_import_the_settings_add_to_them(tmp_path):
    local = "from .base import *\nINSTALLED_APPS.append('a')\nINSTALLED_APPS += ['b']\n"
    program = build_program(tmp_path, SHOP | {"config/local.py": local})
    names = setting_texts(program, "INSTALLED_APPS", (ITERATED,))
    assert names == {"django.contrib.auth", "shop.apps.ShopConfig", "a", "b"}
    assert installed_apps(program).is_open


def test_applications_have_their_labels(tmp_path):
    program = build_program(tmp_path, SHOP)
    apps = installed_apps(program)
    assert ({app.label for app in apps.known}, apps.is_open) == ({"auth", "store"}, False)
    assert app_of(program, program.project.module("shop/models.py")).label == "store"


def test_an_override_that_cannot_be_read_leaves_the_setting_closed(tmp_path):
    test = """
        from django.test import override_settings

        @override_settings(ROOT_URLCONF=__name__)
        def test_own(): ...

        @override_settings(ROOT_URLCONF="other.urls")
        def test_other(): ...
    """
    program = build_program(tmp_path, SHOP | {"tests/test_urls.py": test})
    assert setting_texts(program, "ROOT_URLCONF") == {"site_urls.urls", "other.urls"}


def test_configure_stands_for_a_module_of_settings(tmp_path):
    script = """
        from django.conf import settings
        settings.configure(INSTALLED_APPS=["django.contrib.auth"])
    """
    apps = installed_apps(build_program(tmp_path, {"run.py": script}))
    assert ([app.label for app in apps.known], apps.is_open) == (["auth"], False)


def test_without_settings_everything_is_open(tmp_path):
    program = build_program(tmp_path, {"views.py": "import django\n"})
    assert setting_texts(program, "ROOT_URLCONF") == {WILDCARD}
