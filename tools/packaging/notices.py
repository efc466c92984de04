"""The licences of what a package holds."""

import json
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

LICENCE_NAMES = ("LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE", "UNLICENSE")


def cargo(*arguments: str) -> str:
    return subprocess.run(["cargo", *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def write_own(folder: Path, target: str) -> None:
    """Clinker's licences, and those of the crates that it links for `target`."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in ["LICENSE-MIT", "LICENSE-APACHE", "NOTICE"]:
        shutil.copy(name, folder)
    tree = cargo("tree", "--locked", "--workspace", "--edges=normal,no-proc-macro", "--prefix=none", "--target", target)
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    crates = json.loads(cargo("metadata", "--locked", "--format-version=1", "--filter-platform", target))["packages"]
    sections = []
    for crate in crates:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked:
            files = sorted(Path(crate["manifest_path"]).parent.iterdir())
            texts = [
                file.read_text() for file in files if file.is_file() and file.name.upper().startswith(LICENCE_NAMES)
            ]
            title = f"==== {crate['name']} {crate['version']} ({crate['license']}) {crate['repository'] or ''}"
            sections.append("\n\n".join([title, *texts]))
    (folder / "crates.txt").write_text("\n\n".join(sections))


def write_conda(folder: Path, environment: Path, files: Iterable[Path]) -> None:
    """The licences of the conda packages that `files` come from."""
    wanted = {str(file.resolve().relative_to(environment.resolve())) for file in files}
    lines = []
    for record in sorted((environment / "conda-meta").glob("*.json")):
        package = json.loads(record.read_text())
        if wanted.intersection(package["files"]):
            lines.append(f"conda-forge's {package['name']} {package['version']}: {package['license']}\n")
            texts = Path(package["extracted_package_dir"], "info/licenses")
            if texts.is_dir():
                shutil.copytree(texts, folder / package["name"])
    # GCC's libraries keep their texts in the environment instead.
    for texts in (environment / "share/licenses").glob("*"):
        shutil.copytree(texts, folder / texts.name, dirs_exist_ok=True)
    shutil.copy("/usr/share/common-licenses/GPL-3", folder)
    (folder / "clang-bundle.txt").write_text("".join(lines))
