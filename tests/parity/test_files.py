"""Weights and optimiser state, through files to PyTorch and back."""

import pytest

import tinygrad_hw as tg


def network(nn):
    return nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.Flatten(), nn.Linear(8, 3)).double()


def test_weights_go_to_pytorch_and_back(torch, tmp_path, to_torch, assert_same):
    from safetensors.torch import load_file, save_file

    ours, theirs, x = network(tg.nn), network(torch.nn), tg.randn(5, 1, 4, 4, dtype=tg.float64)
    tg.save(ours.state_dict(), tmp_path / "ours")
    theirs.load_state_dict(load_file(tmp_path / "ours"))
    assert_same(ours(x), theirs(to_torch(x)))

    save_file(theirs.state_dict(), tmp_path / "theirs")
    (fresh := network(tg.nn)).load_state_dict(tg.load(tmp_path / "theirs"))
    assert_same(fresh.eval()(x), theirs.eval()(to_torch(x)))


def test_pytorchs_own_state_can_be_saved(torch, tmp_path, assert_same):
    model = torch.nn.Linear(2, 2)
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.ones(2)).sum().backward()
    optimizer.step()
    tg.save(state := [model.state_dict(), optimizer.state_dict()], tmp_path / "run")
    assert_same(tg.load(tmp_path / "run"), state)


def test_bfloat16_is_read_and_a_pickle_is_not(torch, tmp_path, assert_same):
    from safetensors.torch import save_file

    weights = {"w": torch.linspace(-3, 3, 50).bfloat16()}
    save_file(weights, tmp_path / "half")
    assert_same(tg.load(tmp_path / "half")["w"], weights["w"].float())
    torch.save(weights, tmp_path / "pickled")
    with pytest.raises(ValueError, match=r"torch\.save"):
        tg.load(tmp_path / "pickled")
