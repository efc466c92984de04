"""Starts a worker on one model, among the packages that tools/setup has unpacked."""

import os
from collections.abc import Sequence
from pathlib import Path

from . import native
from .models import Model
from .worker import Worker

LOADERS = {"amd64": "ld-linux-x86-64.so.2", "arm64": "ld-linux-aarch64.so.1"}
# A Raspberry Pi 4's core, which is also far quicker to emulate than qemu's default.
EMULATORS = {"amd64": [], "arm64": ["qemu-aarch64", "-cpu", "cortex-a72"]}
LAYER = "VK_LAYER_CLINKER_shim"
OF_OTHER_TESTS = ("VK_", "LD_", "CLINKER_FLUSHED_FP64", "CLINKER_VALIDATE")


def root(architecture: str) -> Path:
    return native.DEV_DIR / f"mesa-{architecture}"


def libraries(architecture: str) -> Path:
    return root(architecture) / "usr/lib" / native.TRIPLETS[architecture]


def start(model: Model, library: Path, settings: dict[str, str], preloads: Sequence[str] = ()) -> Worker:
    """`preloads` names libraries of native/."""
    driver, architecture = model.driver, model.driver.architecture
    own, system, vulkan = native.build(architecture), libraries(architecture), root(architecture) / "usr/share/vulkan"
    preloaded = [own / f"{name}.so" for name in [*preloads, *["intel_shim"] * driver.is_intel]]
    if driver.shim:
        preloaded.append(system / f"lib{driver.shim}_noop_drm_shim.so")
    # These packages need their own C library. The variables that would name it would also reach clang.
    loader = [f"{system}/{LOADERS[architecture]}", "--library-path", str(system)]
    loader += ["--preload", ":".join(map(str, preloaded))]
    environment = {name: value for name, value in os.environ.items() if not name.startswith(OF_OTHER_TESTS)} | {
        "VK_DRIVER_FILES": str(vulkan / f"icd.d/{driver.manifest}_icd.json"),
        "VK_LAYER_PATH": f"{vulkan}/explicit_layer.d:{own}",
        "VK_LOADER_LAYERS_DISABLE": "~implicit~",
        "MESA_SHADER_CACHE_DISABLE": "true",
    }
    command = [*EMULATORS[architecture], *loader, f"{own}/worker", str(library)]
    return Worker(command, environment | model.settings | settings)
