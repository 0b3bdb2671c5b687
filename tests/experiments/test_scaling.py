"""The model of many cores, on plans whose answers are plain."""

import pytest

import tinygrad_hw as tg
from tinygrad_hw.experiments.benchmark import scaling
from tinygrad_hw.experiments.benchmark.workloads import workloads


def modelled(function, cores, *arguments):
    return scaling.model(scaling.plan_of(lambda: tg.jit(function)(*arguments), cores), cores)


def test_a_small_step_is_all_serial():
    assert modelled(lambda x: x + 1, 8, tg.ones(10)) == (1, 0, 1)


def test_a_large_map_keeps_every_core_busy_with_one_barrier():
    assert modelled(tg.tanh, 8, tg.ones(2**20)) == (0, 1, pytest.approx(8))


def test_a_scan_that_is_divided_has_one_barrier_and_no_more_busy_cores_than_rows():
    def run(h, w, items):
        return tg.scan(lambda h, item: ((h @ w).tanh() + item, item), h, items)[0]

    _, barriers, busy_cores = modelled(run, 8, tg.ones(4, 64), tg.ones(64, 64), tg.ones(500))
    assert barriers == 1 and 3 < busy_cores <= 4


def test_a_call_that_compiles_nothing_is_refused():
    with pytest.raises(ValueError, match="compiled nothing"):
        scaling.plan_of(lambda: None, 8)


def test_the_command_writes_its_table_between_the_markers(monkeypatch, tmp_path):
    monkeypatch.setattr(scaling, "ARCHITECTURES", {})
    monkeypatch.setattr(scaling, "STEPS", ["tiny_mlp"])
    monkeypatch.setattr(scaling, "workloads", lambda: workloads()[:1])
    page = tmp_path / "page.md"
    page.write_text("before\n<!-- scaling -->\nold\n<!-- /scaling -->\nafter\n")
    scaling.main(page)
    text = page.read_text()
    assert text.startswith("before\n<!-- scaling -->\n\nA model, not a measurement")
    assert "| tiny_mlp | 100.0% | 0 | 1.0 |" in text and "old" not in text and text.endswith("-->\nafter\n")
