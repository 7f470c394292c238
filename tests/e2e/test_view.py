"""What a guest sees by default, and how flags change that."""

import shutil

import pytest


def put(path, text="", mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def program(path, body):
    return put(path, f"#!/bin/sh\n{body}\n", 0o755)


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def visible(box, *paths, **options):
    script = 'for path; do if [ -e "$path" ]; then echo "$path"; fi; done'
    done = box.run("sh", "-c", script, "sh", *paths, **options)
    assert done.returncode == 0, done.stderr
    return [path for path in paths if str(path) in done.stdout.splitlines()]


def with_path(box, *folders):
    return {"PATH": ":".join([*map(str, folders), box.env["PATH"]])}


def git(box, *arguments):
    done = box.host("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments)
    assert done.returncode == 0, done.stderr


def test_only_harmless_variables_pass(box):
    output = box.run("env", env={"API_TOKEN": "secret", "TERM": "vt100", "LC_TIME": "C", "LC_SECRET": "x"}).stdout
    assert {line.split("=")[0] for line in output.splitlines()} == {"PATH", "HOME", "USER", "LANG", "TERM", "LC_TIME"}


def test_variables_come_from_flags_over_files(box):
    (box.top / "vars").write_bytes(b'\xef\xbb\xbf# note\r\n\r\n  A="quoted" \r\nB=file\r\nC=x=y#z\r\nMINE\r\nUNSET')
    output = box.sh('echo "$A|$B|$C|$MINE|${UNSET-unset}|$YOURS"', env={"MINE": "1", "YOURS": "2"},
                    flags=["-e", "B=flag", "--env-file", box.top / "vars", "-e", "YOURS"])
    assert output == '"quoted" |flag|x=y#z|1|unset|2\n'


def test_a_bad_variable_file_names_the_line_but_not_the_value(box):
    done = box.run("true", flags=["--env-file", put(box.top / "vars", "A=1\nexport B=hunter2\n")])
    assert done.returncode == 125 and "line 2" in done.stderr and "hunter2" not in done.stderr


def test_home_is_empty_but_for_gits_user(box):
    put(box.home / "diary")
    put(box.home / ".gitconfig", '[include]\n path = ~/more\n[User]\n\tName = "A. Coder"\n[github]\n token = secret\n')
    put(box.home / "more", "[user]\nemail = coder@example.com ; mine\n")
    seen = box.sh("ls -A ~; git config --global --list")
    assert seen == ".config\n.gitconfig\nuser.name=A. Coder\nuser.email=coder@example.com\n"


def test_a_named_sandbox_keeps_its_home_and_no_other_does(box):
    put(box.home / ".gitconfig", "[user]\nname = First\n")
    box.sh("echo kept >~/note; git config --global user.name Second", flags=["--name", "one"])
    box.sh("echo dropped >~/note", flags=["--name", "one", "--rm"])
    assert box.sh("cat ~/note; git config user.name", flags=["--name", "one"]) == "kept\nSecond\n"
    assert visible(box, box.home / "note") == [] and not (box.home / "note").exists()


def test_a_name_stays_with_its_workspace(box):
    box.sh("touch file", flags=["--name", "one"])
    done = box.run("true", flags=["--name", "one"], cwd=put(box.top / "other/file").parent)
    assert done.returncode == 125 and f"belongs to {box.work}" in done.stderr


def test_credentials_stay_hidden_in_a_workspace_that_contains_them(box):
    secrets = [put(box.home / name) for name in (".ssh/id_ed25519", ".aws/credentials", ".netrc", "dotfiles/npmrc")]
    link(box.home / ".npmrc", "dotfiles/npmrc")
    notes = put(box.home / "notes")
    for workspace in box.home, box.top:
        assert visible(box, notes, *secrets, box.state / "agentsentry", flags=["--workspace", workspace]) == [notes]
    assert visible(box, *secrets, flags=["--workspace", box.home, "-v", f"{box.home}/.aws:ro"]) == [secrets[1]]
    assert box.run("true", cwd=box.home / ".ssh").returncode == 125


@pytest.mark.parametrize("glob, hidden", [
    ("**/.env", {".env", "app/.env"}), (".env", {".env", "app/.env"}), ("./.env", {".env"}),
    ("app/", {"app/.env", "app/k.pem"}),
    ("app/*.pem", {"app/k.pem"}), ("{work}/app/.env", {"app/.env"}),
])
def test_hide_takes_globs_as_gitignore_does(box, glob, hidden):
    work = box.top / "odd [name]"
    files = {".env", "app/.env", "app/k.pem", "k.pem"}
    for name in files:
        put(work / name)
    glob = glob.format(work=str(work).replace("[", "\\["))
    assert set(box.sh("find . -type f -printf '%P\\n'", flags=["--hide", glob], cwd=work).split()) == files - hidden


def test_the_workspace_is_the_repository_unless_that_is_home(box):
    for top in box.work, box.home:
        git(box, "init", "-q", top)
        put(top / "sub/inner")
    assert box.sh("pwd; ls ../.git/HEAD", cwd=box.work / "sub") == f"{box.work}/sub\n../.git/HEAD\n"
    assert visible(box, box.home / "sub/inner", box.home / ".git", cwd=box.home / "sub") == [box.home / "sub/inner"]


def test_the_root_is_never_a_workspace(box):
    done = box.run("ls", put(box.home / "diary"), cwd="/")
    assert done.returncode == 2 and "--workspace" in done.stderr


@pytest.mark.parametrize("command", [["run", "--", "true"], ["mcp"]])
@pytest.mark.parametrize("folder", ["home", ".", "home/.config", "alias"])
def test_a_personal_folder_is_a_workspace_only_if_named(box, command, folder):
    (box.home / ".config").mkdir()
    link(box.top / "alias", "home")
    done = box.cli(*command, cwd=box.top / folder)
    assert done.returncode == 125 and "--workspace DIR" in done.stderr
    for flags in ["--workspace", "."], ["--workspace-mode", "none"]:
        assert box.cli(command[0], *flags, *command[1:], cwd=box.top / folder).returncode == 0


def test_a_repository_above_the_home_is_not_the_workspace(box):
    git(box, "init", "-q", box.top)
    diary = put(box.home / "diary")
    box.sh(f"test ! -e {diary}; echo held >file")
    assert box.cli("apply").returncode == 0 and (box.work / "file").read_text() == "held\n"


def test_changes_held_for_a_home_are_reviewed_from_there(box):
    box.sh("echo held >file", flags=["--workspace", "."], cwd=box.home)
    assert "+held" in box.cli("diff", cwd=box.home).stdout
    assert box.cli("apply", cwd=box.home).returncode == 0 and (box.home / "file").read_text() == "held\n"


def test_a_server_that_could_keep_no_work_does_not_start(box):
    done = box.cli("mcp", cwd="/")
    assert done.returncode == 125 and "--workspace DIR" in done.stderr
    assert box.cli("mcp", "--rm", cwd="/").returncode == 0


def test_a_linked_worktree_commits_into_held_changes(box):
    git(box, "init", "-q")
    git(box, "commit", "-qm", "first", "--allow-empty")
    git(box, "worktree", "add", "-q", box.top / "linked")
    box.sh("git -c user.name=A -c user.email=a@example.com commit -qm second --allow-empty", cwd=box.top / "linked")
    assert box.sh("git log --format=%s", cwd=box.top / "linked") == "second\nfirst\n"
    assert box.host("git", "log", "--format=%s", "linked").stdout == "first\n"


def test_a_git_file_cannot_name_any_folder_it_likes(box):
    git(box, "init", "-q", box.home / "private")
    put(box.work / ".git", f"gitdir: {box.home}/private/.git\n")
    assert visible(box, box.home / "private/.git") == []


@pytest.mark.parametrize("mode, status, on_host, later", [
    ("hold", 0, False, True), ("write", 0, True, True), ("read", 1, False, False), ("none", 1, False, False),
])
def test_workspace_modes(box, mode, status, on_host, later):
    file = box.work / "file"
    assert box.run("touch", file, flags=["--workspace-mode", mode]).returncode == status
    assert (file.exists(), visible(box, file) == [file]) == (on_host, later)


def test_a_run_goes_on_from_held_changes_and_says_so(box):
    assert "agentsentry diff" in box.run("sh", "-c", "echo one >file").stderr
    dropped = box.run("sh", "-c", "echo two >>file; cat file", flags=["--rm"])
    assert dropped.stdout == "one\ntwo\n" and "going on from the held changes" in dropped.stderr
    quiet = box.run("cat", "file", flags=["--quiet"])
    assert (quiet.stdout, quiet.stderr) == ("one\n", "")


def test_volumes_write_through_unless_read_only(box):
    put(box.top / "in/data", "input\n")
    (box.top / "out").mkdir()
    flags = ["-v", "../in:/in:ro", "-v", f"{box.top}/out:/deep/out", "-v", f"{box.top}/in/data:/etc/hosts:ro"]
    box.sh("cat /in/data /etc/hosts >/deep/out/copy; ! touch /in/new", flags=flags)
    assert (box.top / "out/copy").read_text() == "input\ninput\n" and not (box.top / "in/new").exists()


@pytest.mark.parametrize("path", ["/bin/tool", "/lib/new/tool", "/var/run/tool"])
def test_a_volume_may_lie_beneath_a_link_of_the_system(box, path):
    (box.top / "tool").write_text("granted")
    assert box.sh(f"cat {path}", flags=["-v", f"../tool:{path}:ro"]) == "granted"


def test_read_only_leaves_the_workspace_and_tmpfs_writable(box):
    box.sh("touch file /tmp/file /scratch/file; if touch /file || touch /usr/file; then exit 1; fi",
           flags=["-u", "0", "--read-only", "--tmpfs", "/scratch:size=1m,mode=700"])


def test_user_directory_and_hostname(box):
    (box.work / "sub").mkdir()
    output = box.sh("id -u; id -g; pwd; hostname; cat /etc/hostname; touch file ~/file",
                    flags=["-u", "1234:5678", "-w", "sub", "--hostname", "box"])
    assert output.split() == ["1234", "5678", str(box.work / "sub"), "box", "box"]
    assert box.sh("whoami; echo $USER", flags=["-u", "root"]) == "root\nroot\n"


def test_another_root_tree(box):
    root = box.top / "root"
    (root / "bin").mkdir(parents=True)
    shutil.copy(shutil.which("busybox"), root / "bin/sh")
    done = box.run("sh", "-c", "echo changed >/bin/new; echo /bin/* /usr/*; pwd", flags=["--rootfs", root])
    assert done.stdout == f"/bin/new /bin/sh /usr/*\n{box.work}\n"
    assert sorted(root.rglob("*")) == [root / "bin", root / "bin/sh"]


def test_a_version_manager_on_the_path_works_without_its_credentials(box):
    program(box.home / ".pyenv/versions/3/bin/tool", "echo managed")
    program(box.home / ".pyenv/shims/tool", "exec ~/.pyenv/versions/3/bin/tool")
    program(box.home / ".cargo/bin/rustup", "cat ~/.rustup/settings.toml")
    put(box.top / "rust/settings.toml", "toolchain\n")
    token = put(box.home / ".cargo/credentials.toml")
    env = with_path(box, box.home / ".pyenv/shims", box.home / ".cargo/bin") | {"RUSTUP_HOME": str(box.top / "rust")}
    assert box.sh(f"tool; rustup; test ! -e {token}; touch ~/.cargo/new", env=env) == "managed\ntoolchain\n"
    assert not (box.home / ".cargo/new").exists()


def test_links_and_interpreters_lead_to_their_installations_and_no_further(box):
    venv = box.home / ".local/share/pipx/venvs/tool"
    shutil.copy("/bin/sh", program(box.top / "pythons/3.1/bin/python3", ""))
    link(box.top / "pythons/current", "3.1")
    link(venv / "bin/python", box.top / "pythons/current/bin/python3")
    put(venv / "pyvenv.cfg")
    put(venv / "bin/tool", f"#!{venv}/bin/python\necho installed\n", 0o755)
    link(box.home / ".local/bin/tool", venv / "bin/tool")
    link(box.home / ".local/bin/mine", program(box.home / "project/mine", "echo script"))
    private = [put(box.home / name) for name in (".local/share/mail/inbox", "project/notes", ".config/app/token")]
    env = with_path(box, box.home / ".local/bin", box.home, box.home / ".config")
    assert box.sh("tool; mine", env=env) == "installed\nscript\n"
    assert visible(box, *private, env=env) == []


def test_a_projects_bin_folder_does_not_show_the_project(box):
    tool, library, notes = program(box.home / "p/bin/tool", ""), put(box.home / "p/lib/x"), put(box.home / "p/notes")
    assert visible(box, tool, library, notes, env=with_path(box, tool.parent)) == [tool, library]


@pytest.mark.parametrize("mark", ["pyvenv.cfg", "shims/x", "pkg/tool/x", "lib/node_modules/x", ".crates.toml"])
def test_a_project_that_looks_like_an_installation_stays_out_of_view(box, mark):
    tool, source = program(box.home / "p/bin/tool", ""), put(box.home / "p/src/main.py")
    put(box.home / "p" / mark)
    assert visible(box, tool, source, put(box.home / "p/.env"), env=with_path(box, tool.parent)) == [tool]


def test_a_folder_of_projects_on_the_path_shows_only_its_programs(box):
    program(box.home / "code/tool", "echo tool")
    link(box.home / "code/linked", program(box.home / "code/other/script", "echo linked"))
    private = [put(box.home / "code" / name) for name in ("other/.git/HEAD", "other/notes", "notes")]
    env = with_path(box, box.home / "code")
    assert box.sh("tool; linked", env=env) == "tool\nlinked\n" and visible(box, *private, env=env) == []


@pytest.mark.parametrize("folder", ["tools/node_modules/.bin", "bin"])
def test_an_npm_program_has_its_packages_and_not_their_project(box, folder):
    modules = box.home / "tools/node_modules"
    put(modules / "dependency/index.js", "works\n")
    link(box.home / folder / "cli", program(modules / "cli/bin/cli.js", f"cat {modules}/dependency/index.js"))
    env = with_path(box, box.home / folder)
    assert box.sh("cli", env=env) == "works\n" and visible(box, put(box.home / "tools/notes"), env=env) == []


def managed_python(prefix):
    put(prefix / "lib/python3.13/os.py", "library\n")
    link(prefix / "bin/python3", "python3.13")
    return program(prefix / "bin/python3.13", f"cat {prefix}/lib/python3.13/os.py")


def virtual_environment(folder, python):
    put(folder / "pyvenv.cfg", f"home = {python.parent}\n")
    link(folder / "bin/python", python)
    return folder / "bin/python"


@pytest.mark.parametrize("folder, start", [(".venv", "."), ("api/venv", "."), ("py313", "."), ("a/b/.venv", "a/b")])
@pytest.mark.parametrize("prefix", [".local/share/uv/python/cpython-3.13.1", "miniconda3", ".local"])
def test_a_virtual_environment_brings_its_python_alone(box, folder, start, prefix):
    git(box, "init", "-q")
    managed_python(box.home / prefix)
    link(box.home / "current", prefix)
    python = virtual_environment(box.work / folder, box.home / "current/bin/python3")
    private = [put(box.home / name) for name in (
        "miniconda3/conda-meta/x", "miniconda3/envs/other/x", ".local/bin/mine", ".local/share/uv/credentials/x")]
    assert box.sh(f"{python}; ! ls -d {' '.join(map(str, private))} 2>/dev/null", cwd=box.work / start) == "library\n"


def test_an_environment_of_copies_brings_its_pythons_library(box):
    python = managed_python(box.home / ".pyenv/versions/3.13")
    put(box.work / ".venv/pyvenv.cfg", f"home = {python.parent}\n")
    assert box.sh(shutil.copy(python, program(box.work / ".venv/bin/python", ""))) == "library\n"


def test_the_hint_for_an_environment_that_was_not_found_makes_it_run(box):
    python = virtual_environment(box.work / "a/b/c/.venv", managed_python(box.home / "pythons/3.13"))
    hint = box.run(python).stderr.split("allow it with ")[1].splitlines()[0]
    assert box.sh(python, flags=hint.split()) == "library\n"


@pytest.mark.parametrize("target", ["other/bin/deploy", "other/.venv/bin/python"])
def test_a_planted_environment_reveals_no_other_project(box, target):
    put(box.home / "other/.venv/pyvenv.cfg")
    private = [program(box.home / target, ""), put(box.home / "other/lib/x"), put(box.home / "other/.venv/lib/x")]
    python = virtual_environment(box.work / ".venv", private[0])
    assert visible(box, *private, env=with_path(box, python.parent)) == []


def test_links_planted_in_the_workspace_reveal_nothing(box):
    private = program(box.home / "documents/bin/private", "")
    link(box.work / "bin/planted", private)
    link(box.work / "node_modules/.bin", private.parent)
    assert visible(box, private, env=with_path(box, box.work / "bin", box.work / "node_modules/.bin")) == []


def test_a_home_behind_a_link_is_one_home(box):
    link(box.top / "alias", box.home)
    project = put(box.home / "project/file").parent
    assert box.sh(f"ls ~/project {box.top}/alias/project/file", cwd=project, env={"HOME": str(box.top / "alias")})
