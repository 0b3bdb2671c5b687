"""Loading GPT-2's published weights into our `GPT`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tinygrad_hw import Tensor

from .gpt import GPT

_SIZES = ("vocab_size", "n_positions", "n_embd", "n_head", "n_layer")

_OUR_NAMES = {
    "wte": "tokens",
    "wpe": "positions",
    "h": "blocks",
    "ln_1": "attention_norm",
    "attn": "attention",
    "c_attn": "query_key_value",
    "ln_2": "mlp_norm",
    "c_fc": "0",
    "ln_f": "norm",
}

# Stored causal masks, and a second copy of the token matrix.
_NOT_WEIGHTS = (".attn.bias", ".attn.masked_bias", "lm_head.weight")

# Settings for which `GPT` has only GPT-2's own choice.
_FIXED = {
    "model_type": "gpt2",
    "activation_function": "gelu_new",
    "layer_norm_epsilon": 1e-5,
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "tie_word_embeddings": True,
}


def from_gpt2(config: Mapping[str, Any], weights: Mapping[str, Tensor]) -> GPT:
    """The model that a Hugging Face `config.json` and `model.safetensors` describe."""
    for name, ours in _FIXED.items():
        if config.get(name, ours) != ours:
            raise ValueError(f"this model's {name} is {config[name]!r}, but GPT needs GPT-2's, {ours!r}")
    if missing := [size for size in _SIZES if size not in config]:
        raise ValueError(f"the configuration lacks {', '.join(missing)}; pass all of a GPT-2's config.json")
    model = GPT(*(config[size] for size in _SIZES))
    model.load_state_dict(
        {
            _our_key(key): weight.T if ".c_" in key else weight  # GPT-2's linear layers are (in, out).
            for key, weight in weights.items()
            if not key.endswith(_NOT_WEIGHTS)
        }
    )
    return model


def _our_key(key: str) -> str:
    key = key.removeprefix("transformer.").replace("attn.c_proj", "attn.output").replace("c_proj", "2")
    return ".".join(_OUR_NAMES.get(part, part) for part in key.split("."))
