"""A guest that is root (`-u 0`), for a caller who is not: it owns the sandbox, and nothing of the host."""

import shutil
from pathlib import Path

import pytest

from conftest import built_test

ROOT = ["--rm", "-u", "0", "-e", "PATH=/usr/sbin:/usr/bin:/sbin:/bin"]
ADMIN = [*ROOT, "--cap-add", "SYS_ADMIN"]
needs_dpkg = pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="needs a Debian or Ubuntu host")


def build_package(box, name, depends=None):
    """Builds NAME.deb in the workspace. It holds one program, and its postinst makes a user."""
    tree = box.top / name
    files = {
        "DEBIAN/control": f"Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: a test\n"
                          + (f"Depends: {depends}\n" if depends else ""),
        "DEBIAN/postinst": f"#!/bin/sh -e\nuseradd --system {name}\ninstall -d -o {name} /var/lib/{name}\n",
        f"usr/bin/{name}": f"#!/bin/sh\necho {name} runs\n",
    }
    for path, text in files.items():
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        (tree / path).write_text(text)
        (tree / path).chmod(0o755)
    built = box.host("dpkg-deb", "--root-owner-group", "--build", tree, f"{name}.deb")
    assert built.returncode == 0, built.stderr


@needs_dpkg
def test_dpkg_installs_into_the_layer_that_vanishes(box):
    build_package(box, "sample-tool")
    output = box.sh("dpkg -i sample-tool.deb >&2; sample-tool; stat -c %U /var/lib/sample-tool", flags=ROOT)
    assert output == "sample-tool runs\nsample-tool\n"
    assert not Path("/usr/bin/sample-tool").exists()
    assert box.run("sample-tool", flags=ROOT).returncode == 127


@needs_dpkg
def test_apt_installs_a_package_and_what_it_depends_on(box):
    build_package(box, "sample-base")
    build_package(box, "sample-tool", depends="sample-base")
    script = """
        mkdir /srv-packages; cp *.deb /srv-packages; cd /srv-packages
        for deb in *.deb; do
            dpkg-deb --field $deb
            printf 'Filename: ./%s\\nSize: %s\\nSHA256: %.64s\\n\\n' $deb $(stat -c %s $deb) "$(sha256sum $deb)"
        done >Packages
        rm -rf /etc/apt/sources.list.d/*
        echo 'deb [trusted=yes] copy:/srv-packages ./' >/etc/apt/sources.list
        { apt-get update; apt-get install -y sample-tool; } >&2
        sample-base; sample-tool
    """
    assert box.sh(script, flags=ROOT) == "sample-base runs\nsample-tool runs\n"


def test_a_set_user_id_program_changes_user_unless_privileges_are_frozen(box):
    script = "install -o 123 -m 4755 /usr/bin/id /usr/bin/id-of-123; setpriv --reuid 456 id-of-123 -u"
    assert box.sh(script, flags=ROOT) == "123\n"
    assert box.sh(script, flags=[*ROOT, "--security-opt", "no-new-privileges"]) == "456\n"


def test_su_and_sudo_work_without_the_hosts_secrets(box):
    script = """
        su -s /bin/sh daemon -c 'id -un'
        sudo -u daemon id -un
        cut -d: -f2 /etc/shadow | sort -u
        useradd guest; echo 'guest ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/guest
        su guest -c 'sudo id -un'
    """
    assert box.sh(script, flags=ROOT).split() == ["daemon", "daemon", "*", "root"]
    assert box.run("sudo", "-n", "true").returncode == 1


def test_root_cannot_loosen_or_remove_a_mount_of_the_policy(box):
    data = box.top / "data"
    data.mkdir()
    script = """
        mkdir /tmp/view
        mount --bind /data /tmp/view
        for attempt in 'mount -o remount,rw /data' 'mount -o remount,bind,rw /tmp/view' 'umount /data' \\
                       'umount -l /data' 'touch /data/file' 'touch /tmp/view/file'; do
            if $attempt 2>/dev/null; then echo "$attempt"; fi
        done
        umount /tmp/view
    """
    assert box.sh(script, flags=[*ADMIN, "-v", f"{data}:/data:ro"]) == ""
    assert not list(data.iterdir())


def test_a_device_node_reaches_no_host_device(box):
    script = "mknod /dev/disk b 8 0; mknod /dev/zeros c 1 5; head -c 3 /dev/zeros | wc -c; cat /dev/disk 2>&1 || true"
    assert box.sh(script, flags=ROOT) == "3\ncat: /dev/disk: No such device or address\n"


@pytest.mark.parametrize("name", ["credentials", "file_permissions", "file_mounts"])
def test_the_syscall_tests_that_need_root_pass(box, name):
    assert "SKIPPED" not in box.sh(f"{built_test(box, name)} 2>&1", flags=[*ADMIN, "-e", "TEST_IN_SANDBOX=1"])
