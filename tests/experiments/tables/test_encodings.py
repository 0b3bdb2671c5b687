"""An encoding is named once, and never guessed."""

import pytest


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [("cp1252", ["grün", "weiß"]), ("gbk", ["女", "男"]), ("utf-16-le", ["é", "e"])],
)
def test_a_named_encoding_is_remembered_until_another_is_named(write, train, predicted, encoding, labels):
    write(("kind,y\n" + f"{labels[0]},first\n{labels[1]},second\n" * 20).encode(encoding))
    results = train(f"table.csv --test table.csv --encoding {encoding} --rate 0.1 --epochs 5 --eager")
    assert results["test"]["accuracy"] == 1
    for saved_as, flag in ((encoding, ""), ("utf-8", "--encoding utf-8"), ("utf-8-sig", "")):
        write("\n".join(["kind", *labels]).encode(saved_as), "new.csv")
        rows = predicted(f"model.safetensors new.csv --keep kind {flag}")
        assert [(row["kind"], row["prediction"]) for row in rows] == [
            (labels[0], "first"),
            (labels[1], "second"),
        ]


def test_a_file_in_another_encoding_than_in_training_names_the_cause(write, train, refused):
    write(("größe,y\n" + "grün,first\nblau,second\n" * 20).encode("cp1252"))
    train("table.csv --encoding cp1252 --epochs 1 --eager")
    write("größe,y\ngrün,first\n", "new.csv")
    assert "pass --encoding if the file is not in cp1252" in refused("predict model.safetensors new.csv")
    write("größe,y\nblau,first\ngrün,first\n".encode("cp1252") + "Á".encode(), "new.csv")
    assert "line 4, character 2: this is not cp1252 text" in refused("predict model.safetensors new.csv")
