"""What the host would run unasked lands only when it is named."""

import pytest
from test_review import apply, held, on_host


def risks(box, **options):
    return {path: change["runs_on_host"] for path, change in held(box, **options).items() if change["runs_on_host"]}


def edit(box, *paths):
    box.run("sh", "-ec", 'for f; do mkdir -p "$(dirname "$f")"; echo "# guest" >>"$f"; done', "sh", *paths)
    assert set(held(box)) >= set(paths)


@pytest.mark.parametrize("path", [".git/hooks/pre-commit", ".git/config", ".vscode/tasks.json", "src/.envrc"])
def test_what_would_run_on_the_host_lands_only_when_named(repository, path):
    summary = repository.run("sh", "-c", f"mkdir -p .vscode; echo '# guest' >>{path}; echo more >>b").stderr
    assert f"would run on the host: {path}" in summary
    assert f" -- {path}` lands it" in apply(repository, "--", ".")
    assert on_host(repository, "grep -rl guest . || true; cat b") == "two\nmore\n"
    apply(repository, "--", path)
    assert on_host(repository, "grep -rl guest .") == f"./{path}\n"


def test_link_in_place_of_the_hooks_is_held_back(repository):
    repository.sh("rm -r .git/hooks; ln -s ../src .git/hooks")
    apply(repository)
    assert not (repository.work / ".git/hooks").is_symlink() and held(repository)[".git/hooks"]["runs_on_host"]


def test_names_of_hook_managers_editors_and_agents(box):
    risky = """lefthook.yaml .lefthook-local.yml sub/.devcontainer.json .devcontainer/py/devcontainer.json .NVIMRC
        app.code-workspace .cursor/hooks.json .codex/config.toml opencode.json mise.local.toml .gdbinit""".split()
    edit(box, *risky, "Makefile", "package.json", "lefthook.go", "mise/main.rs", ".vscode/extensions.json",
         "node_modules/x/.envrc", ".github/workflows/ci.yml")
    assert set(risks(box)) == set(risky)


def test_settings_of_a_bare_repository_count(box):
    box.sh("git init -q --bare plain; git init -q --bare planted; git -C planted config core.pager x; touch config")
    assert set(risks(box)) == {"planted/config"}


def test_what_gits_settings_name_is_held_back(repository):
    on_host(repository, """mkdir -p tools/hooks; ln -s ../../scripts/push tools/hooks/pre-push
        git config core.hooksPath tools/hooks; git config include.path ../shared.cfg
        git config -f shared.cfg includeIf.onbranch:other.path deep.cfg
        git config filter.x.clean 'python3 -u tools/clean.py data.txt'; git config alias.go '!./go now'
        git config --global core.fsmonitor "$PWD/monitor" """)
    risky = ["tools/hooks/pre-commit", "scripts/push", "shared.cfg", "deep.cfg", "tools/clean.py", "go", "monitor"]
    edit(repository, *risky, "data.txt", "now", "tools/other", "scripts/other")
    assert set(risks(repository)) == set(risky)
    apply(repository)
    assert set(held(repository)) == set(risky)


def test_hooks_at_the_top_leave_the_other_files_alone(repository):
    on_host(repository, "git config core.hooksPath .")
    edit(repository, "pre-commit", "b")
    assert set(risks(repository)) == {"pre-commit"}


def test_scripts_that_hooks_run_are_held_back(repository):
    (repository.work / ".git/hooks/pre-commit").write_text("""#!/bin/sh
        # ./commented
        if ! CHECK=1 scripts/first src/a; then exit 1; fi
        exec "$(git rev-parse --show-toplevel)/from top"
        version=$(node tools/version.js)
        grep -q word docs/page
        """)
    (repository.work / ".pre-commit-config.yaml").write_text("- id: x\n  entry: tools/lint --all\n  files: src/a\n")
    on_host(repository, """mkdir scripts .claude; echo '. "$(dirname "$0")/library"' >scripts/first
        echo '{"hooks":[{"command":"$CLAUDE_PROJECT_DIR/tools/guard.py"}]}' >.claude/settings.json""")
    risky = ["scripts/first", "scripts/library", "from top", "tools/version.js", "tools/lint", "tools/guard.py"]
    edit(repository, *risky, "commented", "src/a", "docs/page")
    assert set(risks(repository)) == set(risky)


def test_what_the_users_start_up_files_lead_to_is_held_back(box):
    on_host(box, """mkdir -p ~/.config/fish/conf.d ~/bin; ln -s ../work/bashrc ~/.bashrc
        ln -s "$PWD/nvim" ~/.config/nvim
        ln -s "$PWD/a.fish" ~/.config/fish/conf.d; ln -s "$PWD/tool" ~/bin; ln -s "$PWD/notes" ~/notes
        echo '[ -f x ] && source "$HOME/../work/aliases"; cd ~/../work' >~/.zshrc; ln -s shared/envrc .envrc""")
    risky = ["bashrc", "nvim/lua/init.lua", "a.fish", "tool", "aliases", "shared/envrc"]
    edit(box, *risky, "notes", "shared/other")
    assert set(risks(box, env={"PATH": f"{box.home}/bin:/usr/bin"})) == set(risky)


def test_link_on_the_way_to_what_the_host_runs_is_held_back(repository):
    on_host(repository, "git config core.hooksPath tools/hooks")
    repository.sh("mkdir -p other/hooks; ln -s other tools")
    assert risks(repository) == {"tools": "a git hook"}


def test_what_the_environment_names_is_held_back(box):
    packages = "env/lib/python3.11/site-packages"
    on_host(box, f"mkdir -p {packages}")
    risky = ["env/bin/activate", f"{packages}/a.pth", f"{packages}/sitecustomize.py", "src/usercustomize.py", "hook.js"]
    edit(box, *risky, f"{packages}/module.py", "src/main.py", "bin/README", "bin/ls", "bin/deep/tool", "top")
    box.sh("chmod +x bin/ls bin/deep/tool top")
    assert risks(box) == {}
    variables = {"VIRTUAL_ENV": f"{box.work}/env", "PYTHONPATH": "src", "NODE_OPTIONS": "--require=./hook.js",
                 "PATH": f"{box.work}/bin:/usr/bin:"}
    assert set(risks(box, env=variables)) == {*risky, "bin/ls", "top"}


def test_link_that_leads_out_is_held_back(repository):
    on_host(repository, "ln -s ../home out")
    repository.sh("""ln -s /etc/passwd absolute; ln -s ../../home src/up; ln -s out/file through-hosts; ln -s .. parent
        ln -s .. src/top; ln -s src/top/../home through-held; ln -s /proc/self/cwd/b magic; ln -s ../.git/config src/git
        ln -s .envrc log; ln -s "$PWD/b" inside; ln -s ../b src/near; ln -s missing dangling; ln -s loop loop
        mkdir -p env/bin; ln -s /usr/bin/python3 env/bin/python3; ln -s python3 env/bin/python""")
    out = ["absolute", "src/up", "through-hosts", "parent", "through-held", "magic"]
    assert risks(repository) == dict.fromkeys(out, "a link that leads out of the workspace") | {
        "src/git": "a link into a git directory", "log": "a link to a file that the host runs"}
    assert "would redirect the host's programs: absolute (a link" in repository.cli("diff").stderr
    apply(repository)
    assert set(held(repository)) == {*out, "src/git", "log"}
    apply(repository, "--", "absolute")
    assert (repository.work / "absolute").is_symlink()
