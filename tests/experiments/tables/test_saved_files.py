"""Models and checkpoints of earlier formats. Release 0.1.0 wrote those in tables_v1, from the rows below."""

import pytest

import tinygrad_hw as tg
from tinygrad_hw.experiments.tables.checkpoint import TableCheckpoint

X = [i / 20 for i in range(200)]
TARGETS = {
    "rare": ["yes" if i > 150 and i % 4 == 0 else "no" for i in range(200)],
    "kind": ["c" if i > 150 and i % 4 == 0 else "ab"[i > 70] for i in range(200)],
    "amount": [max(i - 120, 0) / 4 for i in range(200)],
}


@pytest.mark.parametrize("is_resumed", [False, True])
@pytest.mark.parametrize(
    ("target", "column", "ends", "classes"),
    [
        ("rare", "probability_yes", [0.0274394865, 0.305357401], {"no"}),
        ("kind", "probability_c", [0.0016818189, 0.104030796], {"a", "b"}),
        ("amount", "prediction", [-7.568854413350278, 13.266046539143025], None),
    ],
)
def test_the_releases_files_get_no_new_threshold_and_no_clipping(
    samples, write, train, predicted, is_resumed, target, column, ends, classes
):
    write([["x", target], *zip(X, TARGETS[target], strict=True)])
    suffix = ".safetensors.checkpoint" if is_resumed else ".safetensors"
    write((samples / "tables_v1" / f"{target}{suffix}").read_bytes(), f"model{suffix}")
    if is_resumed:
        train("table.csv --hidden 0 --rate 0.05 --epochs 8 --eager --resume")
    rows = predicted("model.safetensors table.csv")
    assert [float(row[column]) for row in (rows[0], rows[-1])] == pytest.approx(ends, rel=1e-4)
    assert classes is None or {row["prediction"] for row in rows} == classes


@pytest.mark.parametrize("is_resumed", [False, True])
def test_the_releases_files_see_no_dates_and_match_codes_by_spelling(
    samples, write, train, predicted, is_resumed
):
    rows = [
        [f"2021-03-{i % 9 + 1:02}", 20210301 + i % 7, ("-200", "-200.0", i)[min(i % 6, 2)], i / 8]
        for i in range(60)
    ]
    write([["day", "sold", "x", "y"], *rows])
    suffix = ".safetensors.checkpoint" if is_resumed else ".safetensors"
    write((samples / "tables_v1" / f"dated{suffix}").read_bytes(), f"model{suffix}")
    if is_resumed:
        train("table.csv --hidden 0 --rate 0.05 --epochs 8 --eager --missing -200 --resume")
    answers = [float(row["prediction"]) for row in predicted("model.safetensors table.csv")]
    assert answers[:3] == pytest.approx([3.206748, 2.725763, 1.130538], rel=1e-4)


def test_a_model_of_format_3_still_predicts(samples, write, predicted):
    write((samples / "table_model_v3.safetensors").read_bytes(), "old.safetensors")
    write("x,größe\n1,groß\n6,groß\n9.9,groß\n".encode("cp1252"))
    assert [row["prediction"] for row in predicted("old.safetensors table.csv")] == ["a", "b", "c"]


def test_a_model_of_format_1_still_predicts(samples, write, predicted, refused):
    write((samples / "table_model_v1.safetensors").read_bytes(), "old.safetensors")
    write("weight,colour,noise\n150,red,\n150,green,0.5\n")
    rows = predicted("old.safetensors table.csv")
    assert [row["prediction"] for row in rows] == ["Yes", "No"]
    assert [float(row["probability_Yes"]) for row in rows] == pytest.approx(
        [0.999247915, 0.00169562739], rel=1e-5
    )

    state = tg.load("old.safetensors")
    for changed, named in (
        ({**state, "format_version": 4}, "model format 4"),
        ({**state, "features": {}}, "damaged"),
        (state["weights"], "not a model"),
    ):
        tg.save(changed, "other.safetensors")
        assert named in refused("predict other.safetensors table.csv")


def test_a_model_of_format_2_still_predicts(samples, write, predicted):
    write((samples / "table_model_v2.safetensors").read_bytes(), "old.safetensors")
    write("sold,weight,colour\n5/3/21 10:00,150,red\n2021-05-03T23:30Z,-200.0,green\n")
    answers = [float(row["prediction"]) for row in predicted("old.safetensors table.csv")]
    assert answers == pytest.approx([221.45800207426078, 175.5436572609318], rel=1e-5)


@pytest.mark.parametrize("version", [1, 2])
def test_a_stopped_regression_goes_on_with_its_own_split(samples, write, train, version):
    write([["x", "y"], *([i % 7, i / 8] for i in range(60))])
    write(
        (samples / f"regression_checkpoint_v{version}.safetensors").read_bytes(),
        "model.safetensors.checkpoint",
    )
    losses = train("table.csv --hidden 2 --epochs 3 --eager --resume")["history"]["validation_loss"]
    assert losses == pytest.approx(
        {1: [1.400111, 1.396374, 1.392473], 2: [1.426838, 1.421624, 1.415451]}[version], rel=1e-4
    )  # Those of an unbroken run.


def test_a_checkpoint_of_format_1_is_read(samples):
    saved = TableCheckpoint(samples / "table_checkpoint_v1.safetensors", resume=True).load({})
    assert set(saved) == {"network", "optimizer", "best", "history"} and len(saved["history"]["loss"]) == 1
