"""Writing a file so that no crash leaves half of it."""

from __future__ import annotations

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` only if the block ends well.

    A link stays a link, and a private file stays private.
    """
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise OSError(errno.EINVAL, "it is a device or a pipe; name a plain file", str(path))
    real = Path(os.path.realpath(path))
    draft = real.with_name(f".{os.urandom(16).hex()}{path.suffix}")  # Writers choose a format by the suffix.
    try:
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())  # Or else a power cut could keep the new name and lose the contents.
        if real.is_file():
            shutil.copymode(real, draft)
        draft.replace(real)
    except OSError as error:
        if str(error.filename) == str(draft):  # The caller has never heard of the draft.
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: Path, contents: bytes) -> None:
    """Write a file so that an earlier one gives way only to a whole new one. Missing folders are made."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_bytes(contents)
