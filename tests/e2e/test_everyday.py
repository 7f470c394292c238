"""Everyday tools do real work on both platforms, with and without user namespaces."""

from pathlib import Path

import pytest

SCRIPTS = sorted(Path(__file__).with_name("everyday").glob("*.sh"))
SLOW = {"java", "go"}


@pytest.mark.parametrize("namespaces", ["with", "without"])
@pytest.mark.parametrize("script", [pytest.param(path, id=path.stem, marks=[pytest.mark.long] * (path.stem in SLOW))
                                    for path in SCRIPTS])
def test_script(box, platform, namespaces, script):
    if namespaces == "without":
        box.prefix = "bwrap --dev-bind / / --unshare-user --disable-userns".split()
    box.sh(script.read_text(), flags=["--platform", platform], timeout=600)
    assert not list(box.work.iterdir())
