"""-e and --env-file, however the file was saved and however many variables there are."""

import json

import pytest

CLEAN = "# note\nA=grüß 🙂\n\nB=x=y#z\n"


def run_with(box, content, *flags):
    (box.top / "vars").write_bytes(content)
    return box.run("sh", "-c", 'echo "$A|$B"', flags=["--env-file", box.top / "vars", *flags])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_the_same_however_it_was_saved(box, encoding, newline):
    done = run_with(box, CLEAN.replace("\n", newline).encode(encoding))
    assert (done.stdout, done.stderr) == ("grüß 🙂|x=y#z\n", "")


def test_utf16_is_read_in_either_order_and_refused_when_broken(box):
    assert run_with(box, ("\ufeffA=" + "語" * 99).encode("utf-16-be")).stdout == "語" * 99 + "|\n"
    for broken in "A=\ud83dx".encode("utf-16", "surrogatepass"), "A=x".encode("utf-16")[:-1]:
        done = run_with(box, broken)
        assert done.returncode == 125 and "vars" in done.stderr and "invalid or incomplete" in done.stderr


@pytest.mark.parametrize("value, words", [('"hunter2"', "quotes"), ("'hunter2'", "quotes"), ("hunter2 # mine", "the #"),
                                          ("hunter2 ", "spaces")])
def test_what_a_shell_would_drop_is_kept_as_in_docker_and_pointed_out_once(box, value, words):
    content = f"\nA={value}\nB={value}\n".encode()
    done = run_with(box, content)
    assert done.stdout == f"{value}|{value}\n" and done.stderr.count("\n") == 1
    assert "vars, line 2: " in done.stderr and words in done.stderr and "hunter2" not in done.stderr
    assert run_with(box, content, "--quiet").stderr == ""


def test_each_of_many_variables_arrives_once_and_stays_out_of_the_records(box):
    names = [f"V{index}" for index in range(50000)]
    flags = [f"-e{name}=s{name}" for name in names] + ["-eV7=again", "--audit=../audit", "--learn=../learned"]
    shown = box.run("busybox", "env", "X=sV4 sV49999 sV499990", flags=flags).stdout.splitlines()
    assert [line for line in shown if line[0] == "V"] == [f"{name}={'again' if name == 'V7' else 's' + name}"
                                                          for name in names]
    assert "X=sV4 ${V49999} ${V49999}0" in (box.top / "audit").read_text()
    assert json.loads((box.top / "learned").read_text())["env"] == names
