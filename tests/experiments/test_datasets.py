import hashlib

import numpy as np
import pytest

from tinygrad_hw.experiments import datasets
from tinygrad_hw.experiments.datasets import Dataset
from tinygrad_hw.experiments.datasets.downloads import local_copy
from tinygrad_hw.experiments.datasets.preparation import Scaling, stratified_folds


def test_the_digits_ship_in_the_package():
    digits = datasets.load_digits()
    assert digits.x.shape == (1797, 64) and (digits.x.min(), digits.x.max()) == (0, 16)
    assert set(digits.y) == set(range(10))


@pytest.mark.parametrize(
    "remote",
    [datasets.HEART, datasets.INCOME, datasets.ISOLET_TRAIN, datasets.ISOLET_TEST, datasets.SHAKESPEARE],
)
def test_the_hashes_are_those_of_the_real_files(needs, remote):
    needs(remote)
    assert hashlib.sha256(local_copy(remote).read_bytes()).hexdigest() == remote.checksum


def test_letters_are_numbered_from_0(made_up_data):
    train, test = datasets.load_isolet()
    assert (train.x.shape, test.x.shape) == ((78, 617), (52, 617))
    assert train.y[:26].tolist() == list(range(26))


ROW = "1," * 13


def test_a_missing_category_of_income_becomes_0(made_up_data):
    (made_up_data / "income.csv").write_text(f"names\r\n7,#N/A,,{ROW[4:]}1\r\n")
    assert datasets.load_income().x[0, :4].tolist() == [7, 0, 0, 1]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("", "no rows"),
        ("1,2,0", "3 columns, not 14"),
        (f"{ROW}0\n{ROW}yes", "'yes'"),
        (f"{ROW}0\n1,0", "number of columns changed"),
        (f"{ROW}0\n{ROW}2", "line 3 needs .* from 0 to 1"),
        (f"nan,{ROW[2:]}0", "line 2 needs finite numbers"),
    ],
)
def test_a_damaged_file_is_named_with_its_fault(made_up_data, rows, cause):
    (made_up_data / "heart.csv").write_text(f"names\n{rows}")
    with pytest.raises(ValueError, match=rf"heart\.csv: .*{cause}"):
        datasets.load_heart()


def test_scaling_comes_from_the_training_rows_and_survives_constant_columns():
    train, new = np.array([[-4.0, 0, 0.1], [2, 0, 0.1], [2, 0, 0.1]]), [8, 3, 0.2]
    np.testing.assert_allclose(Scaling.by_largest(train, np.float64)(new), [2, 3, 2])
    np.testing.assert_allclose(Scaling.standard(train, np.float64)(new), [8 / 8**0.5, 3, 0.1])


def test_folds_hold_out_each_row_once_and_share_the_classes():
    data = Dataset(np.arange(50)[:, None], np.repeat([0, 1], [40, 10]))
    folds = stratified_folds(data, 5, seed=0)
    assert sorted(row for _, held_out in folds for row in held_out.x[:, 0]) == list(range(50))
    for train, held_out in folds:
        assert sorted([*train.x[:, 0], *held_out.x[:, 0]]) == list(range(50))
        assert np.bincount(held_out.y).tolist() == [8, 2]
        assert (held_out.y == (held_out.x[:, 0] >= 40)).all()
    assert set(folds[0][1].x[:, 0]) != set(stratified_folds(data, 5, seed=1)[0][1].x[:, 0])
