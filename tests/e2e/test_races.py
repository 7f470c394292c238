"""A guest's threads race its own arguments, and renames and links race look-ups. Nothing leaves the grant."""

import os
import select

import pytest
from net_mocks import port_of, serve
from test_confinement import build

pytest_plugins = ["net_mocks"]

MODES = ["hold", "write"]


def plant(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def assert_race_is_lost(box, kind, allowed, forbidden, *flags):
    """The guest ends only once the outcome has flipped many times, so the race was really run."""
    done = box.run(build(box, "race"), kind, allowed, forbidden, flags=["--quiet", *flags])
    assert (done.returncode, done.stdout) == (0, "held\n"), done.stderr


def test_without_a_sandbox_the_race_is_won(box):
    plant(box.work / "open", "allowed")
    plant(box.work / "shut", "secret")
    assert box.host(build(box, "race"), "read", "open", "shut").stdout == "leaked\n"


@pytest.mark.parametrize("forbidden", ["hidden", "../outside"])
def test_changing_a_path_during_open_reads_nothing_forbidden(box, platform, forbidden):
    plant(box.work / "allowed", "allowed")
    plant(box.work / forbidden, "secret")
    assert_race_is_lost(box, "read", "allowed", forbidden, "--hide", "hidden", "--platform", platform)


@pytest.mark.parametrize("kind", ["write", "map"])
def test_changing_a_path_or_a_descriptor_writes_no_read_only_file(box, platform, kind):
    granted, read_only = plant(box.top / "a/file", "allowed"), plant(box.top / "b/file", "read-only")
    assert_race_is_lost(box, kind, "/a/file", "/b/file", "-v", f"{granted.parent}:/a",
                        "-v", f"{read_only.parent}:/b:ro", "--platform", platform)
    assert (granted.read_text()[0], read_only.read_text()) == ("w", "read-only")


def test_changing_an_address_during_connect_reaches_no_other_port(box, loopback, platform):
    granted, forbidden = loopback.bind(), loopback.bind()
    serve(granted, lambda connection: None)
    forbidden.listen()
    assert_race_is_lost(box, "connect", port_of(granted), port_of(forbidden),
                        "--allow-net", f"localhost:{port_of(granted)}", "--platform", platform)
    assert select.select([forbidden], [], [], 0)[0] == []


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("kind, forbidden", [("link", "../outside"), ("link", "shut"), ("folder", "shut"),
                                             ("hard-link", "shut")])
def test_renames_and_links_lead_no_look_up_to_a_forbidden_file(box, mode, kind, forbidden):
    plant(box.work / "open/file", "allowed")
    secret = plant(box.work / forbidden / "file", "secret")
    if kind == "hard-link":
        (box.work / "name").mkdir()
    with open(secret) as kept:
        assert_race_is_lost(box, kind, "open", forbidden, "--workspace-mode", mode, "--hide", "shut/file")
        assert (kept.read(), os.fstat(kept.fileno()).st_nlink) == ("secret", 1)
