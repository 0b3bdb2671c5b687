from dataclasses import dataclass
from xml.etree import ElementTree

import pytest

import tinygrad_hw as tg
from tinygrad_hw.drawing import Picture

SVG = "{http://www.w3.org/2000/svg}"


@dataclass
class Drawn:
    kind: str
    is_box: bool
    lines: list
    tooltip: str
    parent_id: str | None
    fill: str
    outline: dict

    @property
    def title(self):
        return self.lines[0] if self.lines else ""


def lines_of(group):
    return [" ".join(text.text.split()) for text in group.iter(f"{SVG}text")]


class ParsedPicture:
    """A picture as a reader of its SVG sees it."""

    def __init__(self, subject, *inputs, **options):
        self.picture = subject if isinstance(subject, Picture) else tg.draw(subject, *inputs, **options)
        groups = list(ElementTree.fromstring(self.picture.svg).iter(f"{SVG}g"))
        self.footer = [text.text for text in groups[0].findall(f"{SVG}text")]
        captions = {
            group.get("id").removesuffix("_caption"): group
            for group in groups
            if "caption" in group.get("id")
        }
        self.by_id = {}
        for group in groups:
            role, _, kind = group.get("class", "").partition(" ")
            if role in ("node", "cluster") and kind != "caption":
                lines, tooltip = lines_of(captions.get(group.get("id"), group)), group.findtext(f"{SVG}title")
                outline = dict(group[1].attrib)
                fill, _ = outline.pop("fill"), outline.pop("stroke")
                self.by_id[group.get("id")] = Drawn(
                    kind, role == "cluster", lines, tooltip, group.get("data-in"), fill, outline
                )
        self.shapes = list(self.by_id.values())
        self.edges, self.dashed_edges, self.arrows = set(), set(), set()
        for group in groups:
            if group.get("class") == "edge":
                self.arrows.add((group.get("data-from"), group.get("data-to")))
                ends = self.by_id[group.get("data-from")].title, self.by_id[group.get("data-to")].title
                self.edges.add((*ends, "".join(lines_of(group))))
                if group.find(f"{SVG}path").get("stroke-dasharray"):
                    self.dashed_edges.add(ends)

    def __getitem__(self, title):
        (shape,) = [shape for shape in self.shapes if shape.title == title]
        return shape

    def titles(self, kind):
        return sorted(shape.title for shape in self.shapes if shape.kind == kind)

    def saying(self, text):
        """The titles of the shapes that have this text on them."""
        return sorted(shape.title for shape in self.shapes if text in " ".join(shape.lines))

    def boxes(self):
        return sorted(shape.title for shape in self.shapes if shape.is_box)

    def box_of(self, title):
        parent = self[title].parent_id
        return parent and self.by_id[parent].title


@pytest.fixture(scope="session")
def drawn():
    return ParsedPicture
