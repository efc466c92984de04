"""OpenCV's filters on `UMat`, against its CPU code."""

import os
from collections.abc import Callable
from typing import Any

from harness import Part, measure, options, require

# Any platform's first device, of any type.
os.environ["OPENCV_OPENCL_DEVICE"] = ":GPU|CPU:0"

import cv2
import numpy as np

Filter = Callable[..., Any]
WIDTH, HEIGHT = (320, 256) if options.quick else (3840, 2160)


def scene(width: int, height: int) -> Any:
    """Blotches of colour with fine noise."""
    random = np.random.default_rng(1)
    blotches = cv2.resize(random.uniform(0, 230, (height // 16, width // 16, 3)).astype(np.float32), (width, height))
    return blotches.astype(np.uint8) + random.integers(0, 20, (height, width, 3), np.uint8)


def part(name: str, apply: Filter, inputs: list[Any], tolerance: float) -> Part:
    """`tolerance` bounds the mean difference from the CPU's picture, as a share of that one's mean magnitude."""
    on_device = [cv2.UMat(picture) for picture in inputs]

    def run() -> None:
        apply(*on_device)
        cv2.ocl.finish()

    def check() -> None:
        got = apply(*on_device).get().astype(np.float32)
        cv2.ocl.setUseOpenCL(False)
        expected = apply(*inputs).astype(np.float32)
        cv2.ocl.setUseOpenCL(True)
        error = np.abs(got - expected).mean() / np.abs(expected).mean()
        require(error <= tolerance, f"{name} differs from the CPU's by {error:.2g}")

    return Part(name, f"{inputs[0].shape[1]} x {inputs[0].shape[0]}", run, check)


def flow(first: Any, second: Any) -> Any:
    unset: Any = None
    return cv2.calcOpticalFlowFarneback(first, second, unset, 0.5, 3, 15, 3, 5, 1.2, 0)


def main() -> None:
    require(cv2.ocl.useOpenCL(), "OpenCV finds no device")
    colour = scene(WIDTH, HEIGHT)
    grey = np.ascontiguousarray(colour[..., 1])
    real, frame = grey.astype(np.float32), grey[: HEIGHT // 2, : WIDTH // 2].copy()
    square = real[: 1 << HEIGHT.bit_length() - 1, : 1 << HEIGHT.bit_length() - 1].copy()
    turn, disc = (
        cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), 20, 1),
        cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (7, 7)),
    )
    filters: list[tuple[str, Filter, list[Any], float]] = [
        ("gaussian", lambda picture: cv2.GaussianBlur(picture, (11, 11), 2), [colour], 0.005),
        ("box", lambda picture: cv2.blur(picture, (7, 7)), [grey], 0.005),
        ("median", lambda picture: cv2.medianBlur(picture, 5), [grey], 0),
        ("bilateral", lambda picture: cv2.bilateralFilter(picture, 9, 50, 50), [colour], 0.005),
        ("sobel", lambda picture: cv2.Sobel(picture, cv2.CV_32F, 1, 0), [grey], 1e-6),
        ("dilate", lambda picture: cv2.dilate(picture, disc), [grey], 0),
        ("lab", lambda picture: cv2.cvtColor(picture, cv2.COLOR_BGR2Lab), [colour], 0.005),
        ("resize", lambda picture: cv2.resize(picture, None, fx=1.3, fy=1.3), [grey], 0.005),
        ("warp", lambda picture: cv2.warpAffine(picture, turn, (WIDTH, HEIGHT)), [colour], 0.005),
        ("canny", lambda picture: cv2.Canny(picture, 60, 120), [grey], 0.02),
        ("harris", lambda picture: cv2.cornerHarris(picture, 3, 3, 0.04), [real], 1e-3),
        ("dft", lambda picture: cv2.dft(picture, flags=cv2.DFT_COMPLEX_OUTPUT), [square], 1e-3),
        ("farneback", flow, [frame, np.roll(frame, 2, axis=1)], 0.05),
    ]
    measure([part(*one) for one in filters])


main()
