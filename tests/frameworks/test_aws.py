"""The model of boto3 against boto3 itself."""

import json
import subprocess

import pytest
from support import LIBRARIES, build_program, make_environment, scan_project, write_project

from smellscan.frameworks.boto3.calls import pagination_of
from smellscan.frameworks.boto3.clients import Client, Exceptions, Lookup
from smellscan.frameworks.boto3.resources import Resource

# Clients are only made and looked at; no request is sent.
REAL_NAMES = """
import json, os
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
import boto3
session = boto3.Session("testing", "testing", region_name="us-east-1")
public = lambda one: [name for name in dir(one) if name[0] != "_"]
found = {"clients": {}, "resources": {}}
for service in ("s3", "rds", "wafv2", "mturk", "socialmessaging", "cloudwatch", "dsql", "sso-oidc"):
    client = session.client(service)
    methods = client.meta.method_to_api_mapping
    found["clients"][service] = {
        "members": public(client),
        "exceptions": public(client.exceptions),
        "paginator": [name for name in methods if client.can_paginate(name)],
        "waiter": client.waiter_names,
    }
for service in session.get_available_resources():
    top = session.resource(service)
    found["resources"][service + "."] = public(top)
    for name in top.get_available_subresources():
        for count in range(5):
            try:
                made = getattr(top, name)(*"x" * count)
            except (ValueError, IndexError):
                continue
            found["resources"][type(made).__name__] = public(made)
            break
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def real():
    interpreter = next(LIBRARIES.glob("*/python"), None) or next(LIBRARIES.glob("*/python.exe"))
    command = [interpreter, "-B", "-c", REAL_NAMES]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def absent(program, atom, names):
    return [name for name in (*names, "frobnicate") if atom.member(program, name) is None]


def test_clients_have_their_real_members_and_no_other(tmp_path, real):
    program = build_program(tmp_path, {"a.py": ""})
    for service, names in real["clients"].items():
        assert absent(program, Client(service), names["members"]) == ["frobnicate"], service
        assert absent(program, Exceptions(service), names["exceptions"]) == ["frobnicate"], service
        for kind in ("paginator", "waiter"):
            choices = Lookup(service, kind, True).choices(program)
            assert sorted(choices) == sorted(names[kind]), (service, kind)


def test_resources_have_their_real_members_and_no_other(tmp_path, real):
    program = build_program(tmp_path, {"a.py": ""})
    assert len(real["resources"]) > 70
    for path, names in real["resources"].items():
        assert absent(program, Resource(*path.split(".")), names) == ["frobnicate"], path


def test_pagination_is_known_for_a_single_page_only(tmp_path):
    source = (
        "import boto3\ns3 = boto3.client('s3')\ns3.list_objects_v2()\ns3.get_object()\n"
        "s3.get_paginator('list_objects_v2').paginate()\n"
    )
    program = build_program(tmp_path, {"a.py": source})
    scope = program.project.module("a.py").scope
    (paging,) = filter(None, (pagination_of(program, scope, call) for _, call in scope.calls()))
    assert (paging.input_tokens, paging.limit_key) == (("ContinuationToken",), "MaxKeys")


def test_a_damaged_model_is_an_unknown_client(tmp_path):
    packages = {
        "boto3/__init__.py": "def client(*args, **kwargs): ...\n",
        "botocore/__init__.py": "",
        "botocore/data/s3/2006-03-01/service-2.json.gz": "not gzip",
    }
    environment = make_environment(tmp_path / "env", packages)
    source = "import boto3\nboto3.client('s3').anything(1)\nboto3.client('s4')\n"
    project = write_project(tmp_path / "project", {"a.py": source})
    result = scan_project(project, ["api"], python=environment)
    assert [(one.rule, one.location.line) for one in result.findings] == [("invalid-option", 3)]
