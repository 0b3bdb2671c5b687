"""Results as JSON files that carry a format version."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tinygrad_hw.io import write_whole

FORMAT_VERSION = 1


def write_record(path: Path, record: Mapping[str, Any]) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION, **record}, indent=1, allow_nan=False)
    write_whole(path, f"{text}\n".encode())


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise ValueError(f"{path} is not valid JSON ({error}); mend or remove it") from error
    if not isinstance(content, dict):
        raise ValueError(f"{path} does not hold a JSON object; mend or remove it")
    return content


def read_record(path: Path) -> dict[str, Any]:
    """What `write_record` was given."""
    record = read_json(path)
    if (version := record.pop("format_version", None)) != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, but this tinygrad_hw reads version {FORMAT_VERSION}; "
            "use the release that wrote it, or move the file away"
        )
    return record
