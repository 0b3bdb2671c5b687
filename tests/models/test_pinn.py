import numpy as np

import tinygrad_hw as tg
from tinygrad_hw.models import Field, Laplacian


def test_the_field_is_0_on_the_edges_only():
    values = Field()(tg.tensor([[0, 0.3], [1, 0.3], [0.3, 0], [0.3, 1], [0.3, 0.3]])).tolist()
    assert values[:4] == [0] * 4 and values[4] != 0


def test_the_laplacian_is_the_limit_of_the_five_point_stencil():
    field, points, h = Field().double(), tg.rand(7, 2, dtype=tg.float64), 1e-4
    around = sum(field(points + step) for step in h * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]]))
    stencil = (around - 4 * field(points)) / h**2
    np.testing.assert_allclose(Laplacian(field)(points).detach(), stencil.detach(), atol=1e-5)
