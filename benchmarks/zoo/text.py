"""Rendered lines and pages of English text, in the font that Pillow carries."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from random import Random

from PIL import Image, ImageDraw, ImageFilter, ImageFont

_PROSE = """
    the quick brown fox jumps over lazy dog invoice total amount due date order number street
    station platform north south market garden window kitchen yellow purple frozen vegetables
    weekly report budget quarter exchange payment received thank you for your visit open closed
    Monday Friday January August chapter section figure table page signature address telephone
    weight height express delivery keep away from water before after between without zero size
"""
_WORDS = _PROSE.split()

Color = tuple[int, ...]


@dataclass(frozen=True)
class Rendering:
    image: Image.Image
    lines: tuple[str, ...]


def lines(seed: int) -> Iterator[Rendering]:
    """Endless single lines, of varied length, type size, colour and sharpness."""
    random = Random(seed)
    for _ in count():
        yield _line(random, *_colors(random))


def pages(seed: int, sides: tuple[int, int] = (320, 640)) -> Iterator[Rendering]:
    """Endless pages, whose height and width are each drawn from `sides`."""
    random = Random(seed)
    for _ in count():
        paper, ink = _colors(random)
        image = Image.new("RGB", (random.randint(*sides), random.randint(*sides)), paper)
        top, texts = random.randint(8, 40), list[str]()
        while top + (line := _line(random, paper, ink)).image.height < image.height:
            if (room := image.width - line.image.width) >= 0:
                image.paste(line.image, (random.randint(0, room), top))
                texts += line.lines
                top += line.image.height + random.randint(6, 24)
        yield Rendering(image, tuple(texts))


def _line(random: Random, paper: Color, ink: Color) -> Rendering:
    text = " ".join(_word(random) for _ in range(random.randint(1, 5)))
    size = random.randint(16, 36)
    font, margin = ImageFont.load_default(size), random.randint(2, 6)
    width, height = round(font.getlength(text)) + 2 * margin, size * 5 // 4 + margin
    image = Image.new("RGB", (width, height), paper)
    ImageDraw.Draw(image).text((margin, margin // 2), text, ink, font)
    return Rendering(image.filter(ImageFilter.GaussianBlur(random.uniform(0, 0.8))), (text,))


def _word(random: Random) -> str:
    word, number = random.choice(_WORDS), random.randrange(10_000)
    forms = [word, word.title(), word.upper(), f"{word},", str(number), f"${number / 100:.2f}"]
    return random.choices(forms, [10, 3, 1, 1, 1, 1])[0]


def _colors(random: Random) -> tuple[Color, Color]:
    """Paper and ink: mostly dark on light."""
    light, dark = (tuple(random.randint(low, low + 70) for _ in "RGB") for low in (185, 0))
    return (light, dark) if random.random() < 0.8 else (dark, light)
