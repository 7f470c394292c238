"""Cases that the model of test_history_model.py found, each as plain commands."""

import pytest

from test_history import host_tree, in_sandbox, succeeds
from test_review import held, on_host


@pytest.mark.parametrize("command", ["apply", "discard"])
def test_link_count_follows_a_name_that_goes_and_comes_back(box, command):
    box.sh("echo 1 >a; ln a b; ln a c")
    succeeds(box, command, "--", "a")
    assert box.sh("stat -c %h b c") == "2\n2\n"
    succeeds(box, command, "--undo")
    assert box.sh("stat -c %h a b c") == "3\n3\n3\n"
