"""random_file_calls.py SEED COUNT FOLDER: makes random calls on a few names in FOLDER, and prints each outcome.

Nothing that it prints depends on the kind of filesystem. No name or link that it makes leads out of FOLDER.
"""

import ctypes
import errno
import os
import random
import stat
import sys

libc = ctypes.CDLL(None, use_errno=True)
choose = random.Random(int(sys.argv[1]))
AT_FDCWD = -100
descriptors = []


def plain_name():
    return "/".join(choose.choices("abc", k=choose.choice([1, 1, 1, 2, 2, 3])))


def name():
    return plain_name() + choose.choice([""] * 12 + ["/", "/."])


def descriptor():
    return choose.randrange(len(descriptors))


def mode():
    return choose.choice([0o755] * 8 + [0o700, 0o644, 0o555, 0o300, 0])


def flags():
    options = [os.O_CREAT, os.O_CREAT, os.O_EXCL, os.O_TRUNC, os.O_APPEND, os.O_NOFOLLOW]
    chosen = set(choose.sample(options, choose.randrange(3)))
    return choose.choice([os.O_RDONLY, os.O_WRONLY, os.O_RDWR, os.O_RDWR]) | sum(chosen)


def size():
    return choose.choice([0, 1, 7, 4096, 70000])


def summary(status):
    is_folder = stat.S_ISDIR(status.st_mode)
    return stat.filemode(status.st_mode), None if is_folder else (status.st_size, status.st_nlink)


def keep_open(path, how, permissions):
    descriptors.append(os.open(path, how, permissions))
    if len(descriptors) > 6:
        os.close(descriptors.pop(0))


def rename(old, new, how):
    if libc.renameat2(AT_FDCWD, old.encode(), AT_FDCWD, new.encode(), how):
        raise OSError(ctypes.get_errno(), old)


CALLS = [
    ("open", keep_open, name, flags, mode),
    ("open", keep_open, name, flags, mode),
    ("mkdir", os.mkdir, name, mode),
    ("mkdir", os.mkdir, name, mode),
    ("symlink", os.symlink, name, name),
    ("link", lambda old, new: os.link(old, new, follow_symlinks=False), name, name),
    ("unlink", os.unlink, name),
    ("unlink", os.unlink, name),
    ("rmdir", os.rmdir, name),
    # Linux versions disagree on which of two faults comes first when a name to rename ends in a slash.
    ("rename", rename, plain_name, plain_name, lambda: choose.choice([0, 0, 1, 2])),
    ("rename", rename, plain_name, plain_name, lambda: 0),
    ("chmod", os.chmod, name, mode),
    ("truncate", os.truncate, name, size),
    ("access", os.access, name, lambda: choose.randrange(8)),
    ("readlink", os.readlink, name),
    ("list", lambda path: sorted(os.listdir(path)), name),
    ("stat", lambda path: summary(os.stat(path)), name),
    ("lstat", lambda path: summary(os.lstat(path)), name),
    ("fstat", lambda index: summary(os.fstat(descriptors[index])), descriptor),
    ("fchmod", lambda index, bits: os.fchmod(descriptors[index], bits), descriptor, mode),
    ("ftruncate", lambda index, length: os.ftruncate(descriptors[index], length), descriptor, size),
    ("write", lambda index, length: os.write(descriptors[index], choose.randbytes(length)), descriptor, size),
    ("read", lambda index: os.read(descriptors[index], 16), descriptor),
    ("pread", lambda index, offset: os.pread(descriptors[index], 16, offset), descriptor, size),
]

os.umask(0o022)
os.chdir(sys.argv[3])
keep_open("b", os.O_RDONLY, 0)
for _ in range(int(sys.argv[2])):
    label, call, *makers = choose.choice(CALLS)
    arguments = [make() for make in makers]
    try:
        outcome = call(*arguments)
    except OSError as error:
        outcome = errno.errorcode[error.errno]
    print(label, arguments, outcome)
