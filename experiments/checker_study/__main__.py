"""`python -m tinygrad_hw.experiments.checker_study`: the figures for the gradient checker."""

from __future__ import annotations

import importlib.util
from collections import Counter
from typing import Annotated

import typer

from ..commands.options import Seed
from ..commands.terminal import print_table, progress_bar
from . import frameworks
from . import trials as trials
from .peers import CHECKERS


def main(
    examples: Annotated[int, typer.Option(min=0, help="How many to draw for the true rules.")] = 100_000,
    faults: Annotated[bool, typer.Option(help="Plant faults in every rule.")] = True,
    peers: Annotated[
        bool, typer.Option("--peers", help="Try PyTorch's and JAX's checkers and rules too.")
    ] = False,
    seed: Seed = 0,
) -> None:
    """Measure the gradient checker: the planted faults that it catches, and its false alarms."""
    if peers and not all(map(importlib.util.find_spec, ("torch", "jax"))):
        raise typer.BadParameter("--peers needs PyTorch and JAX: pip install torch jax")
    missed = 0
    if faults:
        planted = [fault for op in trials.true_rules() for fault in trials.faults(op, seed)]
        counts = [
            trials.tally(checker, planted) for checker in list(CHECKERS.values())[: None if peers else 1]
        ]
        totals = Counter(fault.kind for fault in planted)
        rows = [[kind, totals[kind], *(count[kind] for count in counts)] for kind in trials.FAULTS]
        rows.append(["true rule, failed", len(planted), *(count["false alarms"] for count in counts)])
        print(f"Planted {len(planted)} faults in the rules of {len({f.example.op for f in planted})} ops")
        print_table(["fault", "cases", *list(CHECKERS)[: len(counts)]], rows)
        missed = len(planted) - sum(counts[0][kind] for kind in totals)
    for name, framework in frameworks.FRAMEWORKS.items() if faults and peers else ():
        table = frameworks.tally(framework(), seed=seed)
        print(f"Planted faults in {len(frameworks.RULES)} custom rules written in {name}")
        rows = [[row, count["cases"], count["ours"], count["theirs"]] for row, count in table.items()]
        print_table(["fault", "cases", "tinygrad_hw", name], rows)
    verdicts: Counter[str] = Counter()
    with progress_bar("True rules", examples) as advance:
        for example, verdict in trials.false_alarms(examples, seed):
            verdicts[verdict if verdict in ("right", "undecided") else "wrong"] += 1
            if verdict != "right":
                print(f"{example.op.name}: {verdict} on {example.call}", flush=True)
            advance(verdicts.total())
    print(
        f"{verdicts.total():,} examples of {len(trials.true_rules())} true rules: "
        f"{verdicts['wrong']} false alarms, {verdicts['undecided']} undecided"
    )
    if missed or verdicts["wrong"]:
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(main)
