"""The benchmark's parts, on small sizes. Nothing here depends on how long anything takes."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import typer

from tinygrad_hw.compiler.codegen import native
from tinygrad_hw.experiments.benchmark import __main__ as benchmark
from tinygrad_hw.experiments.benchmark import machine, page, small, timing, wide
from tinygrad_hw.experiments.benchmark.architectures import ARCHITECTURES
from tinygrad_hw.experiments.benchmark.engines import ENGINES, IN_BY_OUT, prepare
from tinygrad_hw.experiments.benchmark.timing import Timing
from tinygrad_hw.experiments.benchmark.workloads import workloads


@pytest.mark.parametrize("row", [0, 1, 4, 6])
def test_our_three_interfaces_compute_the_same_losses(row):
    work = replace(workloads(seed=3)[row], steps=3)
    eager, *compiled = ([float(x) for x in prepare(engine, work)(3)] for engine in ("eager", "call", "loop"))
    np.testing.assert_allclose(compiled, [eager, eager], rtol=1e-4)


def test_a_seed_draws_odd_sizes():
    sizes = [size for work in workloads(seed=5) for size in work.shape]
    assert all(size % 2 for size in sizes) and workloads(5) == workloads(5) != workloads(6)


def test_the_speed_up_is_over_the_fastest_peer_in_its_better_layout():
    timings = dict.fromkeys(ENGINES, Timing(8.0, 0, 0))
    timings |= {"call": Timing(2.0, 0, 0), f"lax.scan{IN_BY_OUT}": Timing(3.0, 0, 0)}
    assert small.speedup(small.best_layouts(timings)) == 1.5


def seconds(steps):
    return {engine: Timing(step, 0.5, 0) for engine, step in zip(wide.ENGINES, steps, strict=True)}


@pytest.mark.parametrize("name", ["gcn", "pinn"])
def test_an_architecture_trains_alike_compiled_and_eager(name):
    eager, compiled = ([float(x) for x in prepare(e, ARCHITECTURES[name])(3)] for e in ("eager", "call"))
    np.testing.assert_allclose(compiled, eager, rtol=1e-4)
    assert eager[2] < eager[0]


def test_the_wide_table_takes_the_faster_pytorch():
    results = {"gpt": seconds([0.001, 0.016, 0.004, 0.002]), "pinn": seconds([0.001, 0.002, 0.008, 0.009])}
    assert wide.speed_table(results).splitlines()[2:] == [
        "| gpt | 1.00 | 16.00 | 4.00 | 2.00 | **2.00x** | 0.25x |",
        "| pinn | 1.00 | 2.00 | 8.00 | 9.00 | **8.00x** | 4.00x |",
        "| geometric mean |  |  |  |  | **4.00x** | 1.00x |",
    ]


def test_the_rate_of_products_is_a_share_of_that_of_blas():
    text = wide.cost_table({"pinn": seconds([0.05, 1, 1, 1])}, {"pinn": 4e9}, blas=200e9)
    assert text.endswith("| 4 | 80 | 40% | 0.5 s | 0.5 s |")


def test_losses_must_agree_unless_they_are_random_and_must_always_be_finite():
    different = {"call": [1.0, 0.5], "PyTorch": [1.0, 0.51]}
    timing.check_losses(ARCHITECTURES["unet"], different)
    with pytest.raises(AssertionError, match="PyTorch on GPT"):
        timing.check_losses(ARCHITECTURES["gpt"], different)
    with pytest.raises(AssertionError, match="nan"):
        timing.check_losses(ARCHITECTURES["unet"], {"call": [np.nan], "PyTorch": [np.nan]})


def test_engines_take_turns_after_their_losses_are_checked(monkeypatch):
    calls = []
    monkeypatch.setattr(timing, "fresh_process", ThreadPoolExecutor)
    monkeypatch.setattr(timing, "_start", lambda engine, work: calls.append(engine) or ([1.0], 0.5))
    turns = iter([1.0, 20.0, 9.0, 10.0, 2.0, 90.0])
    monkeypatch.setattr(timing, "_turn", lambda steps: (next(turns), 7))
    timings = timing.compare(ARCHITECTURES["pinn"], ["a", "b"], rounds=3)
    assert calls == ["a", "b"] and timings == {"a": Timing(2.0, 0.5, 7), "b": Timing(20.0, 0.5, 7)}


def test_suites_and_rows_are_chosen_by_name():
    assert benchmark.chosen_rows([]) == {"wide": wide.ROWS, "spectral": ("fno2d", "s4d"), "small": small.ROWS}
    assert benchmark.chosen_rows(["moe", "small", "gpt"]) == {"wide": ("gpt", "moe"), "small": small.ROWS}
    with pytest.raises(typer.BadParameter, match=r"no gtp\. .*gpt"):
        benchmark.chosen_rows(["gtp"])


def test_only_a_whole_suite_rewrites_its_section_of_the_page(tmp_path, monkeypatch):
    figure = page.chart(["a"], {"x": [1.0], "y": [2.0]}, "speed-up")
    monkeypatch.setattr(wide, "run", lambda rows, rounds: page.Report("fresh", figure))
    path, old = tmp_path / "page.md", "above\n<!-- wide -->\nstale\n<!-- /wide -->\nbelow\n"
    path.write_text(old)
    benchmark.main(["gpt"], path)
    assert path.read_text() == old
    benchmark.main(["wide"], path)
    text = path.read_text()
    assert text.startswith("above\n<!-- wide -->\n") and text.endswith("fresh\n\n<!-- /wide -->\nbelow\n")
    assert "stale" not in text and (tmp_path / "images" / "performance-wide.png").exists()


@pytest.mark.skipif("+avx2" not in native.host().features.split(","), reason="this processor has no AVX2")
def test_the_limit_to_avx2_reaches_fresh_processes(monkeypatch):
    monkeypatch.setattr(native, "host", native.host)  # So that it is put back.
    with mock.patch.dict(os.environ):
        machine.limit_to_avx2()
        with machine.fresh_process() as process:
            assert "256-bit vectors" in process.submit(machine.describe).result()
            assert process.submit(os.getenv, "ATEN_CPU_CAPABILITY").result() == "avx2"
