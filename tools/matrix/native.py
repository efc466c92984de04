"""Builds Clinker, and the C files of native/."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

SOURCES = Path(__file__).with_name("native")
ROOT = Path(__file__).resolve().parents[2]
TARGET_DIR = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
DEV_DIR = Path(os.environ["CLINKER_DEV_DIR"])
# What one run keeps for the next. All of it may be deleted.
KEPT = DEV_DIR / "matrix"
TRIPLETS = {"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu"}


def build(architecture: str) -> Path:
    """Returns a folder that has `worker`, and a library for each other source."""
    sources = sorted(SOURCES.iterdir())
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    folder = KEPT / f"native-{architecture}-{digest[:16]}"
    if folder.exists():
        return folder
    folder.parent.mkdir(exist_ok=True)
    unfinished = Path(tempfile.mkdtemp(dir=folder.parent))
    compiler = [f"{TRIPLETS[architecture]}-gcc", "-O1", "-Wall", "-Werror", "-I/usr/include/libdrm"]
    for source in sources:
        if source.suffix == ".json":
            shutil.copy(source, unfinished)
        elif source.stem == "worker":
            subprocess.run([*compiler, source, "-o", unfinished / "worker"], check=True)
        elif source.suffix == ".c":
            subprocess.run([*compiler, "-shared", "-fPIC", source, "-o", unfinished / f"{source.stem}.so"], check=True)
    return unfinished.rename(folder)


def build_clinker(architecture: str, profile: str) -> Path:
    target = {"amd64": "", "arm64": "aarch64-unknown-linux-gnu"}[architecture]
    command = ["cargo", "build", "--workspace", "--locked", "--profile", profile, *["--target", target] * bool(target)]
    subprocess.run(command, cwd=ROOT, check=True)
    return TARGET_DIR / target / profile.replace("dev", "debug") / "libclinker.so"
