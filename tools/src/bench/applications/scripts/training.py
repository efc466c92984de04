"""tinygrad's training step of a convolutional network, a matrix product and attention, against NumPy."""

import os
from typing import Any

from harness import Part, measure, options, require

os.environ["DEV"] = "CL"

import numpy as np
from tinygrad import nn
from tinygrad.device import Device
from tinygrad.engine.jit import TinyJit
from tinygrad.helpers import Context
from tinygrad.tensor import Tensor

random = np.random.default_rng(1)


def noise(*shape: int) -> Any:
    return random.standard_normal(shape, np.float32)


def require_close(got: Any, expected: Any, what: str) -> None:
    error = np.linalg.norm(got - expected) / np.linalg.norm(expected)
    require(error < 1e-3, f"{what} differs from NumPy's by {error:.2g}")


def jitted(name: str, size: str, function: Any, inputs: list[Any], check: Any) -> Part:
    """`check` takes the function's result."""
    compiled, tensors = TinyJit(function), [Tensor(values).realize() for values in inputs]

    def run() -> None:
        compiled(*tensors)
        Device[Device.DEFAULT].synchronize()

    return Part(name, size, run, lambda: check(compiled(*tensors).numpy()))


def product() -> Part:
    n = 64 if options.quick else 2048
    a, b = noise(n, n), noise(n, n)
    return jitted(
        "matmul", f"n = {n}", lambda a, b: (a @ b).realize(), [a, b], lambda c: require_close(c, a @ b, "a product")
    )


def attention() -> Part:
    shape = (1, 2, 32, 16) if options.quick else (8, 8, 512, 64)
    q, k, v = (noise(*shape) for _ in range(3))

    def check(got: Any) -> None:
        weights = np.exp(q @ k.swapaxes(-1, -2) / np.sqrt(shape[-1]))
        require_close(got, weights / weights.sum(-1, keepdims=True) @ v, "attention")

    size = " x ".join(map(str, shape))
    return jitted("attention", size, lambda q, k, v: q.scaled_dot_product_attention(k, v).realize(), [q, k, v], check)


def convolve_and_pool(pictures: Any, layer: Any) -> Any:
    windows = np.lib.stride_tricks.sliding_window_view(pictures, (3, 3), axis=(2, 3))
    sums = np.einsum("ncyxij,ocij->noyx", windows, layer.weight.numpy(), optimize=True)
    active = np.maximum(sums + layer.bias.numpy()[:, None, None], 0)
    count, channels, side, _ = active.shape
    return active.reshape(count, channels, side // 2, 2, side // 2, 2).max((3, 5))


def training() -> Part:
    count, width = (8, 4) if options.quick else (256, 32)
    Tensor.manual_seed(1)
    layers: list[Any] = [nn.Conv2d(1, width, 3), nn.Conv2d(width, 2 * width, 3), nn.Linear(2 * width * 36, 10)]
    first, second, last = layers
    optimiser = nn.optim.Adam(nn.state.get_parameters(layers))
    pictures, labels = noise(count, 1, 30, 30), random.integers(0, 10, count, np.int32)

    def step(pictures: Any, labels: Any) -> Any:
        with Context(TRAINING=1):
            optimiser.zero_grad()
            features = second(first(pictures).relu().max_pool2d()).relu().max_pool2d()
            loss = last(features.flatten(1)).sparse_categorical_crossentropy(labels).backward()
            return loss.realize(*optimiser.schedule_step())

    def check(loss: Any) -> None:
        features = convolve_and_pool(convolve_and_pool(pictures, first), second).reshape(count, -1)
        odds = np.exp(features @ last.weight.numpy().T + last.bias.numpy())
        after = -np.log(odds[np.arange(count), labels] / odds.sum(1)).mean()
        # The weights have moved by one step since, and the loss of a guess is ln 10.
        require(after < 0.95 * np.log(10) and abs(after - loss) < 0.2, f"the loss is {loss}, and by NumPy {after}")

    return jitted("training", f"{count} pictures", step, [pictures, labels], check)


measure([training(), product(), attention()])
