"""The gallery's first pictures: well-known models, written as people publish them."""

from __future__ import annotations

from typing import NamedTuple


class Exhibit(NamedTuple):
    title: str
    text: str
    code: str  # Every `.save("name.svg")` in it becomes a picture on the page.


MODELS = [
    Exhibit(
        "A U-Net",
        "Its skips are nested, so the picture is bent into a U.",
        """
        import tinygrad_hw as tg
        from tinygrad_hw import models, nn, optim
        from tinygrad_hw.nn import functional as F

        tg.manual_seed(0)


        def convs(a, b):
            layers = [nn.Conv2d(a, b, 3, padding=1), nn.ReLU(), nn.Conv2d(b, b, 3, padding=1), nn.ReLU()]
            return nn.Sequential(*layers)


        class Up(nn.Module):
            def __init__(self, a, b):
                self.grow, self.convs = nn.ConvTranspose2d(a, b, 2, stride=2), convs(a, b)

            def forward(self, x, skip):
                return self.convs(tg.concatenate([skip, self.grow(x)], axis=1))


        class UNet(nn.Module):
            def __init__(self):
                sizes = [(16, 32), (32, 64), (64, 128)]
                self.stem, self.head = convs(3, 16), nn.Conv2d(16, 2, 1)
                self.down = nn.ModuleList(nn.Sequential(nn.MaxPool2d(2), *convs(a, b)) for a, b in sizes)
                self.up = nn.ModuleList(Up(b, a) for a, b in reversed(sizes))

            def forward(self, image):
                x, skips = self.stem(image), []
                for down in self.down:
                    skips.append(x)
                    x = down(x)
                for up in self.up:
                    x = up(x, skips.pop())
                return self.head(x)


        tg.draw(UNet(), tg.randn(1, 3, 64, 64)).save("unet.svg")
        """,
    ),
    Exhibit(
        "ResNet-18",
        "The last three stages differ only in their widths, so they are drawn once. `128/256/512` gives the "
        "size in each.",
        """
        class BasicBlock(nn.Module):
            def __init__(self, a, b, stride):
                self.conv1, self.bn1 = nn.Conv2d(a, b, 3, stride, 1, bias=False), nn.BatchNorm2d(b)
                self.conv2, self.bn2 = nn.Conv2d(b, b, 3, 1, 1, bias=False), nn.BatchNorm2d(b)
                self.shortcut = None
                if stride > 1:
                    self.shortcut = nn.Sequential(nn.Conv2d(a, b, 1, stride, bias=False), nn.BatchNorm2d(b))

            def forward(self, x):
                y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
                return (y + (x if self.shortcut is None else self.shortcut(x))).relu()


        class ResNet18(nn.Module):
            def __init__(self):
                first = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
                self.stem = nn.Sequential(first, nn.BatchNorm2d(64), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
                self.stages = nn.ModuleList(
                    nn.Sequential(BasicBlock(a, b, stride=b // a), BasicBlock(b, b, stride=1))
                    for a, b in [(64, 64), (64, 128), (128, 256), (256, 512)]
                )
                self.fc = nn.Linear(512, 1000)

            def forward(self, image):
                x = self.stem(image)
                for stage in self.stages:
                    x = stage(x)
                return self.fc(x.mean((2, 3)))


        tg.draw(ResNet18(), tg.randn(1, 3, 224, 224)).save("resnet.svg")
        """,
    ),
    Exhibit(
        "An encoder-decoder transformer",
        "Each of the six decoder layers reads the encoder's result.",
        """
        transformer = nn.Transformer(64, nhead=8, dim_feedforward=256, batch_first=True)
        tg.draw(transformer, tg.randn(2, 10, 64), tg.randn(2, 7, 64)).save("transformer.svg")
        """,
    ),
    Exhibit(
        "A mixture of experts",
        "A router sends each token to two of eight experts, which run side by side.",
        """
        class Mixture(nn.Module):
            def __init__(self):
                self.router = nn.Linear(32, 8, bias=False)
                self.experts = nn.ModuleList(
                    nn.Sequential(nn.Linear(32, 128), nn.GELU(), nn.Linear(128, 32)) for _ in range(8)
                )

            def forward(self, tokens):
                scores, chosen = self.router(tokens).topk(2)
                weights, mixed = scores.softmax(-1), tg.zeros_like(tokens)
                for number, expert in enumerate(self.experts):
                    rows, rank = tg.where(chosen == number)
                    mixed = mixed.index_add(0, rows, weights[rows, rank, None] * expert(tokens[rows]))
                return mixed


        tg.draw(Mixture(), tg.randn(64, 32)).save("experts.svg")
        """,
    ),
    Exhibit(
        "A GAN's training step",
        "Each backward pass and each optimiser is one unit, and each loss states its formula.",
        """
        generator = nn.Sequential(nn.Linear(8, 64), nn.ReLU(), nn.Linear(64, 2))
        critic = nn.Sequential(nn.Linear(2, 64), nn.Tanh(), nn.Linear(64, 1))
        generator_adam = optim.Adam(generator.parameters(), lr=2e-4)
        critic_adam = optim.Adam(critic.parameters(), lr=2e-4)


        def gan_step(real, noise):
            fake = generator(noise)
            critic_loss = F.softplus(-critic(real)).mean() + F.softplus(critic(fake.detach())).mean()
            critic_adam.zero_grad()
            critic_loss.backward()
            critic_adam.step()

            generator_loss = F.softplus(-critic(fake)).mean()
            generator_adam.zero_grad()
            generator_loss.backward()
            generator_adam.step()
            return critic_loss, generator_loss


        tg.draw(gan_step, tg.randn(32, 2), tg.randn(32, 8)).save("gan.svg")
        """,
    ),
    Exhibit(
        "A gradient penalty",
        "The critic's gradient is part of the graph, and so it can be differentiated again.",
        """
        def penalty(real, fake):
            share = tg.rand(32, 1)
            slope = tg.grad(lambda x: critic(x).sum())(share * real + (1 - share) * fake)
            return ((slope.norm(dim=1) - 1) ** 2).mean()


        tg.draw(penalty, tg.randn(32, 2), tg.randn(32, 2), depth=1).save("penalty.svg")
        """,
    ),
]
