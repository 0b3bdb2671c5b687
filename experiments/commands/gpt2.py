"""`tinygrad-hw gpt2`: published weights in our own GPT class, checked against `transformers`."""

from __future__ import annotations

import importlib
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

import tinygrad_hw as tg
from tinygrad_hw.models import from_gpt2

from ..training import predict
from ..trials.storage import read_json
from .options import Length, Prompt, Seed, Temperature

TOLERANCE = 1e-3


def gpt2(
    source: Annotated[
        str, typer.Option("--model", help="A GPT-2 on huggingface.co, or a folder that holds one.")
    ] = "distilbert/distilgpt2",
    prompt: Prompt = "The derivative of a function tells us",
    length: Length = 30,
    temperature: Temperature = 0.8,
    seed: Seed = 0,
) -> None:
    """Load DistilGPT2 into our GPT, continue a text, and compare the logits with those of transformers."""
    try:
        torch, transformers = map(importlib.import_module, ("torch", "transformers"))
    except ImportError as error:
        raise ValueError(f"this command needs {error.name}: pip install torch transformers") from error
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    config, weights = (
        transformers.utils.cached_file(source, f) for f in ("config.json", "model.safetensors")
    )
    if config is None or weights is None:
        raise ValueError(
            f"{source} needs a config.json and a model.safetensors; give --model a GPT-2's folder"
        )
    model = from_gpt2(read_json(Path(config)), tg.load(weights))
    print(f"Loaded {sum(parameter.size for parameter in model.parameters()):,} parameters from {source}\n")

    tg.manual_seed(seed)
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    tokens = tokenizer.encode(prompt)
    tokens += model.generate(tokens, length, temperature)
    print(tokenizer.decode(tokens), end="\n\n")

    batch = [tokens[-model.context :]]
    with torch.no_grad():
        theirs = transformers.GPT2LMHeadModel.from_pretrained(source).float()(torch.tensor(batch)).logits
    difference = np.abs(predict(model, batch) - theirs.numpy()).max()
    print(f"Largest difference from transformers, over {theirs.numel():,} logits: {difference:.1e}")
    if not difference <= TOLERANCE:
        raise ValueError(f"the logits differ by more than {TOLERANCE}; is {source} a plain GPT-2?")
