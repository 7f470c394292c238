"""Trees of files as plain data: a dict from path to File. Operations and texts are written as for tree_tool.c."""

import re
import stat
from collections import namedtuple

NAMES = ["a", "b", "c", "d", "a", "b", "d", "out", "x.o"]
IGNORE_RULES = "out\n*.o\n"
FOLDER, REGULAR, LINK = stat.S_IFDIR | 0o755, stat.S_IFREG | 0o644, stat.S_IFLNK | 0o777

# `origin` is the path at which an operation found it. What is not known is None.
File = namedtuple("File", "mode text links inode mtime origin", defaults=("", 1, None, None, None))


def plain(file):
    """What a change is made of, or None for no file."""
    return file and file[:2]


def is_folder(file):
    return bool(file) and stat.S_ISDIR(file[0])


def is_regular(file):
    return bool(file) and stat.S_ISREG(file[0])


def is_within(path, top):
    return path == top or path.startswith(top + "/")


def above(path):
    """The folders above a path, the topmost first."""
    return [path[:at] for at, letter in enumerate(path) if letter == "/" and path[:at] != "~"]


def ignored_unit(path):
    """The topmost ignored path that it lies in, or None."""
    return next((top for top in [*above(path), path] if top[0] != "~" and top.endswith(("out", ".o"))), None)


def read_tree(lines):
    rows = (line.split("\t") for line in lines)
    return {path: File(int(mode, 8), text, int(links), int(inode), int(mtime))
            for path, mode, text, links, inode, mtime in rows}


def marks(text):
    """Every line that is written is a mark, which no other line is: g or h for its side, and a number."""
    return set(re.findall(r"\b[gh]\d+\b", text))


def marks_in(tree):
    return marks(" ".join(file[1] for file in tree.values() if file))


def names_of(tree, path):
    return sorted(other for other, file in tree.items() if file.inode == tree[path].inode)


def perform(tree, operation, parts=lambda path: False):
    """Gives the paths that it touched. A file for which `parts` is true leaves its other names when it is changed."""
    verb, path, word = (*operation.split(), "")[:3]
    file = tree.get(path)
    if verb in ("rm", "mv"):
        taken = {name: tree.pop(name) for name in list(tree) if is_within(name, path)}
        moved = {word + name[len(path):]: file._replace(inode=object()) if parts(name) else file
                 for name, file in taken.items() if verb == "mv"}
        tree.update(moved)
        return {*taken, *moved}
    if not file or verb == "save":
        mode = file.mode if file else {"mkdir": FOLDER, "symlink": LINK}.get(verb, REGULAR)
        tree[path] = File(mode, word, inode=object())
        return {path}
    if parts(path):
        file = tree[path] = file._replace(inode=object())
    if verb == "link":
        tree[word] = file
    elif verb == "chmod":
        file = file._replace(mode=stat.S_IFMT(file.mode) | int(word, 8))
    elif verb == "touch":
        file = file._replace(mtime=int(word) * 10**9)
    else:
        file = file._replace(text=file.text + word if verb == "append" else word, mtime=None)
    names = names_of(tree, path)
    tree.update({name: file._replace(origin=tree[name].origin) for name in names})
    return set(names)


def choose_operations(chance, tree, new_mark, favoured=(), top=""):
    """One operation that succeeds on the tree, or two for a change of type. It leans to the `favoured` paths."""
    paths = sorted(path for path in tree if path.startswith("~") == bool(top))
    paths += 2 * [path for path in paths if path in favoured]
    files = [path for path in paths if is_regular(tree[path])]
    folders = [top, top] + [path + "/" for path in paths if is_folder(tree[path]) and path.count("/") < 2]
    wanted = [path for path in sorted(favoured) if path not in tree and path[:path.rfind("/") + 1] in folders]
    new = chance.choice(wanted) if wanted and chance.random() < 0.3 else chance.choice(folders) + chance.choice(NAMES)

    def text():
        return ("^," if chance.random() < 0.08 else "") + "".join(new_mark() + "," for _ in range(5))

    def create(path):
        return chance.choice([f"write {path} {text()}"] * 3 + [f"mkdir {path}"] * 2 + [f"symlink {path} {new_mark()}"])

    verb = chance.choices(["create", "edit", "append", "write", "rm", "mv", "retype", "link", "chmod", "touch"],
                          [6, 6, 2, 1, 3, 4, 1.5, 1, 1.5, 0.7])[0]
    if verb == "create" or not files:
        return [create(new)] if new not in tree else []
    old, file = chance.choice(paths), chance.choice(files)
    if verb == "edit":
        lines = tree[file].text.split(",")[:-1]
        at = chance.choice([0, len(lines) - 1, chance.randrange(len(lines))])
        lines[at] = new_mark()
        return [f"{chance.choice(['write', 'save'])} {file} {','.join(lines)},"]
    if verb == "mv":
        can_replace = new not in tree or (not is_folder(tree[new]) and not is_folder(tree[old])
                                          and tree[new].links == 1 and tree[new].inode != tree[old].inode)
        return [f"mv {old} {new}"] if can_replace and not is_within(new, old) else []
    if verb == "chmod" and is_folder(tree[old]):
        return [f"chmod {old} {chance.choice(['700', '750', '755'])}"]
    return {"append": [f"append {file} {new_mark()},"], "write": [f"write {file} {text()}"], "rm": [f"rm {old}"],
            "retype": [f"rm {old}", create(old)], "link": [f"link {file} {new}"] * (new not in tree),
            "chmod": [f"chmod {file} {chance.choice(['600', '644', '755'])}"],
            "touch": [f"touch {file} {chance.randrange(10**9, 15 * 10**8)}"]}[verb]


def _edits(base, side):
    """Each as (start, end, lines). No line comes twice, so there is only one way to line them up."""
    edits, start, added = [], 0, []
    for line in [*side, None]:
        if line is None or line in base[start:]:
            end = len(base) if line is None else base.index(line, start)
            edits += [(start, end, added)] * (end > start or bool(added))
            start, added = end + 1, []
        else:
            added.append(line)
    return edits


def merge_texts(base, ours, theirs):
    """The merged text, or None unless an unchanged line lies between the two sides' edits."""
    if base in (ours, theirs) or ours == theirs:
        return theirs if ours == base else ours
    if "^" in base + ours + theirs or "<" in base + ours + theirs:
        return None
    lines, ours, theirs = (text.split(",")[:-1] for text in (base, ours, theirs))
    edits = sorted(_edits(lines, ours) + _edits(lines, theirs))
    if any(first[1] >= second[0] for first, second in zip(edits, edits[1:])):
        return None
    for start, end, added in reversed(edits):
        lines[start:end] = added
    return ",".join([*lines, ""])


def merge_files(base, ours, theirs):
    """The same for plain files. Each bit of the mode is as the side that changed it has it."""
    text = merge_texts(base[1], ours[1], theirs[1]) if all(map(is_regular, (base, ours, theirs))) else None
    return text and (base[0] ^ ((base[0] ^ ours[0]) | (base[0] ^ theirs[0])), text)


def surely_conflict(base, ours, theirs):
    """Whether each side has a new line of its own, and both have replaced one line of the base, or there is none."""
    first, left, right = (marks(file[1]) if is_regular(file) else set() for file in (base, ours, theirs))
    return bool(left - first - right and right - first - left and (first - left - right or not first))


def describe(file):
    return file and (stat.filemode(file[0]), *file[1:])


def check_same(what, found, expected):
    wrong = [f"  {path}: {describe(found.get(path))}, not {describe(expected.get(path))}"
             for path in sorted({*found, *expected}) if found.get(path) != expected.get(path)]
    assert not wrong, "\n".join([what, *wrong])


def plainly(tree):
    return {path: plain(file) for path, file in tree.items()}


def exactly(tree):
    """With the times of files, and their other names."""
    return {path: (*plain(file), file.mtime, names_of(tree, path)) if is_regular(file) else plain(file)
            for path, file in tree.items()}
