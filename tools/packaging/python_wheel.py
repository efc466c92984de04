"""Makes a Python wheel of a filled prefix."""

import base64
import hashlib
import shutil
import zipfile
from pathlib import Path

from machines import Machine, glibc_needed

# The driver and the doctor know a wheel's copy by this folder.
PACKAGE = "clinker_opencl"
# The loader in PyOpenCL's wheels reads the vendor files beside itself as well as the system's.
VENDORS = "pyopencl/.libs"


def fields(*pairs: tuple[str, str]) -> str:
    return "".join(f"{name}: {value}\n" for name, value in pairs)


def record_line(root: Path, file: Path) -> str:
    contents = file.read_bytes()
    digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).rstrip(b"=").decode()
    return f"{file.relative_to(root)},sha256={digest},{len(contents)}\n"


def pack(root: Path, library: Path, machine: Machine, version: str, level: int, output: Path) -> Path:
    """`root` has the prefix as its folder `PACKAGE`, with the driver `library` in it."""
    major, minor = glibc_needed(root.rglob("*"))
    tag = f"py3-none-manylinux_{major}_{minor}_{machine.processor}"
    shutil.copy(Path(__file__).with_name("launcher.py"), root / PACKAGE / "__init__.py")
    (root / VENDORS).mkdir(parents=True)
    # `dlopen` takes $ORIGIN for the loader's folder, so this holds wherever the environment is.
    (root / VENDORS / "clinker.icd").write_text(f"$ORIGIN/../../{library.relative_to(root)}\n")

    information = root / f"{PACKAGE}-{version}.dist-info"
    licences = sorted(shutil.copytree(library.with_name("licences"), information / "licenses").iterdir())
    metadata = fields(
        ("Metadata-Version", "2.4"),
        ("Name", PACKAGE.replace("_", "-")),
        ("Version", version),
        ("Summary", "OpenCL driver for any GPU with Vulkan"),
        ("License", "MIT or Apache-2.0. NOTICE covers what it links and carries."),
        *(("License-File", file.name) for file in licences),
        ("Requires-Python", ">=3.8"),
        ("Requires-Dist", "pyopencl"),
        ("Description-Content-Type", "text/markdown"),
    )
    (information / "METADATA").write_text(f"{metadata}\n{Path('README.md').read_text()}")
    (information / "WHEEL").write_text(
        fields(("Wheel-Version", "1.0"), ("Generator", "clinker"), ("Root-Is-Purelib", "false"), ("Tag", tag))
    )
    (information / "entry_points.txt").write_text(f"[console_scripts]\nclinker = {PACKAGE}:main\n")

    files = sorted(filter(Path.is_file, root.rglob("*")), key=lambda file: (information in file.parents, file))
    record = information / "RECORD"
    record.write_text("".join(record_line(root, file) for file in files) + f"{record.relative_to(root)},,\n")
    wheel = output / f"{PACKAGE}-{version}-{tag}.whl"
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED, compresslevel=level, strict_timestamps=False) as archive:
        for file in [*files, record]:
            archive.write(file, file.relative_to(root))
    return wheel
