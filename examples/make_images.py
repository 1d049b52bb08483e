"""Draw the pictures in examples/images: python examples/make_images.py FOLDER"""

import math
import sys
from pathlib import Path

from PIL import Image, ImageDraw, ImageFilter, ImageFont

RECEIPT = [
    ("Corner Bakery", ""),
    ("Rye loaf", "4.20"),
    ("Two coffees", "6.00"),
    ("Apple tart", "3.50"),
    ("Total", "13.70"),
]


def receipt() -> Image.Image:
    image = Image.new("RGB", (420, 300), "#fbfaf5")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(24)
    for row, (item, price) in enumerate(RECEIPT):
        draw.text((30, 28 + 50 * row), item, "#222", font)
        draw.text((390, 28 + 50 * row), price, "#222", font, anchor="ra")
    draw.line([(30, 216), (390, 216)], "#222")
    return image


def sign() -> Image.Image:
    image = Image.linear_gradient("L").resize((720, 540)).point(lambda shade: 200 - shade // 3).convert("RGB")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(58)
    draw.ellipse([120, 30, 600, 510], "#14483c", "#e9d9a8", 8)
    for place, letter in enumerate("HARBOUR"):
        angle = (place - 3) * 16
        glyph = Image.new("L", (90, 90))
        ImageDraw.Draw(glyph).text((45, 45), letter, 255, font, anchor="mm", stroke_width=1)
        x, y = 315 + 175 * math.sin(math.radians(angle)), 225 - 175 * math.cos(math.radians(angle))
        image.paste("#f5ecd0", (round(x), round(y)), glyph.rotate(-angle, Image.Resampling.BICUBIC))
    draw.text((360, 270), "Fish Market", "white", ImageFont.load_default(54), anchor="mm")
    draw.text((360, 360), "open daily", "#e9d9a8", ImageFont.load_default(32), anchor="mm")
    return image.filter(ImageFilter.GaussianBlur(0.7))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    receipt().save(folder / "receipt.png")
    sign().save(folder / "sign.jpg", quality=88)
    receipt().save(folder / "two-pages.pdf", save_all=True, append_images=[sign()], resolution=100)
