"""Small drawn photos, and the odd forms in which users bring them."""

import struct
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

SHAPES = ("cross", "disc", "ring", "square", "stripes", "wedge")
TINY = {"backbone": "conv4", "size": 16}
FLAGS = ("--backbone", "conv4", "--size", 16)
SIDE = 64


def draw(shape, number=0):
    """A pale shape on a darker, noisy ground, as grey uint8 pixels."""
    random = np.random.default_rng([SHAPES.index(shape), number])
    image = Image.new("L", (SIDE, SIDE), int(random.integers(30, 70)))
    pen, ink = ImageDraw.Draw(image), int(random.integers(170, 230))
    (x, y), r = random.integers(27, 38, 2).tolist(), int(random.integers(16, 24))
    box = (x - r, y - r, x + r, y + r)
    if shape == "cross":
        pen.line((x - r, y, x + r, y), ink, 6)
        pen.line((x, y - r, x, y + r), ink, 6)
    elif shape == "disc":
        pen.ellipse(box, ink)
    elif shape == "ring":
        pen.ellipse(box, outline=ink, width=4)
    elif shape == "square":
        pen.rectangle(box, ink)
    elif shape == "stripes":
        for row in range(y - r, y + r, 9):
            pen.line((x - r, row, x + r, row), ink, 4)
    else:
        pen.polygon([(x, y - r), (x - r, y + r), (x + r, y + r)], ink)
    return (np.asarray(image) + random.normal(0, 6, (SIDE, SIDE))).clip(0, 255).astype(np.uint8)


def at(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(path)


def save(pixels, path, **options):
    Image.fromarray(pixels).save(at(path), **options)


def write_shapes(root, count=6, shapes=SHAPES, suffix=".png", write=save, start=0):
    for shape in shapes:
        for number in range(start, start + count):
            write(draw(shape, number), at(Path(root, shape, f"{number:02}{suffix}")))
    return Path(root)


def exif(*entries):
    """Raw tags, each (number, type, count, four bytes), as Pillow would refuse to write them."""
    tags = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + tags + bytes(4)


def dicom(pixels, path, photometric=b"MONOCHROME2 "):
    def element(group, number, kind, value):
        return struct.pack("<HH2sH", group, number, kind, len(value)) + value

    syntax, bits = element(2, 0x10, b"UI", b"1.2.840.10008.1.2.1\0"), 8 * pixels.itemsize
    body = element(2, 0, b"UL", struct.pack("<I", len(syntax))) + syntax
    body += element(0x28, 2, b"US", b"\1\0") + element(0x28, 4, b"CS", photometric)
    for number, value in ((0x10, SIDE), (0x11, SIDE), (0x100, bits), (0x101, bits), (0x103, 0)):
        body += element(0x28, number, b"US", struct.pack("<H", value))
    body += struct.pack("<HH2sHI", 0x7FE0, 0x10, b"OW", 0, pixels.nbytes) + pixels.tobytes()
    at(path).write_bytes(bytes(128) + b"DICM" + body)
