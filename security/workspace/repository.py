"""A workspace's history as a bare git repository.

The git program never looks at a workspace: it would skip what a .gitignore names, and run what the configuration
of a nested repository tells it to.
"""

import os
import time
from collections.abc import Iterator, Mapping

from dulwich.diff_tree import tree_changes
from dulwich.object_store import DiskObjectStore, commit_tree_changes
from dulwich.objects import Blob, Commit, ObjectID, Tree

from security.sandbox.box import MIB
from security.workspace.space import Space, replace_file

Version = tuple[int, str]  # A git mode and a blob's id.


class Repository:
    def __init__(self, space: Space) -> None:
        self._folder = space.history
        if not (self._folder / "HEAD").exists():
            for folder in ("objects/pack", "objects/info", "refs/heads"):
                (self._folder / folder).mkdir(parents=True, exist_ok=True)
            replace_file(self._folder / "HEAD", b"ref: refs/heads/main\n")
        self._store = DiskObjectStore(
            self._folder / "objects", loose_compression_level=1, pack_compression_level=1, fsync_object_files=True
        )
        self._batch: dict[bytes, Blob] = {}
        self._batched = 0

    def close(self) -> None:
        self._store.close()

    def add(self, content: bytes) -> str:
        blob = Blob.from_string(content)
        self._batch[blob.id] = blob
        self._batched += len(content)
        if self._batched > 32 * MIB:
            self._flush()
        return blob.id.decode()

    def read(self, blob: str) -> bytes:
        return self._store[ObjectID(blob.encode())].as_raw_string()

    def commit(self, parent: str, changes: Mapping[str, Version | None], message: str) -> str:
        self._flush()
        tree = self._commit(parent).tree if parent else Tree()
        gone = [(os.fsencode(path), None, None) for path, version in changes.items() if not version]
        made = [(os.fsencode(path), new[0], ObjectID(new[1].encode())) for path, new in changes.items() if new]
        # Removals go first, since a folder may have become a file.
        tree = commit_tree_changes(self._store, tree, gone) if gone else tree
        commit = Commit()
        commit.tree = commit_tree_changes(self._store, tree, made)
        commit.parents = [ObjectID(parent.encode())] if parent else []
        commit.author = commit.committer = b"OpenSpider <openspider@localhost>"
        commit.author_time = commit.commit_time = int(time.time())
        commit.author_timezone = commit.commit_timezone = 0
        commit.message = message.encode()
        self._store.add_object(commit)
        replace_file(self._folder / "refs/heads/main", commit.id + b"\n", durable=False)
        return commit.id.decode()

    def message(self, commit: str) -> str:
        return self._commit(commit).message.decode()

    def changes(self, commit: str) -> Iterator[tuple[str, Version | None, Version | None]]:
        """Each path that a commit changed, with what it was and what it became."""
        found = self._commit(commit)
        before = self._commit(found.parents[0].decode()).tree if found.parents else None
        for change in tree_changes(self._store, before, found.tree, change_type_same=True):
            old, new = (entry and (entry.mode, entry.sha.decode()) for entry in (change.old, change.new))
            yield os.fsdecode(next(entry.path for entry in (change.old, change.new) if entry)), old, new

    def _commit(self, commit: str) -> Commit:
        found = self._store[ObjectID(commit.encode())]
        assert isinstance(found, Commit)
        return found

    def _flush(self) -> None:
        """Many objects go into one pack, which is one flush to disk."""
        if len(self._batch) > 16:
            self._store.add_objects([(blob, None) for blob in self._batch.values()])
        else:
            for blob in self._batch.values():
                self._store.add_object(blob)
        self._batch, self._batched = {}, 0
