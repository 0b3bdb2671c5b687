"""Writes docs/gallery.md and its pictures: `python -m tinygrad_hw.experiments.gallery`.

Each picture is made by running the very code that the page shows.
"""

from __future__ import annotations

import contextlib
import re
import textwrap
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

import tinygrad_hw as tg

from .gallery_models import MODELS, Exhibit

INTRODUCTION = """# Gallery

This page shows what `tg.draw` can do, with the code for each picture. Open a picture by itself to see its
tooltips. [Drawing graphs](drawing.md) explains the shapes and the options.

`python -m tinygrad_hw.experiments.gallery` writes the page and its pictures, by running the code shown.
"""

EXHIBITS = [
    *MODELS,
    Exhibit(
        "A scalar expression",
        "This is one neuron and its squared error, drawn after `backward()`.",
        """
        x = tg.tensor(2.0, requires_grad=True, name="x")
        w = tg.tensor(-3.0, requires_grad=True, name="w")
        b = tg.tensor(6.5, requires_grad=True, name="b")
        loss = ((w * x + b).tanh() - 1) ** 2
        loss.name = "loss"
        loss.backward()
        tg.draw(loss, direction="LR").save("expression.svg")
        """,
    ),
    Exhibit(
        "Its backward pass",
        "The first picture shows the whole backward pass, with the values that each rule needs from the "
        "forward pass. The second shows its fourth step.",
        """
        tg.draw(loss, view="backward", direction="LR").save("backward.svg")
        tg.backward_steps(loss, direction="LR")[3].save("step.svg")
        """,
    ),
    Exhibit(
        "The heart classifier",
        "Thirteen measurements pass through two leaky ReLU layers and one sigmoid unit.",
        """
        tg.draw(models.HeartClassifier(), tg.randn(32, 13)).save("heart.svg")
        """,
    ),
    Exhibit(
        "A style of your own",
        "This is the same classifier, from left to right, in the dark theme, with a title and other names.",
        """
        tg.draw(
            models.HeartClassifier(),
            tg.randn(32, 13),
            depth=1,
            direction="LR",
            title="Predicting heart disease",
            rename={"x": "patients", "output": "risk", "Linear": "Dense"},
            theme="dark",
        ).save("styled.svg")
        """,
    ),
    Exhibit(
        "The ISOLET architectures",
        "In order, these are logistic regression, the single, double and triple layer, the RBF hybrid and "
        "the SVM-like network.",
        """
        from tinygrad_hw.models import isolet

        rows = tg.randn(32, 617)
        tg.draw(isolet.logistic_regression(), rows, depth=1).save("logistic-regression.svg")
        tg.draw(isolet.single_layer(), rows, depth=1).save("single-layer.svg")
        tg.draw(isolet.double_layer(80), rows, depth=1).save("double-layer.svg")
        tg.draw(isolet.triple_layer(), rows, depth=1).save("triple-layer.svg")
        tg.draw(isolet.rbf_hybrid(), rows, depth=1).save("rbf-hybrid.svg")
        tg.draw(isolet.svm_like(rows), rows, depth=1).save("svm-like.svg")
        """,
    ),
    Exhibit(
        "Why the SVM-like network learns nothing",
        "Between standardised rows (random ones here), half the squared distance is about 617. From the "
        "published start, in the first picture, `exp(-beta x)` is therefore 0 for every template. Neither "
        "the templates, nor beta, nor the weights that read those zeros get a gradient. In the second, beta "
        "starts at 0.5 / 617, and they all do.",
        """
        batch, letters = tg.randn(32, 617), tg.randint(0, 26, (32,))


        def diagnosis(model):
            def loss(rows, letters):
                return nn.functional.cross_entropy_bits(model(rows), letters)

            return tg.draw(loss, batch, letters, gradients=True)


        diagnosis(isolet.svm_like(rows)).save("svm-published.svg")
        diagnosis(models.isolet_tuned.svm_like(rows, 30)).save("svm-tuned.svg")
        """,
    ),
    Exhibit(
        "The convolutional network",
        "This is the MNIST network, at the depth that `draw` chooses by itself.",
        """
        tg.draw(models.mnist_cnn(), tg.randn(8, 1, 28, 28)).save("cnn.svg")
        """,
    ),
    Exhibit(
        "A 12-layer GPT",
        "The blocks fold into one, and the token matrix, which is used at both ends, appears once.",
        """
        gpt = models.GPT(vocabulary=65, layers=12)
        tg.draw(gpt, tg.randint(0, 65, (2, 64))).save("gpt.svg")
        """,
    ),
    Exhibit(
        "An LSTM over 200 steps",
        "`nn.LSTM` runs its steps as one `scan`. A loop written by hand folds into one repeat.",
        """
        cell = nn.LSTMCell(16, 32)


        def unrolled(sequence, state=None):
            for item in sequence:
                state = cell(item, state)
            return state[0]


        tg.draw(nn.LSTM(16, 32), tg.randn(200, 8, 16)).save("lstm.svg")
        tg.draw(unrolled, tg.randn(200, 8, 16), depth=0).save("unrolled.svg")
        """,
    ),
    Exhibit(
        "Skips and masks",
        "An arrow between repeats says which rounds it joins. A mask leads back to what it was made from.",
        """
        class Hourglass(nn.Module):
            def __init__(self):
                self.down = nn.ModuleList(nn.Conv2d(8, 8, 3, padding=1) for _ in range(5))
                self.up = nn.ModuleList(nn.Conv2d(16, 8, 3, padding=1) for _ in range(5))

            def forward(self, x):
                skips = []
                for layer in self.down:
                    x = layer(x).relu()
                    skips.append(x)
                for layer in self.up:
                    x = layer(tg.concatenate([x, skips.pop()], axis=1)).relu()
                return x


        def mean_loss(losses, labels):
            return losses[labels != -100].mean()


        tg.draw(Hourglass(), tg.randn(1, 8, 32, 32), depth=1).save("skips.svg")
        tg.draw(mean_loss, tg.rand(4, 16), tg.randint(0, 9, (4, 16))).save("mask.svg")
        """,
    ),
    Exhibit(
        "A vanishing gradient",
        "The gradient fades on its way back through twelve sigmoid layers. Each strip has a cell for each "
        "layer, from the first to the last.",
        """
        layers = [nn.Sequential(nn.Linear(32, 32), nn.Sigmoid()) for _ in range(12)]
        tg.draw(nn.Sequential(*layers), tg.randn(8, 32), gradients=True).save("vanishing.svg")
        """,
    ),
    Exhibit(
        "A shape mismatch",
        "The picture ends at the op that failed, and `draw` gives the error as a warning.",
        """
        broken = nn.Sequential(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.Flatten(), nn.Linear(8 * 28 * 28, 10))
        tg.draw(broken, tg.randn(4, 1, 28, 28)).save("mismatch.svg")
        """,
    ),
    Exhibit(
        "The kernels of a training step",
        "The picture shows how `tg.jit` fuses the forward pass, the backward pass and the update.",
        """
        line = nn.Linear(13, 1, bias=False)
        optimizer = optim.SGD(line.parameters(), lr=0.1)


        @tg.jit
        def step(x, y):
            optimizer.zero_grad()
            loss = ((line(x).tanh() - y) ** 2).mean()
            loss.backward()
            optimizer.step()
            return loss


        tg.draw(step, tg.randn(32, 13), tg.randn(32, 1), view="kernels").save("kernels.svg")
        """,
    ),
]


def write_gallery(docs: Annotated[Path, typer.Argument(file_okay=False)] = Path("docs")) -> None:
    """Write gallery.md in a folder, and its pictures in images/gallery under that."""
    pictures = docs.resolve() / "images" / "gallery"
    pictures.mkdir(parents=True, exist_ok=True)
    sections, names = [INTRODUCTION], dict[str, Any]()
    for title, text, code in EXHIBITS:
        code = textwrap.dedent(code).strip()
        with contextlib.chdir(pictures), warnings.catch_warnings():
            warnings.simplefilter("ignore", tg.DrawingWarning)
            exec(compile(code, "gallery.md", "exec"), names)
        files = re.findall(r'\.save\("(.+)\.svg"\)', code)
        images = "\n".join(f"![{title}: {file}](images/gallery/{file}.svg)" for file in files)
        sections.append(f"## {title}\n\n{textwrap.fill(text, 110)}\n\n```python\n{code}\n```\n\n{images}\n")
    (docs / "gallery.md").write_text("\n".join(sections), encoding="utf-8", newline="\n")
    print(f"Wrote {docs / 'gallery.md'}")


if __name__ == "__main__":
    typer.run(write_gallery)
