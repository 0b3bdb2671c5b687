"""The methods that change a tensor's own shape or history."""

import pytest

import tinygrad_hw as tg


@pytest.mark.parametrize("wrap", [lambda f: f, tg.jit])
def test_detach_in_place_cuts_a_carried_state(wrap):
    weight, hidden = tg.ones(1, requires_grad=True), tg.ones(1)

    @wrap
    def step():
        weight.grad = None
        hidden.detach_()
        hidden.copy_(hidden * weight * 2)
        hidden.sum().backward()

    for expected in (2, 4, 8):
        step()
        assert weight.grad.item() == hidden.item() == expected


def test_a_compiled_step_keeps_the_shapes_and_views_outside_it():
    x = tg.ones(2, 2)
    with pytest.raises(tg.TraceError, match="changes the shape"):
        tg.jit(lambda: x.unsqueeze_(0))()
    part = x[:]
    with pytest.raises(RuntimeError, match="without its underscore"):
        tg.jit(lambda: part.t_())()


def test_a_leaf_and_an_earlier_view_refuse():
    with pytest.raises(RuntimeError, match="no_grad"):
        tg.ones(2, requires_grad=True).unsqueeze_(0)
    x = tg.ones(2)
    part = x[:1]
    x.unsqueeze_(0)
    with pytest.raises(RuntimeError, match="Take the view again"):
        part.tolist()
