"""Builds the zip to deploy to Azure Functions. The same files always give the same bytes."""

import sys
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

ROOT = Path(__file__).resolve().parents[1]

_FILES = ("function_app.py", "host.json", "requirements.txt")
_PACKAGES = ("functions", "shared/taskmaster")
_UNIX = 3
_READABLE_FILE = 0o100644 << 16


def _contents(root: Path) -> Iterator[tuple[str, Path]]:
    """Each file, after its name in the zip."""
    for name in _FILES:
        yield name, root / name
    for package in (root / folder for folder in _PACKAGES):
        for path in package.rglob("*"):
            inside = path.relative_to(package.parent)
            if path.is_file() and not any(part.startswith((".", "__pycache__")) for part in inside.parts):
                yield inside.as_posix(), path


def build(target: Path, root: Path = ROOT) -> None:
    contents = {name: path.read_bytes() for name, path in sorted(_contents(root))}
    target.parent.mkdir(parents=True, exist_ok=True)
    with ZipFile(target, "w") as archive:
        for name, data in contents.items():
            entry = ZipInfo(name)  # Dated 1980, whenever the file was written.
            entry.create_system, entry.external_attr = _UNIX, _READABLE_FILE
            archive.writestr(entry, data, ZIP_DEFLATED)


if __name__ == "__main__":
    build(Path(sys.argv[1]))
