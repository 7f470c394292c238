"""What a patch in git's format makes of a tree."""

import hashlib
import re
import stat


def as_git_sees(file):
    """A mode as git writes it and a text, or None for a folder or no file."""
    if not file or stat.S_ISDIR(file[0]):
        return None
    return "120000" if stat.S_ISLNK(file[0]) else "100755" if file[0] & stat.S_IXUSR else "100644", file[1]


def _object_name(text):
    content = text.replace(",", "\n").replace("_", " ").replace("^", "\0").encode()
    return hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()


def _patch_text(old, section):
    old, new, at = old.replace(",", " ").split(), [], 0
    for start, count, body in re.findall(r"^@@ -(\d+)(?:,(\d+))? .*\n((?:[-+ \\].*\n)*)", section, re.M):
        start = int(start) - (count != "0")
        new += old[at:start]
        at = start
        for line in body.splitlines():
            if line[0] in " -":
                assert old[at:at + 1] == [line[1:].replace(" ", "_")], f"the patch does not fit the host:\n{section}"
                at += 1
            if line[0] in " +":
                new.append(line[1:].replace(" ", "_"))
    return new + old[at:]


def patched(patch, tree, candidates):
    """Gives as_git_sees() of each path that it names. A binary text is found among `candidates`, by its hash."""
    result = {}
    for section in re.split(r"^diff --git ", patch.replace("\0", "^"), flags=re.M)[1:]:
        source, path = (word[2:] for word in section.split()[:2])
        old = as_git_sees(tree.get(source))
        if source != path:
            result.setdefault(source, None)
        mode = re.search(r"^new (?:file )?mode (\d+)", section, re.M)
        mode, text = mode[1] if mode else old[0], old[1] if old and "\nnew file mode" not in section else ""
        if "\nGIT binary patch" in section:
            name = re.search(r"^index \w+\.\.(\w+)", section, re.M)[1]
            text = next((text for text in candidates if _object_name(text) == name), name)
        else:
            text = ",".join(_patch_text(text, section) + [""] * (mode != "120000"))
        result[path] = None if "\ndeleted file mode" in section else (mode, text)
    return result
