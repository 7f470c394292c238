"""random_files.py SEED COUNT: makes seeded file operations in the current directory.

It prints the tree that it found, each outcome, and the tree that it left, so that two runs can be compared.
"""

import errno
import hashlib
import os
import random
import stat
import sys

NAMES = "abcd"


def describe(own_prefix, folder="."):
    for name in sorted(os.listdir(folder)):
        path = f"{folder}/{name}"
        status = os.lstat(path)
        facts = [path, stat.filemode(status.st_mode), status.st_nlink]
        if stat.S_ISREG(status.st_mode):
            with open(path, "rb") as file:
                facts += [status.st_size, hashlib.md5(file.read()).hexdigest()]
        if stat.S_ISLNK(status.st_mode):
            facts.append(os.readlink(path))
        else:
            prefixes = (own_prefix, "user.start") if stat.S_ISREG(status.st_mode) else own_prefix
            facts += [(key, os.getxattr(path, key)) for key in sorted(os.listxattr(path)) if key.startswith(prefixes)]
        print(*facts)
        if stat.S_ISDIR(status.st_mode):
            describe(own_prefix, path)


class Operations:
    def __init__(self, seed):
        self.random = random.Random(seed)
        # An overlay parts a host file from its other links when it changes, so the host's tree starts with none.
        self.may_link = not seed.startswith("start")
        # A change to attributes alone does not outlast its run, so each run has attributes of its own.
        self.xattr_prefix = f"user.{seed}."
        self.descriptors = []

    def path(self):
        return "/".join(self.random.choices(NAMES, k=self.random.choice([1, 1, 2, 2, 2, 3])))

    def data(self):
        return self.random.randbytes(self.random.choice([1, 20, 5000]))

    def do_write(self):
        fd = os.open(self.path(), os.O_WRONLY | os.O_CREAT | self.random.choice([0, os.O_TRUNC, os.O_APPEND]), 0o644)
        os.write(fd, self.data())
        os.close(fd)

    def do_mkdir(self):
        os.mkdir(self.path())

    def do_unlink(self):
        os.unlink(self.path())

    def do_rmdir(self):
        os.rmdir(self.path())

    def do_rename(self):
        os.rename(self.path(), self.path())

    def do_link(self):
        if self.may_link:
            os.link(self.path(), self.path(), follow_symlinks=False)

    def do_symlink(self):
        os.symlink(self.random.choice(NAMES), self.path())

    def do_chmod(self):
        os.chmod(self.path(), self.random.choice([0o700, 0o755, 0o750]))

    def do_truncate(self):
        os.truncate(self.path(), self.random.randrange(9000))

    def do_setxattr(self):
        os.setxattr(self.path(), self.xattr_prefix + self.random.choice(NAMES), self.random.randbytes(4))

    def do_removexattr(self):
        os.removexattr(self.path(), self.xattr_prefix + self.random.choice(NAMES))

    def do_hold_open(self):
        self.descriptors.append(os.open(self.path(), os.O_RDWR))
        if len(self.descriptors) > 4:
            os.close(self.descriptors.pop(0))

    def do_use_open(self):
        if not self.descriptors:
            return None
        fd = self.random.choice(self.descriptors)
        if self.random.random() < 0.5:
            os.pwrite(fd, self.data(), self.random.randrange(100))
        return os.fstat(fd).st_nlink, os.fstat(fd).st_size, hashlib.md5(os.pread(fd, 99999, 0)).hexdigest()


def main():
    seed, count = sys.argv[1], int(sys.argv[2])
    os.umask(0o022)
    operations = Operations(seed)
    names = [name for name in dir(operations) if name.startswith("do_")] + ["do_mkdir", "do_rename"]
    describe(operations.xattr_prefix)
    for _ in range(count):
        name = operations.random.choice(names)
        try:
            print(name, getattr(operations, name)())
        except OSError as error:
            print(name, errno.errorcode[error.errno], error.filename, error.filename2)
    describe(operations.xattr_prefix)


main()
