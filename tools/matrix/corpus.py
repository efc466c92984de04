"""The applications' programs, taken from their installed packages."""

import hashlib
import importlib.metadata
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from . import native
from .program import Program

BENCHMARKS = native.ROOT / "tools/src/bench/workloads/cl"
DARKTABLE = Path("/usr/share/darktable/kernels")
PYOPENCL_USES = Path(__file__).with_name("use_pyopencl.py")
# One for each family of kernels.
CLBLAST_ROUTINES = ["xgemm", "xgemv", "xaxpy", "xdot", "xnrm2", "xamax", "xger", "xtrsv", "xconvgemm"]
# The mode, a hash of its shape, and whether it has optimised kernels too.
HASHCAT_MODES = {
    "md5": (0, "0" * 32, True),
    "sha1": (100, "0" * 40, True),
    "ntlm": (1000, "0" * 32, True),
    "sha256": (1400, "0" * 64, True),
    "sha512": (1700, "0" * 128, True),
    "bcrypt": (3200, "$2b$04$" + "." * 53, False),
    "wpa": (22000, "WPA*01*" + "0" * 32 + "*" + "1" * 12 + "*" + "2" * 12 + "*6162***", False),
}


@dataclass
class Recorder:
    """Runs applications on Clinker and lavapipe, under native/recorder.c."""

    folder: Path
    settings: dict[str, str]
    seen: set[tuple[str, str]] = field(default_factory=set)

    def record(self, name: str, command: list[str], local_size: Sequence[int], launches: bool = False) -> list[Program]:
        """The programs that no earlier command has built."""
        folder = self.folder / name.replace("/", "-")
        folder.mkdir()
        layer = {"OPENCL_LAYERS": str(native.build("amd64") / "recorder.so"), "RECORDER_FOLDER": str(folder)}
        layer |= {} if launches else {"RECORDER_DROPS_LAUNCHES": "1"}
        with TemporaryDirectory() as home:
            # An application that finds its own binaries builds nothing.
            homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"], home)
            environment = os.environ | self.settings | layer | homes
            result = subprocess.run(
                command, check=False, env=environment, cwd=home, input="", capture_output=True, text=True
            )
        # With no launches its results are wrong, which it may report with 1.
        if result.returncode not in ((0,) if launches else (0, 1)) or not any(folder.iterdir()):
            sys.exit(f"{name} could not be recorded:\n{result.stdout[-2000:]}{result.stderr[-2000:]}")
        programs = []
        for number, source in enumerate(sorted(folder.glob("*.cl"))):
            options = source.with_suffix(".options").read_text()
            if (source.read_text(), options) not in self.seen:
                self.seen.add((source.read_text(), options))
                programs.append(Program(f"{name}-{number}", str(source), options, local_size))
        return programs


def benchmarks(recorder: Recorder) -> Iterator[Program]:
    for original in sorted(BENCHMARKS.glob("*.cl")):
        source = Path(shutil.copy(original, recorder.folder))
        local_size = (16, 16) if "_id(1)" in source.read_text() else (256, 1)
        yield Program(f"bench/{source.stem}", str(source), "", local_size, is_core=True)


def clblast(recorder: Recorder) -> Iterator[Program]:
    kinds = set()
    for routine in CLBLAST_ROUTINES:
        for program in recorder.record(f"clblast/{routine}", [f"clblast_test_{routine}", "-q"], (64, 1)):
            # The tests build some programs again with another threshold, which no kernel uses.
            precision, family = Path(program.source).read_text().splitlines()[:2]
            if (precision, family) not in kinds:
                kinds.add((precision, family))
                program.is_core = precision.endswith(" 32") and routine in ("xgemm", "xgemv")
                yield program


def pyopencl(recorder: Recorder) -> Iterator[Program]:
    yield from recorder.record("pyopencl/use", [sys.executable, str(PYOPENCL_USES)], (128, 1), launches=True)


def darktable(_: Recorder) -> Iterator[Program]:
    for name in re.findall(r"^(\S+)\.cl\s", (DARKTABLE / "programs.conf").read_text(), re.MULTILINE):
        options = f"-w -cl-fast-relaxed-math -I{DARKTABLE}"
        yield Program(f"darktable/{name}", str(DARKTABLE / f"{name}.cl"), options, (16, 16))


def hashcat(recorder: Recorder) -> Iterator[Program]:
    for name, (mode, digest, has_optimised) in HASHCAT_MODES.items():
        for kind, switches in [("pure", []), *[("optimised", ["--optimized-kernel-enable"])] * has_optimised]:
            command = ["hashcat", f"--hash-type={mode}", "--attack-mode=3", "--self-test-disable", *switches]
            # It would otherwise fill gigabytes with candidates.
            command += ["--force", "--kernel-accel=1"]
            programs = recorder.record(f"hashcat/{name}-{kind}", [*command, digest, "password?d"], (64, 1))
            for program in programs:
                if f"m{mode:05}_" in Path(program.source).read_text():
                    program.is_large = kind == "pure" and name != "bcrypt"
                    yield program
                # The others serve every mode, and differ only in their options.
                elif (name, kind) == ("md5", "pure"):
                    yield program


def debian_version(package: str) -> str:
    return subprocess.check_output(["dpkg-query", "--show", package], text=True)


# How to gather each application's programs, and what they depend on.
APPLICATIONS: dict[str, tuple[Callable[[Recorder], Iterator[Program]], Callable[[], str]]] = {
    "bench": (benchmarks, lambda: "".join(path.name + path.read_text() for path in sorted(BENCHMARKS.iterdir()))),
    "clblast": (clblast, lambda: debian_version("clblast-tests")),
    "pyopencl": (pyopencl, lambda: importlib.metadata.version("pyopencl") + PYOPENCL_USES.read_text()),
    "darktable": (darktable, lambda: debian_version("darktable")),
    "hashcat": (hashcat, lambda: debian_version("hashcat")),
}


def load(application: str, settings: dict[str, str], list_kernels: Callable[[Program], list[str]]) -> list[Program]:
    """Gathers the programs unless an earlier run has. `settings` put an application on Clinker and lavapipe."""
    gather, version = APPLICATIONS[application]
    digest = hashlib.sha256(Path(__file__).read_bytes() + version().encode()).hexdigest()
    folder = native.KEPT / f"{application}-{digest[:16]}"
    index = folder / "index.json"
    if not index.exists():
        print(f"Gathering the programs of {application}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        programs = list(gather(Recorder(folder, settings)))
        for program in programs:
            program.kernels = list_kernels(program)
        index.write_text(json.dumps([asdict(program) for program in programs if program.kernels]))
    return [Program(**fields) for fields in json.loads(index.read_text())]
