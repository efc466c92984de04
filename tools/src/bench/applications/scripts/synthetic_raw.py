"""Makes a camera raw file from nothing: a test chart behind a Bayer filter, with sensor noise, as a DNG."""

import struct
from typing import Any

import numpy as np

WHITE = 16383
# From XYZ to the camera's colours, which are those of linear sRGB.
COLOUR_MATRIX = [3.2406, -1.5372, -0.4986, -0.9689, 1.8758, 0.0415, 0.0557, -0.2040, 1.0570]
BYTE, ASCII, SHORT, LONG, RATIONAL, SIGNED_RATIONAL = 1, 2, 3, 4, 5, 10


def chart(width: int, height: int) -> Any:
    """Linear RGB: colour patches, a sweep of hues, and rings that grow ever finer."""
    y, x = np.mgrid[:height, :width] / np.array([height, width])[:, None, None]
    hues = 0.25 + 0.22 * np.cos(2 * np.pi * (x[..., None] - np.arange(3) / 3))
    colours = np.random.default_rng(1).uniform(0.03, 0.6, (6, 8, 3))
    patches = colours[(6 * y).astype(int), (8 * x).astype(int)]
    rings = 0.2 + 0.17 * np.cos(((x - 0.5) ** 2 * width + (y - 0.75) ** 2 * height**2 / width) * 1.2)
    return np.select([y[..., None] < 1 / 3, y[..., None] < 1 / 2], [patches, hues], rings[..., None])


def mosaic(picture: Any) -> Any:
    rows, columns = np.indices(picture.shape[:2])
    light = picture[rows, columns, rows % 2 + columns % 2]
    photons = np.random.default_rng(2).poisson(light * 1500) / 1500
    return (photons.clip(0, 1) * WHITE).astype("<u2")


def encode(kind: int, values: Any) -> tuple[int, bytes]:
    """The number of values in a TIFF field, and their bytes."""
    if kind == ASCII:
        return len(values) + 1, values.encode() + b"\0"
    if kind in (RATIONAL, SIGNED_RATIONAL):
        return len(values), b"".join(struct.pack("<ii", round(value * 10000), 10000) for value in values)
    return len(values), struct.pack(f"<{len(values)}{ {BYTE: 'B', SHORT: 'H', LONG: 'I'}[kind] }", *values)


def dng(width: int, height: int) -> bytes:
    pixels = mosaic(chart(width, height)).tobytes()
    header_bytes = 8
    fields = [
        (254, LONG, [0]),  # NewSubfileType: the main image
        (256, LONG, [width]),
        (257, LONG, [height]),
        (258, SHORT, [16]),  # BitsPerSample
        (259, SHORT, [1]),  # Compression: none
        (262, SHORT, [32803]),  # PhotometricInterpretation: colour filter array
        (271, ASCII, "Clinker"),  # Make
        (272, ASCII, "Synthetic"),  # Model
        (273, LONG, [header_bytes]),  # StripOffsets
        (274, SHORT, [1]),  # Orientation
        (277, SHORT, [1]),  # SamplesPerPixel
        (278, LONG, [height]),  # RowsPerStrip
        (279, LONG, [len(pixels)]),  # StripByteCounts
        (33421, SHORT, [2, 2]),  # CFARepeatPatternDim
        (33422, BYTE, [0, 1, 1, 2]),  # CFAPattern: RGGB
        (50706, BYTE, [1, 4, 0, 0]),  # DNGVersion
        (50708, ASCII, "Clinker Synthetic"),  # UniqueCameraModel
        (50717, LONG, [WHITE]),  # WhiteLevel
        (50721, SIGNED_RATIONAL, COLOUR_MATRIX),  # ColorMatrix1
        (50728, RATIONAL, [1, 1, 1]),  # AsShotNeutral
        (50778, SHORT, [21]),  # CalibrationIlluminant1: D65
    ]
    body, directory = pixels, struct.pack("<H", len(fields))
    for tag, kind, values in fields:
        count, data = encode(kind, values)
        if len(data) > 4:
            body, data = body + data + bytes(len(data) % 2), struct.pack("<I", header_bytes + len(body))
        directory += struct.pack("<HHI4s", tag, kind, count, data)
    return b"".join([struct.pack("<2sHI", b"II", 42, header_bytes + len(body)), body, directory, bytes(4)])
