import json
import os
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.core import tree
from tinygrad_hw.io.weights import OUTLINE_KEY, VERSION_KEY


@pytest.fixture
def path(tmp_path):
    return tmp_path / "weights.safetensors"


def network(hidden=4):
    return nn.Sequential(nn.Linear(3, hidden), nn.BatchNorm1d(hidden), nn.Linear(hidden, 2))


def plain(state):
    return tree.map_leaves(lambda x: (x.dtype, x.tolist()) if isinstance(x, tg.Tensor) else x, state)


def write_by_hand(path, dtype, shape, data):
    header = json.dumps({"w": {"dtype": dtype, "shape": shape, "data_offsets": [0, len(data)]}}).encode()
    path.write_bytes(struct.pack("<Q", len(header)) + header + data)


def test_a_model_comes_back_with_its_buffers_in_order(path):
    trained, fresh = network(), network()
    trained(tg.randn(8, 3))
    tg.save(trained.state_dict(), str(path))
    assert list(tg.load(path)) == list(trained.state_dict())
    fresh.load_state_dict(tg.load(str(path)))
    assert plain(fresh.state_dict()) == plain(trained.state_dict())


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "i4", "i8", "f2", "f4", "f8", ">f4"])
def test_every_dtype_and_layout_comes_back(path, dtype):
    grid = np.arange(6).reshape(2, 3).astype(dtype)
    arrays = [grid, grid.T, grid[:, ::-2], grid[0, 1, ...], grid[:0], np.broadcast_to(grid[1], (2, 3))]
    tg.save(arrays, path)
    for found, array in zip(tg.load(path), arrays, strict=True):
        np.testing.assert_array_equal(found, array.astype(array.dtype.newbyteorder("=")), strict=True)


def test_containers_keys_and_plain_values_keep_their_types(path):
    shared = tg.tensor([1.0, np.inf], requires_grad=True)
    state = {0: shared, "0.": (shared, [None, True, 2, -np.inf, "é"]), "tensor": "x", "dict": {}, 1.5: ()}
    tg.save(state, path)
    assert plain(tg.load(path)) == plain(state)
    tg.save(shared * 2, path)
    assert tg.load(path).tolist() == [2, np.inf] and not tg.load(path).requires_grad


@pytest.mark.parametrize("wrap", [lambda step: step, tg.jit], ids=["eager", "compiled"])
def test_a_resumed_run_continues_exactly(path, wrap):
    x = tg.randn(8, 3)

    def new_run():
        model = network()
        optimizer = optim.AdamW(model.parameters())
        schedule = optim.lr_scheduler.OneCycleLR(optimizer, 0.1, total_steps=10)

        def step():
            optimizer.zero_grad()
            (loss := model(x).square().mean()).backward()
            optimizer.step()
            schedule.step()
            return loss

        return [model, optimizer, schedule], wrap(step)

    (parts, step), (resumed_parts, resumed_step) = new_run(), new_run()
    step(), step()
    tg.save([part.state_dict() for part in parts], path)
    for part, state in zip(resumed_parts, tg.load(path), strict=True):
        part.load_state_dict(state)
    assert [resumed_step().item() for _ in range(3)] == [step().item() for _ in range(3)]


def test_a_file_of_format_version_1_opens():
    state = tg.load(Path(__file__).parent / "samples" / "v1.safetensors")
    assert plain(state) == {
        "model": {"weight": (np.float32, [[1, 2]]), "bias": (np.float32, [0.5])},
        "state": {0: {"step": (np.int64, 7)}},
        "settings": [{"betas": (0.9, 0.999), "name": None}],
    }


def test_a_later_format_is_refused(path):
    safetensors.numpy.save_file({}, path, {VERSION_KEY: "3"})
    with pytest.raises(
        ValueError, match=r"weights\.safetensors has format version 3, .* reads up to version 2"
    ):
        tg.load(path)


def test_other_programs_read_our_files_and_we_read_theirs(path):
    state = network().state_dict()
    tg.save(state, path)
    safetensors.numpy.save_file(safetensors.numpy.load_file(path), path, {"format": "pt"})
    assert plain(tg.load(path)) == plain(state)


def test_bfloat16_widens_and_float8_is_refused(path):
    write_by_hand(path, "BF16", [1, 3], struct.pack("<3H", 0x3F80, 0xC020, 0x7F80))
    assert plain(tg.load(path)) == {"w": (np.float32, [[1, -2.5, np.inf]])}
    write_by_hand(path, "F8_E4M3", [1], b"\0")
    with pytest.raises(ValueError, match=r"w in .* has dtype F8_E4M3"):
        tg.load(path)


def test_a_file_cut_anywhere_is_refused(path):
    tg.save(nn.Linear(2, 1).state_dict(), path)
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"weights\.safetensors is cut short"):
            tg.load(path)


@pytest.mark.parametrize("outline", ['{"tensor": "other"}', "null", "{", '{"list": 3}'])
def test_tensors_that_disagree_with_the_metadata_are_refused(path, outline):
    safetensors.numpy.save_file({"w": np.ones(1)}, path, {VERSION_KEY: "1", OUTLINE_KEY: outline})
    with pytest.raises(ValueError, match="do not match its metadata"):
        tg.load(path)


def test_what_is_not_a_safetensors_file_is_named(path):
    with pytest.raises(FileNotFoundError, match=r"weights\.safetensors"):
        tg.load(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("data.pkl", "")
    with pytest.raises(ValueError, match=r"as torch\.save writes"):
        tg.load(path)


@pytest.mark.parametrize(
    ("other", "fault"),
    [
        (lambda: network(5), r"0.weight has shape \(5, 3\), but the model's is \(4, 3\)"),
        (lambda: nn.Sequential(nn.Linear(3, 4)), "2.bias is missing"),
        (lambda: nn.Sequential(*network(), nn.Linear(2, 2)), "3.bias is not in the model"),
    ],
)
def test_weights_that_do_not_fit_change_nothing(path, other, fault):
    model = network()
    before = plain(model.state_dict())
    tg.save(other().state_dict(), path)
    with pytest.raises(ValueError, match=fault):
        model.load_state_dict(tg.load(path))
    assert plain(model.state_dict()) == before


@pytest.mark.parametrize(
    ("state", "fault"),
    [
        ({"model": nn.ReLU()}, r"model, of type ReLU: pass its state_dict\(\)"),
        ({"a": [{1, 2}]}, "a.0, of type set"),
        ({(1, 2): 0}, r"the key \(1, 2\)"),
        ({"z": np.array(["a"])}, "z, of dtype <U1"),
        ({"a.b": np.ones(1), "a": {"b": np.ones(1)}}, "'a.b', since that name is taken"),
        ({"__metadata__": np.ones(1)}, "that name is taken"),
    ],
)
def test_what_cannot_be_saved_is_named_and_nothing_is_written(path, state, fault):
    with pytest.raises((TypeError, ValueError), match=fault):
        tg.save(state, path)
    assert not list(path.parent.iterdir())


def test_a_failed_write_keeps_the_old_file_and_leaves_no_draft(path, monkeypatch):
    tg.save({"epoch": 1}, path)

    def full_disk(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        tg.save({"epoch": 2}, path)
    assert tg.load(path) == {"epoch": 1} and list(path.parent.iterdir()) == [path]


def test_folders_are_made_and_never_replaced(tmp_path):
    tg.save({}, tmp_path / "runs" / "empty")
    with pytest.raises(OSError) as caught:
        tg.save({}, tmp_path / "runs")
    assert caught.value.filename == str(tmp_path / "runs") and tg.load(tmp_path / "runs" / "empty") == {}


def test_loaded_tensors_do_not_depend_on_the_file(path):
    tg.save({"w": tg.ones(1000)}, path)
    loaded = tg.load(path)["w"]
    path.write_bytes(b"")
    loaded += 1
    assert loaded.sum().item() == 2000


def test_saving_inside_a_compiled_step_is_refused(path):
    with pytest.raises(tg.TraceError):
        tg.jit(lambda x: tg.save({"x": x}, path))(tg.ones(2))
    assert not path.exists()


def test_a_files_name_is_not_taken_for_weights():
    with pytest.raises(TypeError, match=r"tg.load\(path\)"):
        tg.nn.Linear(2, 2).load_state_dict("weights.safetensors", strict=False)
