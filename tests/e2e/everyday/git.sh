# shellcheck shell=bash
export GIT_{AUTHOR,COMMITTER}_NAME=test GIT_{AUTHOR,COMMITTER}_EMAIL=test@example.invalid
git init -q origin && seq 100 | split -l 5 - origin/part
git -C origin add . && git -C origin commit -qm first
git clone -q "file://$PWD/origin" clone
echo more >>clone/partaa && git -C clone commit -qam second
git -C clone gc -q && git -C clone fsck --strict
[[ $(git -C clone rev-list --count HEAD) == 2 && -z $(git -C clone status --porcelain) ]]
