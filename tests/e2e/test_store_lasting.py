"""A lasting sandbox across seals and undos. Under the sanitizers, its sentry fails if any object outlives it."""

from stores import on_host, succeed


def test_sentry_ends_cleanly_after_seals_hard_links_and_an_undo(box):
    on_host(box, "mkdir folder; echo old | tee folder/file >moved")
    run = box.start("run", "--name=job", "--", "bash", "-c", "exec 3>>log; echo ready; read; echo end >&3", stdin=-1)
    assert run.stdout.readline() == "ready\n"

    def call(script):
        return succeed(box, "exec", "job", "--", "bash", "-euc", script)

    call("echo one >first; ln first second; ln folder/file linked; mv moved folder/; ln -s first link")
    call("echo two >>second; echo new >>linked; mv folder renamed; echo home >~/file")
    assert call("cat first renamed/file; rm second") == "one\ntwo\nold\nnew\n"
    succeed(box, "undo", "job")
    succeed(box, "undo", "job")
    assert call("cat second folder/file; stat -c %h first") == "one\nold\n2\n"
    succeed(box, "undo", "--undo", "job")
    succeed(box, "discard", "job", "--", "link")
    succeed(box, "apply", "job", "--", "first", "second")
    assert call("cat first renamed/moved ~/file; test ! -L link") == "one\ntwo\nold\nhome\n"
    errors = run.communicate("\n")[1]
    assert run.returncode == 0 and "Sanitizer" not in errors and "crashed" not in errors, errors
    succeed(box, "apply", "job")
    assert on_host(box, "cat log linked") == "end\nold\nnew\n"
