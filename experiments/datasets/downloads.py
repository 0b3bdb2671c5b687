"""Finding a data file: in the user's own folder, in the cache, or by downloading it."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

FOLDER_VARIABLE = "TINYGRAD_HW_DATA"


class DownloadError(OSError):
    """A data file is not on this machine, and could not be fetched."""


@dataclass(frozen=True)
class Remote:
    name: str
    url: str
    checksum: str
    algorithm: str = "SHA-256"


def local_copy(remote: Remote) -> Path | None:
    """The file in the folder that `TINYGRAD_HW_DATA` names, if it is there."""
    folder = os.environ.get(FOLDER_VARIABLE)
    return path if folder and (path := Path(folder).expanduser() / remote.name).is_file() else None


def fetch(remote: Remote, cache: Path | None = None) -> Path:
    """The user's own copy as it is, or else one in the cache whose hash is right."""
    if path := local_copy(remote):
        return path
    import pooch

    cache = cache or Path(pooch.os_cache("tinygrad_hw"))
    known_hash = f"{remote.algorithm.replace('-', '').lower()}:{remote.checksum}"
    try:
        return Path(pooch.retrieve(remote.url, known_hash, remote.name, cache))
    except (OSError, ValueError) as error:
        raise DownloadError(
            f"could not download {remote.name} ({_cause(error, remote)}); save {remote.url} "
            f"as {cache / remote.name}, or under that name in a folder that {FOLDER_VARIABLE} points to"
        ) from error


def _cause(error: Exception, remote: Remote) -> str:
    """A few words, where the libraries give a paragraph."""
    if (response := getattr(error, "response", None)) is not None:
        return f"the server answered {response.status_code} {response.reason}"
    if not isinstance(error, OSError):
        return f"what arrived has the wrong {remote.algorithm} hash"
    return error.strerror or f"the connection failed: {type(error).__name__}"
