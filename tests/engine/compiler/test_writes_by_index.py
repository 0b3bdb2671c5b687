import pytest

import tinygrad_hw as tg


@pytest.mark.parametrize("index", [lambda i: i, lambda i: (i, i), lambda i: (slice(None), i)])
def test_a_write_by_index_stores_no_table_of_positions(index):
    def write(x, i):
        x = x.clone()
        x[index(i)] = tg.arange(3.0) if isinstance(index(i), tuple) else 7
        return x

    step, x, i = tg.jit(write), tg.randn(300, 300), tg.tensor([5, 299, 5])
    assert step(x, i).tolist() == write(x, i).tolist()
    assert sum(array.size for array in step.find((x, i), {})[0].program.own[:-2]) < 300
