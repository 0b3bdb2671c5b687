"""The data sets of the demo and the studies, as arrays."""

from __future__ import annotations

import gzip
import hashlib
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .downloads import Remote, fetch

_ISOLET = "https://raw.githubusercontent.com/dfm/ml-class/caf15e49c32d9ed6e68d20b101880b8ea1a9d783/dataset"
_HEART = (
    "https://raw.githubusercontent.com/serzaxlucifer/Binary-Classifier-2-Hidden-Layers-"
    "/8c5cd1b24e05139ba2d5a1131461a60ee8a0960f/Datasets"
)

ISOLET_TRAIN = Remote(
    "isolet1+2+3+4.data",
    f"{_ISOLET}/isolet1%2B2%2B3%2B4.data",
    "aa935cc98ec22ee689aa5b2ddf1fdce074692f7016f0255f0982df133ccbab38",
)
ISOLET_TEST = Remote(
    "isolet5.data",
    f"{_ISOLET}/isolet5.data",
    "d3409bb424f2bf9a68d0d07d4824b1d776b430d2e49c1207f00502a9e2f2a899",
)
HEART = Remote(
    "heart.csv",
    f"{_HEART}/dataset.csv",
    "8da251a775051dc89795e2dd78115b503217b75eaab1057665a29df46980fca1",
)
INCOME = Remote(
    "income.csv",
    f"{_HEART}/dataset2.csv",
    "1a650ccaa6334b14c94fcf9ef6fc9835737cc4bba8ce0b564dd4063fb9a095bd",
)
SHAKESPEARE = Remote(
    "tinyshakespeare.txt",
    "https://raw.githubusercontent.com/karpathy/char-rnn"
    "/6f9487a6fe5b420b7ca9afb0d7c078e37c1d1b4e/data/tinyshakespeare/input.txt",
    "86c4e6aa9db7c042ec79f339dcb96d42b0075e16b8fc2e86bf0ca57e2dc565ed",
)
MNIST = [
    Remote(f"mnist/{name}", f"https://storage.googleapis.com/cvdf-datasets/mnist/{name}", checksum, "MD5")
    for name, checksum in (
        ("train-images-idx3-ubyte.gz", "f68b3c2dcbeaaa9fbdd348bbdeb94873"),
        ("train-labels-idx1-ubyte.gz", "d53e105ee54ea40749a09fcbcd1e9432"),
        ("t10k-images-idx3-ubyte.gz", "9fb629c4189551a2d022fa330f9573f3"),
        ("t10k-labels-idx1-ubyte.gz", "ec29112dd5afa0611ce80d1b7f02629c"),
    )
]


@dataclass(frozen=True)
class Dataset:
    """Rows of features, each with a class from 0 up. Indexing selects rows."""

    x: NDArray[Any]
    y: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Dataset:
        return Dataset(self.x[rows], self.y[rows])

    def fingerprint(self) -> str:
        return hashlib.sha256(self.x.tobytes() + self.y.tobytes()).hexdigest()[:16]


def load_digits() -> Dataset:
    """UCI's 8x8 handwritten digits (Alpaydin), which ship in the package. Pixels run from 0 to 16."""
    with resources.as_file(resources.files(__package__) / "digits.csv.gz") as path:
        return _read(path, features=64, labels=range(10))


def load_heart() -> Dataset:
    """UCI Heart Disease (Janosi, Steinbrunn, Pfisterer, Detrano), recoded on Kaggle, shuffled by Malik."""
    return _read(fetch(HEART), features=13, labels=range(2), header_lines=1)


def load_income() -> Dataset:
    """UCI Adult (Becker, Kohavi), as recoded by Malik.

    Its categories are numbered from 1, and some are missing. Those become a category of their own, 0.
    """
    return _read(fetch(INCOME), features=14, labels=range(2), header_lines=1, cell=_zero_if_missing)


def load_isolet() -> tuple[Dataset, Dataset]:
    """The training and test rows of UCI's spoken letters (Cole, Fanty). Class 0 is A."""
    train, test = (
        _read(fetch(file), features=617, labels=range(1, 27)) for file in (ISOLET_TRAIN, ISOLET_TEST)
    )
    return train, test


def load_mnist() -> tuple[Dataset, Dataset]:
    """The training and test rows of MNIST (LeCun, Cortes, Burges). Images are 1 x 28 x 28, from 0 to 1."""
    paths = [fetch(file) for file in MNIST]
    return _read_mnist(*paths[:2]), _read_mnist(*paths[2:])


def load_shakespeare() -> str:
    """A million characters of Shakespeare's plays, collected by Andrej Karpathy."""
    with _reading(path := fetch(SHAKESPEARE)):
        return path.read_text(encoding="utf-8-sig")


def _read_mnist(images_path: Path, labels_path: Path) -> Dataset:
    images, labels = _read_idx(images_path, (28, 28)), _read_idx(labels_path, ())
    with _reading(labels_path):
        if len(labels) != len(images) or labels.max() > 9:
            raise ValueError(f"it needs a label from 0 to 9 for each of the {len(images)} images")
    return Dataset(images[:, None] / np.float32(255), labels.astype(np.int64))


def _read_idx(path: Path, row_shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """An IDX file holds a type code, the size of each axis, and then the bytes."""
    axes = 1 + len(row_shape)
    with _reading(path):
        content = gzip.decompress(path.read_bytes())
        code, rows, *shape = np.frombuffer(content, ">u4", count=1 + axes).tolist()
        if code != 0x800 + axes or not rows or tuple(shape) != row_shape:
            raise ValueError(f"it is not an IDX file of bytes with rows of shape {row_shape}")
        return np.frombuffer(content, np.uint8, offset=4 + 4 * axes).reshape(rows, *row_shape)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """A user's own copy has passed no hash check, so it may hold anything."""
    try:
        yield
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        cause = str(error).partition(";")[0].rstrip(".")  # What follows is advice on calling NumPy.
        raise ValueError(f"cannot read {path}: {cause}; mend it, or remove it to get a fresh copy") from error


def _zero_if_missing(cell: str) -> float:
    return 0.0 if cell.strip() in ("", "#N/A") else float(cell)


def _read(
    path: Path,
    features: int,
    labels: range,
    header_lines: int = 0,
    cell: Callable[[str], float] | None = None,
) -> Dataset:
    with _reading(path):
        with warnings.catch_warnings(action="ignore"):  # NumPy only warns of an empty file.
            table = np.loadtxt(
                path,
                delimiter=",",
                comments=None,
                converters=cell,
                skiprows=header_lines,
                ndmin=2,
                encoding="utf-8-sig",
            )
        if not len(table):
            raise ValueError("it has no rows")
        if table.shape[1] != features + 1:
            raise ValueError(f"it has {table.shape[1]} columns, not {features + 1}")
        if not (sound := np.isfinite(table).all(axis=1) & np.isin(table[:, -1], labels)).all():
            raise ValueError(
                f"line {sound.argmin() + header_lines + 1} needs finite numbers, "
                f"and a last one from {labels[0]} to {labels[-1]}"
            )
    return Dataset(np.ascontiguousarray(table[:, :-1]), table[:, -1].astype(np.int64) - labels[0])
