"""`tinygrad-hw check`: gradient checks from the shell."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from .options import Seed
from .targets import Settings, Shapes, Target, described, example_inputs, load_target, parse_settings


def _flag(name: str, help: str) -> Any:
    return typer.Option(name, help=help)


def _without_our_line(error: Exception) -> str:
    """A target that is itself the faulty op was called from here, and from no line of the user's."""
    return re.sub(rf" at {re.escape(__file__)}:\d+", "", str(error))


def check(
    target: Target,
    shapes: Shapes = None,
    more_shapes: Annotated[
        list[str] | None, typer.Option("--shape", "--input", metavar="SHAPE", help="The same as a SHAPE.")
    ] = None,
    settings: Settings = None,
    signature: Annotated[
        str | None, typer.Option(help="Draw many inputs of these shapes, such as `(n,k),(k,m)`, or `()`.")
    ] = None,
    backward: Annotated[
        str | None, typer.Option(metavar="FILE.PY:NAME", help="The gradient of a plain NumPy TARGET.")
    ] = None,
    order: Annotated[int, typer.Option(min=1, max=4, help="Check derivatives up to this order.")] = 1,
    forward: Annotated[bool, _flag("--forward", "Check forward mode too.")] = False,
    compiled: Annotated[bool, _flag("--compiled", "Check compiled code too.")] = False,
    traced: Annotated[
        bool, _flag("--traced", "Check the engine's gradient of code that has its own.")
    ] = False,
    flow: Annotated[bool, _flag("--flow", "Check that every parameter receives a gradient.")] = False,
    independent: Annotated[bool, _flag("--independent", "Check that rows do not affect each other.")] = False,
    causal: Annotated[bool, _flag("--causal", "Check that no position on axis 1 sees a later one.")] = False,
    picture: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="On failure, draw the graph there with the fault marked."),
    ] = None,
    seed: Seed = 0,
) -> None:
    """Check the gradients of a model or function against finite differences, and name any faulty op."""
    from tinygrad_hw import testing

    shapes = [*(shapes or ()), *(more_shapes or ())]
    asked = {
        testing.check_gradient_flow: flow, testing.check_batch_independence: independent,
        testing.check_causality: causal,
    }  # fmt: skip
    if signature is not None and (shapes or any(asked.values())):
        raise ValueError(
            "--signature draws its own inputs, so it goes with no SHAPE, --flow, --independent or --causal"
        )
    function, inputs = (
        load_target(target, parse_settings(settings), seed),
        example_inputs(target, shapes, seed),
    )
    if signature is None and not inputs:
        raise ValueError(f"give a shape for each input of {target}, such as 8,13, or a --signature")
    options: dict[str, Any] = {"order": order, "seed": seed, "forward": forward, "compiled": compiled}
    options["traced"] = traced
    options["backward"] = None if backward is None else load_target(backward, seed=seed)
    try:
        if signature is None:
            print(testing.check_gradients(function, *inputs, **options))
        else:
            print(testing.check_property(function, signature, **options))
        for each in filter(asked.get, asked):
            print(each(function, *inputs, seed=seed))
    except testing.GradientError as error:
        print(f"FAILED: {_without_our_line(error)}")
        if picture is not None:
            error.draw().save(picture)
            print(f"Wrote {picture}")
        raise typer.Exit(1) from None
    except testing.InconclusiveError as error:
        print(f"UNDECIDED: {_without_our_line(error)}")
        raise typer.Exit(3) from None
    except Exception as error:
        raise ValueError(f"cannot check {target}: {described(error)}") from error
