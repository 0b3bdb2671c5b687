"""Writing to tensors, directly and through views."""

import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw.testing import check_gradients


def test_in_place_operators_keep_the_handle_and_its_dtype():
    x = alias = tg.ones(2)
    x += np.ones(2)
    x *= 3
    x.sub_(2).div_(2).clamp_(max=1.5)
    assert x is alias
    np.testing.assert_array_equal(alias.numpy(), np.float32([1.5, 1.5]), strict=True)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[0],
        lambda x: x.T[:, 0],
        lambda x: x.reshape(-1),
        lambda x: x.data[0],
        lambda x: x[None].squeeze()[0],
    ],
)
def test_a_write_through_a_view_reaches_its_base(view):
    x = tg.zeros(2, 2)
    view(x)[1] = 5
    assert x.tolist() == [[0, 5], [0, 0]]


@pytest.mark.parametrize(
    "copy",
    [tg.copy, tg.tensor, lambda x: x.flatten(), lambda x: x[[0, 1]], lambda x: x[:, [0]], lambda x: x + 0],
)
def test_a_write_to_a_copy_stays_there(copy):
    x = tg.zeros(2, 2)
    copy(x)[0] = 5
    assert not x.any()


def test_writes_are_differentiated():
    def function(x, v):
        h = x.sin()
        h[0][1:] *= v
        h.T[0] += v
        h[h > 0.5] = v[0]
        return h * h

    assert check_gradients(function, tg.randn(2, 3), tg.randn(2), order=2).elements == 8


def test_a_tracked_leaf_is_written_only_outside_the_graph():
    w = tg.ones(2, requires_grad=True)
    for target in (w, w[:1]):
        with pytest.raises(RuntimeError, match="no_grad"):
            target -= 1
    with tg.no_grad():
        w -= 0.5
    w.data -= 0.25
    w.data[0] = 3
    (w * w).sum().backward()
    assert w.is_leaf and w.grad.tolist() == [6, 0.5]


def test_an_unrecorded_write_keeps_the_history():
    x = tg.tensor([0.4, 1.6], requires_grad=True)
    h = 2 * x
    with tg.no_grad():
        h.copy_(h.floor())
    (h * h).sum().backward()
    assert x.grad.tolist() == [0, 12]


def test_a_written_probability_forgets_its_logits():
    p = tg.zeros(2).sigmoid()
    p[0] = 1
    np.testing.assert_allclose(p.log().numpy(), [0, -np.log(2)], rtol=1e-6)


def test_a_probability_keeps_the_logits_that_it_was_made_from():
    z = tg.zeros(2)
    p = z.softmax()
    z[0] = 9
    np.testing.assert_allclose(p.log().numpy(), -np.log(2), rtol=1e-6)


def test_a_tensor_shares_nothing_with_arrays():
    array = np.zeros(2)
    made = [
        tg.tensor(array),
        tg.asarray(array),
        tg.copy(array),
        tg.reshape(array, 2),
        tg.zeros(2).copy_(array),
    ]
    array += 1
    for tensor in made:
        np.asarray(tensor)[0] = 1
        assert not tensor.any()
