"""Projects that are large in one way each, as functions from a size to `{path: text}`."""


def each(size, text):
    """A text once for each number, which stands for `#`. `@@` is the one before."""
    return "".join(
        text.replace("#", str(number)).replace("@@", str(number - 1))
        for number in range(1, size + 1)
    )


def files(size, path, text):
    return {
        path.replace("#", str(number)): text.replace("#", str(number)).replace(
            "@@", str(number - 1)
        )
        for number in range(1, size + 1)
    }


def star_imports(size):
    return {
        "app/__init__.py": each(size, "from app.m# import *\n"),
        "app/base.py": "LIMIT = 1\n",
        **files(size, "app/m#.py", "from app.base import *\ndef f#(a):\n    return a + LIMIT\n"),
        **files(size, "use/u#.py", "from app import f#\nprint(f#(1))\n"),
    }


def missing_members(size):
    return {
        "m.py": each(size, "def f#(a):\n    return a\n"),
        "u.py": "import m\n" + each(size, "def g#():\n    return m.fx#(1)\n"),
    }


def missing_methods(size):
    return {
        "m.py": "class Big:\n" + each(size, "    def get_#(self):\n        self.v# = 1\n"),
        "u.py": "from m import Big\n" + each(size, "def g#():\n    return Big().fetch_#()\n"),
    }


def one_missing_member(size):
    return {
        "m.py": "def fetch(a):\n    return a\n",
        **files(size, "u#.py", "import m\ndef g#():\n    return m.fecth(1)\n"),
    }


def undefined_names(size):
    return {"m.py": each(size, "def f#(a):\n    return fx#(a)\n")}


def methods(size):
    method = (
        "    def m#(self, a):\n        self.v# = self.total = a\n"
        "        return self.m@@(self.total)\n"
    )
    return {"m.py": "class Big:\n    def m0(self, a):\n        return a\n" + each(size, method)}


def subclasses(size):
    base = "class Base:\n    def run(self, a):\n        return self.step(a) + self.size\n"
    child = (
        "from base import Base\nclass C#(Base):\n    def __init__(self):\n        self.size = #\n"
        "    def step(self, a):\n        return a + self.size\n"
        "def use#(item: Base):\n    return item.run(1) + item.step(2) + C#().run(3)\n"
    )
    return {"base.py": base, **files(size, "c#.py", child)}


def callers(size):
    shared = (
        "def find(key, options=None):\n    if key:\n        return {'id': key, 'more': options}\n"
    )
    caller = (
        "from shared import find\ndef use#(key):\n    row = find(key, {'n': #})\n"
        "    return row['id'] if row else find('#')\n"
    )
    return {"shared.py": shared, **files(size, "u#.py", caller)}


def namesakes(size):
    cls = (
        "class C#:\n    def __init__(self, name):\n        self.name = name\n"
        "        self.items = []\n"
        "    def run(self, job, rows):\n        self.items.append(job.name)\n"
        "        job.name = self.name\n"
        "        for row in rows:\n            job.run(row, self.items)\n"
        "        return rows.get('k#')\n"
        "def use#(job):\n    return C#('a').run(job, {'k#': 1})\n"
    )
    return files(size, "c#.py", cls)


def long_module(size):
    step = (
        "V# = os.environ.get('V#', '')\nTABLE['k#'] = V#\ndef f#():\n    return TABLE['k#'], V#\n"
    )
    return {"m.py": "import os\nTABLE = {}\n" + each(size, step)}


def copies(size):
    body = each(12, "    a# = rows.pop(#) + len(rows)\n    print(a#, rows)\n")
    return files(size, "m#.py", "def work#(rows):\n" + body)


def flask_routes(size):
    view = (
        "@app.route('/p#/<int:key>')\ndef view#(key):\n    if request.args.get('a'):\n"
        "        return redirect(url_for('view#', key=key))\n"
        "    return render_template('t#.html', key=key)\n"
    )
    page = "{% extends 'base.html' %}{% block a %}{{ url_for('view#', key=key) }}{% endblock %}\n"
    start = "from flask import Flask, redirect, render_template, request, url_for\n"
    return {
        "app.py": start + "app = Flask(__name__)\n" + each(size, view),
        "templates/base.html": "{% block a %}{% endblock %}\n",
        **files(size, "templates/t#.html", page),
    }


def fastapi_routes(size):
    router = (
        "from fastapi import APIRouter, Depends\nfrom pydantic import BaseModel\n"
        "from deps import user\nrouter = APIRouter(prefix='/r#')\n"
        "class Item#(BaseModel):\n    name: str\n"
        "@router.post('/{key}')\nasync def put(key: int, item: Item#, who=Depends(user)):\n"
        "    return Item#(name=item.name)\n"
    )
    start = "from fastapi import FastAPI\napp = FastAPI()\n"
    return {
        "deps.py": "def user():\n    return 'a'\n",
        "main.py": start + each(size, "import r#\napp.include_router(r#.router)\n"),
        **files(size, "r#.py", router),
    }


def django_site(size):
    model = (
        "class M#(models.Model):\n    name = models.CharField(max_length=9)\n"
        "    owner = models.ForeignKey(Owner, models.CASCADE, related_name='m#s')\n"
    )
    view = (
        "def view#(request, key):\n    rows = models.M#.objects.filter(owner__id=key, name='a')\n"
        "    more = models.Owner.objects.get(id=key).m#s.all()\n"
        "    return render(request, 't#.html', {'rows': rows, 'more': more, "
        "'to': reverse('v#', args=[1])})\n"
    )
    start = "from django.db import migrations, models\nclass Migration(migrations.Migration):\n"
    migration = (
        "    dependencies = [('shop', 'm@@')]\n    operations = [migrations.CreateModel('M#', [\n"
        "        ('id', models.AutoField(primary_key=True)), ('name', "
        "models.CharField(max_length=9)),\n"
        "        ('owner', models.ForeignKey('shop.Owner', models.CASCADE, "
        "related_name='m#s'))])]\n"
    )
    first = (
        "    operations = [migrations.CreateModel('Owner', [('id', "
        "models.AutoField(primary_key=True))])]\n"
    )
    return {
        "manage.py": "import os\nos.environ.setdefault('DJANGO_SETTINGS_MODULE', 'settings')\n",
        "settings.py": "INSTALLED_APPS = ['shop']\nROOT_URLCONF = 'urls'\nTEMPLATES = [{'BACKEND':"
        " 'django.template.backends.django.DjangoTemplates', 'APP_DIRS': True}]\n",
        "urls.py": "from django.urls import path\nfrom shop import views\nurlpatterns = [\n"
        + each(size, "    path('p#/<int:key>', views.view#, name='v#'),\n")
        + "]\n",
        "shop/__init__.py": "",
        "shop/models.py": "from django.db import models\nclass Owner(models.Model):\n    pass\n"
        + each(size, model),
        "shop/views.py": "from django.shortcuts import render\nfrom django.urls import reverse\n"
        "from shop import models\n" + each(size, view),
        "shop/migrations/__init__.py": "",
        "shop/migrations/m0.py": start + first,
        **files(size, "shop/migrations/m#.py", start + migration),
        **files(size, "shop/templates/t#.html", "{% url 'v#' 1 %}{{ rows }}{{ more }}{{ to }}\n"),
    }


def sqlalchemy_tables(size):
    model = (
        "from sqlalchemy import Column, ForeignKey, Integer, select, text\n"
        "from sqlalchemy.orm import Session, relationship\nfrom db import Base\n"
        "class T#(Base):\n    __tablename__ = 't#'\n    id = Column(Integer, primary_key=True)\n"
        "    up_id = Column(ForeignKey('t1.id'))\n    up = relationship('T1')\n"
        "def read#(session: Session):\n    session.execute(text('select id from t#'))\n"
        "    return session.query(T#).filter_by(up_id=1).all(), T#(id=1)\n"
    )
    revision = (
        "from alembic import op\nimport sqlalchemy as sa\nrevision = 'r#'\ndown_revision = 'r@@'\n"
        "def upgrade():\n    op.create_table('t#', sa.Column('id', sa.Integer), "
        "sa.Column('up_id', sa.Integer))\n"
    )
    return {
        "db.py": "from sqlalchemy.orm import DeclarativeBase\nclass Base(DeclarativeBase):\n"
        "    pass\n",
        "alembic/env.py": "from alembic import context\nfrom db import Base\n"
        "context.configure(target_metadata=Base.metadata)\n",
        "alembic/versions/r0.py": "from alembic import op\nrevision = 'r0'\ndown_revision = None\n"
        "def upgrade():\n    pass\n",
        **files(size, "t#.py", model),
        **files(size, "alembic/versions/r#.py", revision),
    }


def fixtures(size):
    fixture = "@pytest.fixture\ndef box#(shared):\n    return app.Box(#)\n"
    test = (
        "from unittest.mock import patch\nimport app\n"
        "def test_#(box#, shared):\n    with patch('app.Box.read', return_value=1):\n"
        "        box#.size = 2\n        assert app.measure(box#) == shared\n"
    )
    return {
        "app.py": "class Box:\n    def __init__(self, size):\n        self.size = size\n"
        "    def read(self):\n        return self.size\ndef measure(box):\n    return box.read()\n",
        "tests/conftest.py": "import pytest\nimport app\n@pytest.fixture\ndef shared():\n"
        "    return 1\n" + each(size, fixture),
        **files(size, "tests/test_#.py", test),
    }


SHAPES = [
    *(star_imports, missing_members, missing_methods, one_missing_member, undefined_names),
    *(methods, subclasses, callers, namesakes, long_module),
    *(copies, flask_routes, fastapi_routes, django_site, sqlalchemy_tables, fixtures),
]
# Up to some number of callers, each is looked at.
LEAST_SIZES = {namesakes: 41}
