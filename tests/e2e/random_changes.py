"""Makes the same random changes to the current directory for the same seed, or describes it.

    random_changes.py change SEED COUNT     prints each operation's outcome
    random_changes.py fill SEED COUNT       the same, without hard links
    random_changes.py describe              prints the tree as JSON
"""

import errno
import hashlib
import json
import os
import random
import shutil
import stat
import sys

NAMES = ["a", "b", "c", "d.txt", "two words", "é", 'q"\\', "new\nline", "-x", os.fsdecode(b"\xff")]


def paths(top="."):
    for name in sorted(os.listdir(top)):
        path = os.path.join(top, name)
        yield path
        if stat.S_ISDIR(os.lstat(path).st_mode):
            yield from paths(path)


def describe(top):
    tree, first_names = {}, {}
    for path in paths(top):
        status, name = os.lstat(path), os.path.relpath(path, top)
        content = os.readlink(path) if stat.S_ISLNK(status.st_mode) else None
        same_as = None
        if stat.S_ISREG(status.st_mode):
            with open(path, "rb") as file:
                content = hashlib.sha1(file.read()).hexdigest()
            same_as = first_names.setdefault(status.st_ino, name)
        tree[name] = [stat.filemode(status.st_mode), content, same_as]
    return tree


def some_bytes(chance):
    if chance.random() < 0.2:
        return chance.randbytes(chance.choice([1, 50, 70000]))
    lines = [chance.choice([b"", b"}", b"x\r", b"-- a", b"line %d" % chance.randrange(9)]) for _ in range(40)]
    return b"\n".join(lines[:chance.randrange(40)]) + chance.choice([b"\n", b""])


def write(path, content, mode):
    with open(path, mode, opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW, 0o666)) as file:
        file.write(content)


def edit(chance, path):
    with open(path, "rb") as file:
        lines = file.readlines()
    for _ in range(3):
        start = chance.randint(0, len(lines))
        lines[start:start + chance.randrange(3)] = [b"edit %d\n" % chance.randrange(3)] * chance.randrange(3)
    write(path, b"".join(lines), "wb")


def change_once(chance, with_hard_links):
    modes = {path: os.lstat(path).st_mode for path in paths()}
    folder = chance.choice(["."] + [path for path in modes if stat.S_ISDIR(modes[path]) and path.count("/") < 4])
    file = chance.choice([path for path in modes if stat.S_ISREG(modes[path])] or ["missing"])
    old, new = chance.choice(list(modes) or ["missing"]), os.path.join(folder, chance.choice(NAMES))
    operations = [
        (6, lambda: write(new, some_bytes(chance), "wb")),
        (3, lambda: os.mkdir(new)),
        (3, lambda: edit(chance, file)),
        (2, lambda: write(file, some_bytes(chance), "ab")),
        (1, lambda: os.truncate(file, chance.randrange(200))),
        (1, lambda: os.chmod(file, chance.choice([0o600, 0o644, 0o755]))),
        (1, lambda: os.chmod(folder, chance.choice([0o700, 0o755])) if folder != "." else None),
        (1, lambda: os.symlink(chance.choice(NAMES + ["..", "/etc"]), new)),
        (with_hard_links, lambda: os.link(file, new)),
        (3, lambda: os.rename(old, new)),
        (2, lambda: os.unlink(old)),
        (1, lambda: os.rmdir(old)),
        (0.5, lambda: shutil.rmtree(folder) if folder != "." else None),
    ]
    weights, actions = zip(*operations)
    try:
        chance.choices(actions, weights)[0]()
    except OSError as error:
        return errno.errorcode[error.errno]
    return "done"


def change(seed, count, with_hard_links=True):
    chance = random.Random(seed)
    os.umask(0o022)
    return [change_once(chance, with_hard_links) for _ in range(count)]


if __name__ == "__main__":
    if sys.argv[1] == "describe":
        print(json.dumps(describe(".")))
    else:
        print(*change(sys.argv[2], int(sys.argv[3]), with_hard_links=sys.argv[1] == "change"))
