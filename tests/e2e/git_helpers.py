"""What the tests of git share.

The tests of reftable need git 2.45: on the PATH, or in the folder that $AGENTSENTRY_TEST_NEW_GIT names.
"""

import json
import os

import pytest

FORMATS = {"files": "", "sha256": "--object-format=sha256", "reftable": "--ref-format=reftable",
           "reftable-sha256": "--ref-format=reftable --object-format=sha256"}
in_every_format = pytest.mark.parametrize("repo", FORMATS, indirect=True)
in_both_stores = pytest.mark.parametrize("repo", ["files", "reftable"], indirect=True)

# All that a user can tell of a repository, but for its reflogs.
STATE = """git for-each-ref; git symbolic-ref -q HEAD || true; git rev-parse HEAD; git stash list --format='%H %gs'
    git ls-files -sv; git status --porcelain"""


def host(box, script, **options):
    done = box.host("bash", "-euo", "pipefail", "-c", script, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def apply(box, *arguments, status=0, **options):
    done = box.cli("apply", *arguments, **options)
    assert done.returncode == status, done.stderr
    return done.stderr


def listing(box, **options):
    return json.loads(box.cli("diff", "--json", **options).stdout)


def held(box, **options):
    return {change["path"]: change for change in listing(box, **options)["changes"]}


def subjects(box, revision="HEAD", **options):
    return host(box, f"git log --format=%s {revision}", **options).splitlines()


def assert_sound(box, **options):
    done = box.host("git", "fsck", "--strict", "--no-dangling", **options)
    assert done.returncode == 0 and "error" not in done.stderr, done.stdout + done.stderr


@pytest.fixture
def repo(box, request):
    """Two commits on main, of the files a, b and src/c."""
    box.init = "git init -q -b main " + FORMATS[getattr(request, "param", "files")]
    if "reftable" in box.init and "AGENTSENTRY_TEST_NEW_GIT" in os.environ:
        box.env["PATH"] = os.environ["AGENTSENTRY_TEST_NEW_GIT"] + ":" + box.env["PATH"]
    if box.host("sh", "-c", box.init).returncode:
        pytest.skip("needs git 2.45")
    host(box, """git config --global user.name Test; git config --global user.email test@example.com
        seq 20 >a; git add .; git commit -qm first; mkdir src; echo b >b; echo c >src/c; git add .
        git commit -qm second""")
    return box
