"""`tg.fft` against SciPy, which has NumPy's meanings and the Hermitian transforms along several axes too."""

import numpy as np
import pytest
import scipy.fft
import scipy.signal

import tinygrad_hw as tg
from tinygrad_hw.testing import check_gradients

KINDS = ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]
OPTIONS = {
    "": [{}, {"n": 3, "axis": 0, "norm": "ortho"}, {"n": 8, "axis": -2, "norm": "forward"}, {"n": 1}],
    "2": [{}, {"s": (3, 7), "norm": "forward"}, {"axes": (2, 0), "norm": "ortho"}],
    "n": [{}, {"s": (-1, 4)}, {"s": (2, 5), "axes": (1, 0), "norm": "ortho"}, {"axes": (1,)}],
}
CALLS = [(kind + form, options) for kind in KINDS for form in OPTIONS for options in OPTIONS[form]]


def signal(name, dtype=np.float64, shape=(3, 4, 5)):
    real, imag = np.random.default_rng(0).standard_normal((2, *shape), dtype)
    return real if name.startswith(("rfft", "ihfft")) else real + 1j * imag


@pytest.mark.parametrize(("name", "options"), CALLS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_values_and_dtypes(name, options, dtype):
    x = signal(name, dtype)
    expected = getattr(scipy.fft, name)(x, **options)
    actual = getattr(tg.fft, name)(x, **options).numpy()
    np.testing.assert_allclose(actual, expected, atol=200 * np.finfo(dtype).eps, strict=True)


@pytest.mark.parametrize("name", KINDS)
def test_second_derivatives(name):
    def transform(x):
        return abs(getattr(tg.fft, name + "2")(x, s=(2, 5))) ** 2

    check_gradients(transform, signal(name, shape=(3, 4)), order=2)


def test_numpy_dispatches_and_pytorchs_keyword_is_taken():
    x = tg.tensor(signal("rfft"), requires_grad=True)
    spectrum = np.fft.rfft2(x, axes=(0, 1))
    assert spectrum.requires_grad and tg.array_equal(spectrum, tg.fft.rfft2(x, dim=(0, 1)))
    assert tg.array_equal(np.fft.ifft(x, 4, 1), tg.fft.ifft(x, n=4, dim=1))
    assert tg.array_equal(tg.fft.fftn(x, dim=1), tg.fft.fft(x, axis=1))


def test_vmap_keeps_the_axis():
    x = tg.tensor(signal("rfft"))
    mapped = tg.vmap(lambda case: tg.fft.irfft(tg.fft.rfft(case, axis=0), 3, axis=0))(x)
    np.testing.assert_allclose(mapped, tg.fft.irfft(tg.fft.rfft(x, axis=1), 3, axis=1))


@pytest.mark.parametrize("n", [1, 4, 5])
def test_frequencies_and_shifts(n):
    for name in ("fftfreq", "rfftfreq"):
        np.testing.assert_allclose(getattr(tg.fft, name)(n, 0.5), getattr(np.fft, name)(n, 0.5), rtol=1e-6)
    x = np.arange(3 * n).reshape(3, n)
    for name in ("fftshift", "ifftshift"):
        for axes in (None, 1, (0, -1)):
            np.testing.assert_array_equal(getattr(tg.fft, name)(x, axes), getattr(np.fft, name)(x, axes))


def test_integers_and_empty_batches():
    assert tg.fft.fft(tg.arange(4)).dtype == np.complex128
    assert tg.fft.rfft(tg.ones(0, 6)).shape == (0, 4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: tg.fft.fft(x, 0), "at least one point"),
        (lambda x: tg.fft.fft(x, -1), "at least one point"),
        (lambda x: tg.fft.irfft(x[:, :1]), "at least one point"),
        (lambda x: tg.fft.fft(x, norm="unit"), "norm must be"),
        (lambda x: tg.fft.fft(x, axis=2), "out of bounds"),
        (lambda x: tg.fft.fft2(x, s=(2,)), "a length for each"),
        (lambda x: tg.fft.fftn(x, axes=0, dim=1), "pass only one"),
        (lambda x: tg.fft.rfft(x * 1j), "real signal"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(tg.ones(2, 3))


@pytest.mark.parametrize("name", ["hann", "hamming", "blackman", "bartlett", "kaiser"])
@pytest.mark.parametrize("length", [0, 1, 2, 9])
@pytest.mark.parametrize("periodic", [False, True])
def test_windows(name, length, periodic):
    kind = (name, 12.0) if name == "kaiser" else name
    expected = scipy.signal.get_window(kind, length, periodic) if length else []
    np.testing.assert_allclose(getattr(tg, f"{name}_window")(length, periodic), expected, atol=1e-7)


@pytest.mark.parametrize("wrap", [lambda function: function, tg.jit], ids=["eager", "compiled"])
def test_stft_transforms_each_frame_and_istft_undoes_it(wrap):
    x, window = signal("rfft", shape=(2, 50)), tg.hann_window(16, dtype=np.float64)

    @wrap
    def both(x):
        spectra = tg.stft(x, 16, 4, window=window)
        return spectra, tg.istft(spectra, 16, 4, window=window, length=50)

    spectra, again = both(tg.tensor(x))
    np.testing.assert_allclose(spectra[..., 3], np.fft.rfft(x[:, 4:20] * window.numpy()), atol=1e-13)
    np.testing.assert_allclose(again, x, atol=1e-13)
    with pytest.raises(tg.CheckError, match="overlap"):
        wrap(tg.istft)(spectra, 16, 16, window=window)
