"""The folder of compiled code. What it holds gets run, so it trusts only the user's own, whole files.

Processes need no lock: a file appears whole or not at all, and equal names have equal contents.
"""

from __future__ import annotations

import hashlib
import os
import stat
from contextlib import suppress
from pathlib import Path

VARIABLE = "TINYGRAD_HW_CACHE"
MAX_BYTES = 2**28  # Beyond this, the entries that were used longest ago are deleted.
MAX_ENTRY_BYTES = MAX_BYTES // 8

_SUFFIX = ".tgcode"  # The folder may hold the user's other files too.
_CHECKSUM_BYTES = hashlib.sha256().digest_size
# Do not wait on a pipe, nor follow a link.
_OPEN_FLAGS = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0)


class Folder:
    """The cache on disk, with one file for each key."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def open(cls) -> Folder | None:
        """None if the cache is turned off, cannot be made, or is open to other users."""
        if (name := os.environ.get(VARIABLE)) is None:
            import platformdirs

            name = os.path.join(platformdirs.user_cache_dir("tinygrad_hw", appauthor=False), "compiled")
        if not name:
            return None
        path = Path(os.path.expanduser(name))
        try:
            path.mkdir(0o700, parents=True, exist_ok=True)
            return cls(path) if _is_private(path.stat()) else None
        except OSError:
            return None

    def read(self, name: str) -> bytes | None:
        """An entry, unless it is missing, damaged or someone else's."""
        path = self.path / (name + _SUFFIX)
        try:
            with open(path, "rb", opener=lambda file, flags: os.open(file, flags | _OPEN_FLAGS)) as file:
                status = os.fstat(file.fileno())
                if not (_is_private(status) and stat.S_ISREG(status.st_mode) and status.st_size <= MAX_BYTES):
                    return None
                checksum, entry = file.read(_CHECKSUM_BYTES), file.read()
        except OSError:
            return None
        if checksum != _checksum(name, entry):
            return None
        with suppress(OSError):
            path.touch()
        return entry

    def write(self, name: str, entry: bytes) -> None:
        """Keep an entry if there is room and leave to. A failure costs only the time to compile again."""
        import tempfile

        if len(entry) > MAX_ENTRY_BYTES:
            return
        with suppress(OSError):
            self._make_room(len(entry) + _CHECKSUM_BYTES)
            # If this process is killed, the draft is in time deleted like any other entry.
            descriptor, draft = tempfile.mkstemp(_SUFFIX, "draft", self.path)
            try:
                with open(descriptor, "wb") as file:
                    file.write(_checksum(name, entry) + entry)
                os.replace(draft, self.path / (name + _SUFFIX))
            finally:
                Path(draft).unlink(missing_ok=True)

    def _make_room(self, needed: int) -> None:
        found: dict[Path, os.stat_result] = {}
        for path in self.path.glob("*" + _SUFFIX):
            with suppress(FileNotFoundError):  # Another process is making room too.
                found[path] = path.lstat()
        total = needed
        for path in sorted(found, key=lambda path: -found[path].st_mtime_ns):
            total += found[path].st_size
            if total > MAX_BYTES:
                path.unlink(missing_ok=True)


def _checksum(name: str, entry: bytes) -> bytes:
    """It covers the name, so that one step's file cannot pass for another's."""
    return hashlib.sha256(name.encode() + entry).digest()


def _is_private(status: os.stat_result) -> bool:
    """Whether no other user can write to it. Windows keeps a user's own folders so, and has no such bits."""
    if os.name == "nt":
        return True
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
