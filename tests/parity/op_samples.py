"""Runs PyTorch's own samples of each op through our function, method and in-place method of that name.

python tests/parity/op_samples.py              what is missing, refused or different, for every op
python tests/parity/op_samples.py 'fft|median' the same for the ops that match, with more detail
"""

import collections
import dataclasses
import functools
import random
import re
import sys
import types
import warnings

import numpy as np
import torch
from torch.testing._internal.common_methods_invocations import op_db

import tinygrad_hw as tg

DTYPES = (torch.float64, torch.float32, torch.int64, torch.bool, torch.complex128)
CLEAR_ERRORS = (TypeError, ValueError, IndexError, NotImplementedError)
OPS = {op.full_name: op for op in op_db}


@dataclasses.dataclass
class Outcome:
    """What one spelling of an op did with one sample."""

    op: str
    form: str  # "function", "method", "in place", or the name of an alias.
    dtype: str
    args: tuple
    kwargs: dict
    process: object  # It leaves out of the results what is arbitrary, such as a vector's sign.
    verdict: str = (
        "agrees"  # Or "raises", "crashes", or what differs: "shape", "dtype", "values", "gradient".
    )
    detail: str = ""
    is_repeatable: bool = True  # Or else it is random, and only its shapes and dtypes are compared.

    @property
    def differs(self):
        return self.verdict not in ("agrees", "raises")

    @property
    def call(self):
        def brief(x):
            return f"{str(x.dtype)[6:]}{list(x.shape)}" if torch.is_tensor(x) else x

        return f"{walk(brief, self.args)} {walk(brief, self.kwargs) or ''}".replace("'", "")

    def __str__(self):
        return f"{self.op} ({self.form}) {self.call}: {self.verdict}: {' '.join(self.detail.split())[:200]}"


def walk(function, nested):
    if isinstance(nested, dict):
        return {key: walk(function, value) for key, value in nested.items()}
    if isinstance(nested, list | tuple):
        return (list if isinstance(nested, list) else tuple)(walk(function, part) for part in nested)
    return function(nested)


def leaves(nested):
    found = []
    walk(found.append, nested)
    return found


def to_numpy(x):
    if torch.is_tensor(x):
        return x.detach().resolve_conj().resolve_neg().numpy()
    return x.detach().numpy() if isinstance(x, tg.Tensor) else np.asarray(x)


def to_ours(x):
    if torch.is_tensor(x):
        return tg.tensor(to_numpy(x), requires_grad=x.requires_grad)
    if isinstance(x, torch.dtype):
        return torch.empty(0, dtype=x).numpy().dtype
    return str(x) if isinstance(x, torch.device) else x


def fresh(x):
    return x.detach().clone().requires_grad_(x.requires_grad) if torch.is_tensor(x) else x


def _is_wrapper(function):
    return isinstance(function, types.FunctionType) and "testing" in function.__module__


def rebound(function, library):
    """A function from PyTorch's tests, in which `torch` means `library` and no seed is set."""
    if not _is_wrapper(function):
        return function
    names = {
        name: function.__globals__[name] for name in function.__code__.co_names & function.__globals__.keys()
    }
    names |= {"torch": library, "wrapper_set_seed": lambda op, *args, **kwargs: op(*args, **kwargs)}
    return types.FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)


def lookup(root, name):
    return functools.reduce(lambda holder, part: getattr(holder, part, None), name.split("."), root)


def forms(op):
    """Our spellings of an op, each beside PyTorch's."""
    found = {}

    def add(form, ours, theirs):
        if _is_wrapper(theirs):  # It puts the arguments in the order of the samples.
            ours, theirs = ours and rebound(theirs, tg), rebound(theirs, torch)
        if callable(ours) and theirs:
            found[form] = ours, theirs

    method, in_place = (lookup(tg.Tensor, name) for name in (op.name, op.name + "_"))
    if hasattr(torch.Tensor, op.name) and not callable(lookup(torch, op.name)):
        add("method", method, op.op)
    else:
        add("function", lookup(tg, op.name) or (_is_wrapper(op.op) and (method or in_place)), op.op)
    add("method", method, op.method_variant)
    add("in place", in_place, op.inplace_variant)
    if "in place" in found:
        found["in place"] = tuple(map(_on_copy, found["in place"]))
    for alias in op.aliases:
        add(alias.name, lookup(tg, alias.name), alias.op)
    return found


def _on_copy(method):
    def call(x, *args, **kwargs):
        x = x.clone()
        method(x, *args, **kwargs)
        return x

    return call


def samples(op, dtype, limit):
    """All of an op's samples, or so many from all over its list."""
    if not op.supports_dtype(dtype, "cpu"):
        return []
    torch.manual_seed(0)
    random.seed(0)
    np.random.seed(0)
    tracked = op.supports_autograd and dtype in (torch.float64, torch.complex128)
    tracked = tracked and dtype in op.supported_backward_dtypes("cpu")
    found = list(op.sample_inputs_func(op, "cpu", dtype, tracked))
    return random.sample(found, limit) if limit and limit < len(found) else found


def weighted_sum(library, results):
    """With fixed, unequal weights."""
    generator = np.random.default_rng(0)
    total = 0
    for result in results:
        array = to_numpy(result)
        if array.dtype.kind not in "fc":
            continue
        for part in (result.real, result.imag) if array.dtype.kind == "c" else (result,):
            weights = np.asarray(generator.uniform(0.5, 1.5, array.shape))
            total = total + (part * library.tensor(weights)).sum()
    return total


def gradients(library, results, inputs):
    total = weighted_sum(library, results)
    if getattr(total, "requires_grad", False):
        total.backward()
    return [np.zeros_like(to_numpy(x)) if x.grad is None else to_numpy(x.grad) for x in inputs]


def run(op, library, function, sample, convert):
    """The results as arrays, and a function that gives the gradients."""
    args, kwargs = walk(convert, ((sample.input, *sample.args), sample.kwargs))
    result = function(*args, **kwargs)
    inputs = [x for x in leaves((args, kwargs)) if getattr(x, "requires_grad", False)]
    if inputs or re.search("svd|eig", op.name):
        result = rebound(sample.output_process_fn_grad, library)(result)
    results = [x for x in leaves(result) if x is not None]
    return [to_numpy(x) for x in results], lambda: gradients(library, results, inputs) if inputs else []


def mismatch(ours, theirs, is_single):
    rtol, atol = (1e-3, 1e-4) if is_single else (1e-6, 1e-8)
    for position, (a, b) in enumerate(zip(ours, theirs, strict=True)):
        wrong = ~np.isclose(a, b, rtol, atol, equal_nan=True)
        if a.dtype.kind == "c":  # Which part of an overflow is NaN depends on the order of the arithmetic.
            wrong &= np.isfinite(a) | np.isfinite(b)
        if wrong.any():
            return f"#{position} has {a[wrong][:3]} for {b[wrong][:3]}, in {wrong.sum()} of {wrong.size}"
    return ""


def compare(op, ours, theirs, sample):
    """A verdict and its detail, or None where PyTorch itself refuses the sample or NumPy cannot hold it."""
    before = torch.get_rng_state()
    try:
        wanted, their_gradients = run(op, torch, theirs, sample, fresh)
        walk(to_ours, (sample.input, sample.args, sample.kwargs))
    except (RuntimeError, TypeError, ValueError, IndexError):
        return None
    is_arbitrary = op.has_nondeterministic_output or "empty" in op.name
    is_arbitrary = is_arbitrary or not torch.equal(before, torch.get_rng_state())
    try:
        got, our_gradients = run(op, tg, ours, sample, to_ours)
        if [x.shape for x in got] != [x.shape for x in wanted]:
            return "shape", f"{[x.shape for x in got]} for {[x.shape for x in wanted]}"
        operands = [x for x in leaves((sample.input, sample.args, sample.kwargs)) if torch.is_tensor(x)]
        is_single = any(x.dtype in (np.float16, np.float32, np.complex64) for x in [*got, *wanted])
        is_single = is_single or any(x.dtype == torch.float32 for x in operands)
        if not is_arbitrary:
            if detail := mismatch(got, wanted, is_single):
                return "values", detail
            try:
                wanted_gradients = their_gradients()
            except RuntimeError:
                wanted_gradients = None
            if wanted_gradients and (detail := mismatch(our_gradients(), wanted_gradients, is_single)):
                return "gradient", detail
        for a, b in zip(got, wanted, strict=True):
            if a.dtype != b.dtype:
                return "dtype", f"{a.dtype} for {b.dtype}"
    except CLEAR_ERRORS as error:
        return "raises", f"{type(error).__name__}: {error}"
    except Exception as error:
        if isinstance(error, AttributeError) and error.obj is tg:  # A wrapper needs what we lack.
            return None
        return "crashes", f"{type(error).__name__}: {error}"
    return "agrees", "", not is_arbitrary


def outcomes(op, limits=None):
    """For each sample, the outcome of each form. `limits` caps the samples of each dtype."""
    spellings = forms(op)
    found = []
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        for dtype in DTYPES if spellings else ():
            for sample in samples(op, dtype, limits and limits[dtype]):
                call = (
                    str(dtype)[6:],
                    (sample.input, *sample.args),
                    sample.kwargs,
                    sample.output_process_fn_grad,
                )
                verdicts = {
                    form: compare(op, *pair, sample)
                    for form, pair in spellings.items()
                    if form not in ("method", "in place") or torch.is_tensor(sample.input)
                }
                found.append([Outcome(op.full_name, form, *call, *v) for form, v in verdicts.items() if v])
    return [each for each in found if each]


def is_had(by_sample):
    """We have an op if one of its forms agrees on most samples of the first dtype that PyTorch takes."""
    first = [each for each in by_sample if each[0].dtype == by_sample[0][0].dtype]
    agreeing = collections.Counter(x.form for each in first for x in each if x.verdict == "agrees")
    return max(agreeing["function"], agreeing["method"]) > len(first) / 2


def report(listed, pattern=None):
    chosen = [op for name, op in OPS.items() if re.search(pattern or "", name)]
    missing, weak = [], []
    for op in chosen:
        by_sample = outcomes(op)
        if not is_had(by_sample):
            (weak if by_sample else missing).append(op.full_name)
        groups = collections.defaultdict(list)
        for outcome in leaves(by_sample):
            is_telling = pattern or outcome.differs or op.full_name in weak
            if outcome.verdict != "agrees" and is_telling and not listed(outcome):
                kind = re.sub(r"[\W\d]+", "", outcome.detail)[:40] if not outcome.differs else outcome.dtype
                groups[outcome.verdict, kind].append(outcome)
        for group in groups.values():
            print("DIFFERS" if group[0].differs else "refused", f"{len(group)}x", group[0], flush=True)
    print("\nMissing:", *missing, "\n\nAgreeing on at most half of their samples:", *weak)
    print(f"\nWe have {len(chosen) - len(missing) - len(weak)} of {len(chosen)} ops.")


if __name__ == "__main__":
    from differences import listed

    torch.set_num_threads(1)
    report(listed, *sys.argv[1:])
