"""The licences of what a package holds."""

import json
import shutil
import subprocess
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
