"""Writing a file so that no crash leaves half of it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` only if the block ends well."""
    draft = path.with_name(f".{os.urandom(16).hex()}{path.suffix}")  # Writers choose a format by the suffix.
    try:
        yield draft
        with draft.open("r+b") as written:
            os.fsync(written.fileno())  # Or else a power cut could keep the new name and lose the contents.
        draft.replace(path)
    except OSError as error:
        if str(error.filename) == str(draft):  # The caller has never heard of the draft.
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        draft.unlink(missing_ok=True)
