"""Other people's models, built small: results, gradients and buffers equal PyTorch's.

By default a few run. `TINYGRAD_HW_FULL=1` runs them all, and compiles each.
"""

import importlib.util
import os
import sys
from unittest.mock import MagicMock

import pytest

import tinygrad_hw as tg

torch = pytest.importorskip("torch")

FULL = bool(os.environ.get("TINYGRAD_HW_FULL"))
EAGER = {
    "BertForMaskedLM",
    "LlamaForCausalLM",
    "T5ForConditionalGeneration",
    "test_vit",
    "LSTM",
    "Transformer",
}
COMPILED = {"LlamaForCausalLM"}

WIDTHS = dict.fromkeys(["hidden_size", "d_model", "n_embd", "dim", "embedding_size"], 16)
INNER = dict.fromkeys(["intermediate_size", "d_ff", "hidden_dim", "encoder_ffn_dim", "decoder_ffn_dim"], 24)
DEPTHS = ["num_hidden_layers", "n_layer", "n_layers", "num_layers", "num_decoder_layers", "encoder_layers"]
HEADS = ["num_attention_heads", "n_head", "n_heads", "num_heads", "encoder_attention_heads"]
SMALL = {
    **WIDTHS,
    **INNER,
    **dict.fromkeys([*DEPTHS, "decoder_layers", "num_key_value_heads", "bos_token_id", "eos_token_id"], 1),
    **dict.fromkeys([*HEADS, "decoder_attention_heads"], 2),
    **{
        "vocab_size": 40,
        "head_dim": 8,
        "d_kv": 8,
        "num_local_experts": 3,
        "image_size": 32,
        "patch_size": 8,
        "pad_token_id": 0,
    },
}


def cases(names):
    return [name for name in names.split() if FULL or name in EAGER]


def check(agree, name, model, *args, **kwargs):
    ours = tg.from_torch(model, *args, **kwargs)
    agree(model, ours, *args, **kwargs)
    if FULL or name in COMPILED:
        agree(model, ours, *args, compiled=True, **kwargs)


def small(name):
    kind = getattr(pytest.importorskip("transformers"), name)
    defaults = kind.config_class().to_dict()
    settings = {key: value for key, value in SMALL.items() if key in defaults}
    settings |= {key: 0.0 for key, value in defaults.items() if "drop" in key and isinstance(value, float)}
    return kind(kind.config_class(**settings, decoder_start_token_id=1)).train()


@pytest.mark.filterwarnings("ignore::tinygrad_hw.FallbackWarning")
@pytest.mark.parametrize(
    "name",
    cases(
        "BertForMaskedLM DistilBertForMaskedLM DebertaV2ForMaskedLM GPT2LMHeadModel LlamaForCausalLM "
        "BloomForCausalLM MixtralForCausalLM T5ForConditionalGeneration BartForConditionalGeneration "
        "Gemma2ForCausalLM GPTNeoXForCausalLM MambaForCausalLM"
    ),
)
def test_language_models(agree, name):
    tokens = torch.randint(2, 40, (2, 6))
    mask = (torch.arange(6) < torch.tensor([[6], [4]])).long()
    check(agree, name, small(name), tokens, attention_mask=mask, labels=tokens.flip(1))


def test_a_compiled_model_returns_its_model_output(close):
    theirs, tokens = small("GPT2LMHeadModel"), torch.randint(2, 40, (2, 6))
    compiled = tg.jit(tg.from_torch(theirs, tokens))
    for batch in (tokens, tokens.flip(1)):
        result, expected = compiled(tg.tensor(batch.numpy())), theirs(batch)
        assert type(result) is type(expected) and list(result) == list(expected) and result.loss is None
        close(result.logits, expected.logits)
        close(result[0], expected.logits)
        close(result.past_key_values.layers[0].keys, expected.past_key_values.layers[0].keys)


@pytest.fixture
def timm(monkeypatch):
    """timm imports torchvision, which these models never use, and whose build must match PyTorch's."""
    if importlib.util.find_spec("torchvision") is None:
        for part in ("", ".datasets", ".ops.misc", ".transforms", ".transforms.functional"):
            absent = MagicMock(FrozenBatchNorm2d=type("FrozenBatchNorm2d", (torch.nn.Module,), {}))
            monkeypatch.setitem(sys.modules, f"torchvision{part}", absent)
    return pytest.importorskip("timm")


@pytest.mark.parametrize("name", cases("test_vit test_resnet test_efficientnet test_convnext test_nfnet"))
def test_timm(agree, timm, name):
    settings = {"img_size": 32, "depth": 1} if name == "test_vit" else {}
    check(
        agree,
        name,
        timm.create_model(name, num_classes=3, **settings).double(),
        torch.randn(4, 3, 32, 32).double(),
    )


@pytest.mark.parametrize("name", cases("LSTM GRU RNN Transformer"))
def test_pytorchs_sequence_layers(agree, name):
    x = torch.randn(5, 2, 8)
    if name == "Transformer":
        mask = torch.nn.Transformer.generate_square_subsequent_mask(5)
        check(agree, name, torch.nn.Transformer(8, 2, 1, 1, 16, dropout=0.0), x, -x, tgt_mask=mask)
    else:
        check(agree, name, getattr(torch.nn, name)(8, 6, num_layers=2, bidirectional=True), x)
