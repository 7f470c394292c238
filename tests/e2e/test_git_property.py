"""Random git commands on both sides, against a plain repository in which all of them are run."""

import random

import pytest
from git_helpers import apply, assert_sound, held, host, in_both_stores

# The host keeps to main and to its own names and files, and so does the guest, so that nothing ever conflicts.
COMMON = [
    "git gc -q", "git pack-refs --all", "git status -s >/dev/null", "git branch {side}/{name}-{turn}",
    "git tag -am text {side}-{turn}",
    "git branch -qD $(git branch --format='%(refname:short)' -l '{side}/*' | head -1) || :",
    "git branch -m \"$(git branch --format='%(refname:short)' -l '{side}/*' | head -1)\" {side}/{turn}/renamed || :",
    "git update-ref refs/heads/{side}-work $(git commit-tree -m {turn} -p {side}-work HEAD^{{tree}})",
    "git stash store -m {turn} $(git commit-tree -m {turn} -p HEAD -p HEAD~ HEAD^{{tree}})",
    "echo {turn} >{side}-{name}; git add {side}-{name}",
]
OWN = {"host": ["echo {turn} >committed; git add committed; git commit -qm {turn} committed"], "guest": []}
DATES = "export GIT_AUTHOR_DATE=@1000000000 GIT_COMMITTER_DATE=@1000000000; "
STATE = "git for-each-ref | grep -v stash; git stash list --format='%H %gs' | sort; git ls-files -s; git status -s"


def play(box, seed):
    chance = random.Random(seed)
    host(box,
         "git branch host-work; git branch guest-work; git branch guest/old; git branch host/old; cp -a . ../model")
    model = box.top / "model"
    story = []
    for turn in range(16):
        side = chance.choice(["host", "guest", "guest"])
        commands = chance.choices(COMMON + OWN[side] * 3, k=chance.randint(1, 3))
        script = DATES + "; ".join(command.format(side=side, turn=f"{turn}.{index}", name=chance.choice("xy"))
                                   for index, command in enumerate(commands))
        story.append(f"{side}: {script}")
        host(box, script, cwd=model)
        box.sh(script) if side == "guest" else host(box, script)
        assert box.sh(STATE, flags=["--rm"]) == host(box, STATE, cwd=model), "\n".join(story)
        if chance.random() < 0.1 or turn == 15:
            story.append("apply")
            apply(box)
            assert (host(box, STATE), held(box)) == (host(box, STATE, cwd=model), {}), "\n".join(story)
    assert_sound(box)


@in_both_stores
@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(2, 11))])
def test_both_sides_add_up(repo, seed):
    play(repo, seed)
