"""What a sandbox should hold, and so what a run should see.

The model is exact wherever the documents are. Where they leave a choice, as in a conflict between a folder and a file,
it calls the path open. Even then the same held changes over the same host must always look the same.
"""

from dataclasses import dataclass, field

from .trees import FOLDER, above, ignored_unit, is_folder, is_regular, is_within, merge_files, plain, surely_conflict


@dataclass(eq=False, frozen=True)
class Held:
    """One path's change. The files are plain(), and two changes are the same only if they are one object."""

    base: tuple = None
    new: tuple = None
    sources: tuple = ()  # (path, file): the host files that it was moved from, or shares its content with
    is_linked: bool = False
    is_open: bool = False
    may_be_idle: bool = False  # its run left the file as it found it, and so may have made no step
    base_time: int = None  # only if the base may never have been read, so that its time alone tells that it stands


@dataclass(eq=False)
class Layer:
    """What one command did: for each path, the Held before it and after it."""

    label: str
    rows: dict


@dataclass
class Outlook:
    tree: dict
    open: set = field(default_factory=set)  # nothing is known at or beneath these
    any_mode: set = field(default_factory=set)  # folders that the host has deleted from under held files
    conflicts: set = field(default_factory=set)  # plain ones, between two versions of a file

    def is_open(self, path):
        return any(is_within(path, top) for top in self.open)


def are_related(one, other):
    return is_within(one, other) or is_within(other, one)


class Model:
    def __init__(self):
        self.held = {}
        self.layers = {}  # the steps, by label
        self.undone, self.discards = [], []

    def change(self, label, changes):
        """Sets the Held of some paths, or None, and gives that as a layer."""
        layer = Layer(label, {path: (self.held.get(path), held) for path, held in changes.items()})
        self.held = {path: held for path, held in (self.held | changes).items() if held}
        return layer

    def leave_open(self, paths):
        self.change("", {path: Held(is_open=True) for path in paths})

    def take_back(self, layer, passes=False):
        """A path that has changed meanwhile is left open, unless it `passes` over those."""
        changes = {}
        for path, (goal, start) in layer.rows.items():
            now = self.held.get(path)
            changes[path] = now
            if now is start:
                changes[path] = goal
            elif not passes or goal is start or (now and now.may_be_idle) or any(
                    held and (held.is_open or is_folder(held.new)) for held in (now, start, goal)):
                changes[path] = Held(is_open=True)
        return self.change(layer.label, changes)

    def key(self, host):
        return frozenset(self.held.items()), frozenset((path, file[:2], file.mtime) for path, file in host.items())

    def outlook(self, host):
        unsure = {path for path, held in self.held.items() if held.base_time and path in host
                  and (held.base, held.base_time) != (plain(host[path]), host[path].mtime)}
        host = {path: plain(file) for path, file in host.items()}
        outlook = Outlook(dict(host), unsure)
        for path, held in self.held.items():
            self._lay_over(outlook, path, held, host)
        outlook.tree = {path: file for path, file in outlook.tree.items() if file}
        for path in sorted({*outlook.tree, *self.held}):
            self._check_folders(outlook, path, host)
        for _ in range(2):
            for path, held in self.held.items():
                group = [path, *(source for source, _ in held.sources)]
                if any(map(outlook.is_open, group)):
                    outlook.open.update(ignored_unit(name) or name for name in group)
                    outlook.conflicts -= set(group) if held.sources else set()
        outlook.any_mode.update(folder for path in outlook.open for folder in above(path)
                                if folder not in self.held and not is_folder(host.get(folder)))
        outlook.open.update(folder for path in list(outlook.open) for folder in above(path)
                            if not is_folder(outlook.tree.get(folder)) or folder in outlook.any_mode)
        return outlook

    @staticmethod
    def _lay_over(outlook, path, held, host):
        now = host.get(path)
        outlook.tree[path] = held.new
        if held.is_open or any(host.get(source) != file for source, file in held.sources):
            outlook.open.add(path)
        elif now == held.base:
            pass
        elif ignored_unit(path) or held.is_linked or held.sources:
            outlook.open.add(path)
        elif merged := merge_files(held.base, held.new, now):
            outlook.tree[path] = merged
        elif now != held.new:
            outlook.open.add(path)
            if is_regular(now) and is_regular(held.new) and surely_conflict(held.base, held.new, now):
                outlook.conflicts.add(path)

    def _check_folders(self, outlook, path, host):
        for folder in above(path):
            file, held = outlook.tree.get(folder), self.held.get(folder)
            if is_folder(file) or (held and path not in outlook.tree):
                continue
            if file or held or ignored_unit(folder):
                outlook.open.add(folder)
            elif path in outlook.tree:
                outlook.tree[folder] = FOLDER, ""
                outlook.any_mode.add(folder)

    def step(self, label, start, end, touched, is_late):
        """Seals what a guest did. `start` is a Start, and `end` is its tree afterwards.

        `is_late` tells that the host may change before the seal, which then cannot read the bases.
        """
        moved = {end[path].origin for path in touched if path in end and end[path].origin != path}
        changes = {}
        for path in touched:
            old, now, file = start.held.get(path), self.held.get(path), end.get(path)
            new, base = plain(file), plain(start.host.get(path))
            sources = ()
            if file and file.origin:
                earlier = start.held.get(file.origin)
                sources = earlier.sources if earlier else ()
                if file.origin != path and is_regular(start.host.get(file.origin)):
                    sources += (file.origin, plain(start.host[file.origin])),
            is_open = any(are_related(path, top) for top in start.outlook.open) or (
                bool(file and file.origin) and start.outlook.is_open(file.origin))
            if now is not old:
                is_plain = now and file and not (now.is_open or now.sources or now.is_linked or sources)
                new = is_plain and file.links == 1 and merge_files(plain(start.tree.get(path)), new, now.new)
                new = new or None
                is_open |= not new or now.base != base or (
                    len({start.tree[path].mode, file.mode, now.new[0]}) == 3)
            others = [name for name in {*self.held, *start.held} if self.held.get(name) is not start.held.get(name)]
            is_open |= any(name != path and are_related(path, name) for name in others)
            is_linked = bool(file) and is_regular(file) and file.links > 1
            is_nothing = new == base and not (is_open or is_linked or sources or is_regular(new) or (is_late and new))
            is_unread = is_regular(base) and (path in moved or (old and old.base_time) or (
                is_late and (not file or file.origin != path or "^" in base[1])))
            base_time = (old and old.base_time or start.host[path].mtime) if is_unread else None
            changes[path] = None if is_nothing else Held(base, new, sources, is_linked, is_open,
                                                         plain(start.tree.get(path)) == new, base_time)
        self.layers[label] = self.change(label, changes)
