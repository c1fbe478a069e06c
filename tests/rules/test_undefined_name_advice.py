"""The help of `undefined-name` offers only what would be right to do."""

from support import scan_project, write_project


def helps(folder, files):
    findings = scan_project(write_project(folder, files), ["undefined-name"]).findings
    return {(finding.location.path, finding.location.line): finding.help for finding in findings}


def test_only_tests_are_told_to_import_from_tests(tmp_path):
    files = {
        "shop.py": "print(local_node)\nprint(total)\n",
        "prices.py": "def total(): ...\n",
        "tests/test_nodes.py": "def local_node(): ...\n",
        "tests/test_shop.py": "print(local_node)\n",
    }
    assert helps(tmp_path, files) == {
        ("shop.py", 1): "define it, import it or pass it in",
        ("shop.py", 2): "import it from `prices`",
        ("tests/test_shop.py", 1): "import it from `tests.test_nodes`",
    }


def test_global_is_not_offered_for_an_import(tmp_path):
    source = """
        from fastapi import status
        count = 0
        def toggle():
            print(status.HTTP_200_OK)
            status = "off"
        def bump():
            count += 1
    """
    assert helps(tmp_path, {"shop.py": source}) == {
        ("shop.py", 4): "rename the local, which hides the import",
        ("shop.py", 7): "rename the local, or declare `global count`",
    }


def test_a_function_is_not_offered_for_an_object(tmp_path):
    files = {
        "views.py": "print(invoice.total)\nrefund.delay(1)\n",
        "commands.py": "from jobs import task\n@task\ndef invoice(): ...\n@task\ndef refund(): ...",
    }
    assert helps(tmp_path, files) == {
        ("views.py", 1): "define it, import it or pass it in",
        ("views.py", 2): "import it from `commands`",
    }
