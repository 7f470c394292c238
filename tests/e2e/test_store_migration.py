"""Stores that earlier releases wrote open whole. fixtures/make_stores.py made them.

A fixture's bases name inodes that no longer exist, and format 1 has no hash of them, so it lands by --force.
"""

import json
import shutil
import tarfile

import pytest
from stores import FIXTURES, GUEST, SCENES, clear, describe, on_host, sandboxes, succeed
from test_store_kills import each_fault, every_fault


def unpack(box, name):
    """Gives the names of the sandboxes, the latest last."""
    scene = SCENES[name]
    clear(box.work, box.state)
    scene.prepare(box)
    stem = scene.name or succeed(box, "run", "-d", "--", "true").strip()
    if not scene.name:
        succeed(box, "wait", stem)
        clear(box.state)
    with tarfile.open(FIXTURES / f"store-{scene.format}-{name}.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "fully_trusted_filter", None)
        archive.extractall(box.state / "stored")
    names = []
    for folder in sorted((box.state / "stored").iterdir()):
        names.append(f"{stem}-{len(names) + 1}" if names else stem)
        fields = ["agentsentry sandbox", "1", "named" if scene.name else "", box.work,
                  box.top / "main/.git" if scene.linked else "", box.work if scene.linked else ""]
        (folder / "record").write_text("".join(f"{field}\0" for field in fields))
        sandboxes(box).mkdir(parents=True, exist_ok=True)
        folder.rename(sandboxes(box) / names[-1])
    return names


def paths(box, *name):
    return {change["path"] for change in json.loads(succeed(box, "diff", "--json", *name))["changes"]}


def made_natively(box, script):
    """The workspace as the script would leave it."""
    on_host(box, f"cp -a . ../native; cd ../native; {script}")
    return describe(box.top / "native")


def test_every_kind_of_change_is_seen_and_lands(box):
    unpack(box, "unnamed")
    before, after = describe(box.work), made_natively(box, GUEST)
    listing = "find . -mindepth 1 -printf '%p %M %l\n' | sort; cat edited left right new/deep/moved twin"
    assert box.sh(listing, flags=["--on-conflict=held"]) == on_host(box, listing, cwd=box.top / "native")
    assert len(json.loads(succeed(box, "log", "--json"))["steps"]) == 1
    succeed(box, "apply", "--force")
    assert describe(box.work) == after
    succeed(box, "apply", "--undo")
    assert describe(box.work) == before


def test_named_sandbox_keeps_its_home(box):
    unpack(box, "named")
    assert paths(box, "job") == {"added"}
    succeed(box, "apply", "job")
    assert box.sh("cat added ~/.cache/file", flags=["--name=job"]) == "new\nmine\n"


def test_commit_in_a_linked_worktree_lands(box):
    unpack(box, "linked")
    assert box.sh("git log --format=%s; git status -s", flags=["--on-conflict=held"]) == "second\nfirst\n"
    succeed(box, "apply", "--force")
    assert on_host(box, "git fsck; git log --format=%s; git status -s; cat file") == "second\nfirst\nold\nnew\n"


def test_file_that_a_killed_run_was_writing_is_whole(box):
    unpack(box, "killed")
    succeed(box, "apply", "--force")
    assert on_host(box, "cat closed log") == "new\nold\nnew\n"


def test_two_sandboxes_of_one_workspace_both_land(box):
    first, second = unpack(box, "two")
    assert (paths(box, first), paths(box, second)) == ({"first"}, {"second"})
    assert box.sh("ls") == "second\n"
    succeed(box, "apply", first)
    succeed(box, "apply", second)
    assert on_host(box, "cat first second") == "first\nsecond\n"


def test_paths_that_made_that_release_refuse_its_store_cost_only_themselves(box):
    unpack(box, "deep")
    assert "too deep" in box.cli("diff", "--stat").stderr
    succeed(box, "apply")
    assert on_host(box, "cat shallow; find . -name file | wc -l") == "new\n81\n"


def test_store_of_format_2_keeps_its_history(box):
    unpack(box, "history")
    before = describe(box.work)
    after = made_natively(box, GUEST + "; echo again >>edited; echo undone >undone")
    (box.work / "gone").unlink()
    assert box.sh("cat ~/file edited", flags=["--name=job"]) == "mine\nold edited\nnew\nagain\n"
    succeed(box, "apply", "--undo", "job")
    assert describe(box.work) == before
    succeed(box, "discard", "--undo", "job")
    succeed(box, "undo", "--undo", "job")
    succeed(box, "apply", "job")
    assert describe(box.work) == after


def test_record_of_format_2_is_read(box):
    (sandboxes(box) / "job").mkdir(parents=True)
    shutil.copy(FIXTURES / "record-2", sandboxes(box) / "job/record")
    assert [(item["name"], item["workspace"]) for item in json.loads(succeed(box, "ls", "--json"))] == [("job", "/srv")]


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
@every_fault
def test_migration_goes_on_after_a_fault(box, fault, samples):
    for _ in each_fault(box, fault, samples, lambda: unpack(box, "named"), "log", "job"):
        assert paths(box, "job") == {"added"}
        assert box.sh("cat added ~/.cache/file", flags=["--name=job"]) == "new\nmine\n"
        assert not {"workspace", "home", "home-base"} & {path.name for path in (sandboxes(box) / "job").iterdir()}
