"""Tells a kernel that a device cannot have, and whose build log says so, from a failure."""

import re

from .worker import Answer

# What a log may say, and the extension whose absence makes that true.
EXTENSIONS = {
    r"cl_khr_fp64|\bdouble": "cl_khr_fp64",
    r"cl_khr_fp16|\bhalf": "cl_khr_fp16",
    r"cl_khr_3d_image_writes": "cl_khr_3d_image_writes",
}


def first_match(pattern: str, lines: list[str]) -> str | None:
    return next((line for line in lines if re.search(pattern, line)), None)


def of_build(build: Answer, advertised: dict[str, str]) -> str | None:
    """The line of a failed build's log that excuses it. Only the first error counts, since it causes the others."""
    errors = [line for line in build.values("log") if "error" in line][:1]
    missing = [pattern for pattern, name in EXTENSIONS.items() if name not in advertised["extensions"].split()]
    return first_match("|".join(missing), errors) if missing and build.code is not None else None


def of_launch(kernel: str, build: Answer, launch: Answer, advertised: dict[str, str]) -> str | None:
    """The line of the log that foretold a failed launch, if the kernel is indeed past that limit."""
    if launch.code is None or not launch.values("local_bytes"):
        return None
    lines = [line for line in build.values("log") if re.search(rf"\b{kernel}\b", line)]
    if int(launch.value("items")) > int(launch.value("most_items")):
        return first_match("work-group|work-items", lines)
    if int(launch.value("local_bytes")) > int(advertised["local_bytes"]):
        return first_match("local memory", lines)
    return next((line for line in lines if is_past_images(line, launch.values("image"), advertised)), None)


def is_past_images(line: str, arguments: list[str], advertised: dict[str, str]) -> bool:
    """The log counts descriptors, of which an image takes several if it is read in several ways."""
    found = re.search(r"needs (\d+) images( to write)?", line)
    if not found:
        return False
    use = "written" if found[2] else "read"
    return use in arguments and int(found[1]) > int(advertised[f"{use}_images"])
