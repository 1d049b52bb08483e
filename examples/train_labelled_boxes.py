"""Train a detector of tables, stamps and bar codes: python examples/train_labelled_boxes.py FOLDER [STEPS]

It draws pages with LabelMe labels, then trains, exports, and scores the model on pages that it has not seen.
"""

import json
import random
import subprocess
import sys
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

WIDTH, HEIGHT = 400, 512
FONT = ImageFont.load_default(10)


def table(chance: random.Random) -> Image.Image:
    columns, rows, across, down = (
        chance.randint(2, 6),
        chance.randint(2, 8),
        chance.randint(35, 55),
        chance.randint(14, 22),
    )
    image = Image.new("RGBA", (columns * across + 1, rows * down + 1), "white")
    draw = ImageDraw.Draw(image)
    for x in range(0, columns * across, across):
        for y in range(0, rows * down, down):
            draw.rectangle([x, y, x + across, y + down], outline="black")
            draw.text((x + 4, y + 2), str(chance.randrange(10_000)), "black", FONT)
    return image


def stamp(chance: random.Random) -> Image.Image:
    width, colour = chance.randint(55, 110), chance.choice(["firebrick", "navy", "darkgreen", "purple"])
    height = int(width * chance.uniform(0.5, 1))
    image = Image.new("RGBA", (width, height))
    draw = ImageDraw.Draw(image)
    for inset in (0, 6):
        draw.ellipse([inset, inset, width - 1 - inset, height - 1 - inset], outline=colour, width=2)
    text = chance.choice(["PAID", "COPY", "VOID", "FILED"])
    draw.text((width / 2, height / 2), text, colour, ImageFont.load_default(width // 5), anchor="mm")
    turned = image.rotate(chance.uniform(-30, 30), Image.Resampling.BICUBIC, expand=True)
    return turned.crop(turned.getbbox())


def bar_code(chance: random.Random) -> Image.Image:
    image = Image.new("RGBA", (chance.randint(60, 140), chance.randint(20, 50)), "white")
    x = 0
    while x < image.width:
        bar = chance.randint(1, 3)
        image.paste("black", (x, 0, x + bar, image.height))
        x += bar + chance.randint(1, 3)
    return image


def draw_pages(folder: Path, seeds: range) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds:
        chance, page = random.Random(seed), Image.new("RGB", (WIDTH, HEIGHT), "white")
        for y in range(15, HEIGHT - 20, chance.randint(14, 40)):
            words = chance.choices(
                ["invoice", "total", "the", "of", "delivery", "2024", "No.", "goods"], k=chance.randint(0, 10)
            )
            ImageDraw.Draw(page).text((20, y), " ".join(words), "black", FONT)
        shapes, taken = [], Image.new("1", page.size)
        for kind in chance.choices([table, stamp, bar_code], k=chance.randint(0, 7)):
            item = kind(chance)
            x, y = chance.randrange(WIDTH - item.width), chance.randrange(HEIGHT - item.height)
            box = x, y, x + item.width, y + item.height
            if not taken.crop((x - 10, y - 10, box[2] + 10, box[3] + 10)).getbbox():
                taken.paste(1, box)
                page.paste(item, (x, y), item)
                shapes.append({"label": kind.__name__, "shape_type": "rectangle", "points": [box[:2], box[2:]]})
        page.save(folder / f"{seed}.png")
        (folder / f"{seed}.json").write_text(json.dumps({"imagePath": f"{seed}.png", "shapes": shapes}))


def run(command: str, *arguments: str | Path) -> None:
    subprocess.run([Path(sys.executable).with_name(command), *arguments], check=True)


if __name__ == "__main__":
    work, steps = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 500
    draw_pages(work / "train", range(min(500, 10 * steps)))
    draw_pages(work / "unseen", range(1000, 1000 + min(100, 2 * steps)))
    run("craft-train", "lite-yolo", "--data", work / "train", "--steps", str(steps), "--output", work / "run")
    run("craft-export", "--weights", work / "run" / "best.keras", "--output", work / "boxes.onnx")
    run("craft-eval", work / "unseen", "--model", work / "boxes.onnx", "--json")
