"""The build backend: maturin's wheel, plus the command, the C library and the headers.

maturin builds one crate. The rest is what `cmake --install` gives for crates/warpfit-c.
"""

from __future__ import annotations

import base64
import hashlib
import io
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import maturin

Settings = Mapping[str, Any] | None

WORKSPACE = Path(__file__).resolve().parents[3]
CRATE = "crates/warpfit-py"

# An editable install is the Python package alone.
build_editable = maturin.build_editable
get_requires_for_build_editable = maturin.get_requires_for_build_editable
get_requires_for_build_wheel = maturin.get_requires_for_build_wheel
prepare_metadata_for_build_editable = maturin.prepare_metadata_for_build_editable
prepare_metadata_for_build_wheel = maturin.prepare_metadata_for_build_wheel


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    name: str = maturin.build_wheel(wheel_directory, config_settings, metadata_directory)
    if sys.platform == "linux":
        arguments = shlex.join(maturin.get_maturin_pep517_args(config_settings))
        is_debug = "--profile dev" in arguments.replace("=", " ")
        with tempfile.TemporaryDirectory() as scratch:
            _add(Path(wheel_directory, name), _install(Path(scratch), is_debug))
    return name


def _install(scratch: Path, is_debug: bool) -> Path:
    if shutil.which("cmake") is None:
        sys.exit("building warpfit's wheel needs cmake and ninja: pip install cmake ninja")
    build, prefix = scratch / "build", scratch / "installed"
    target = Path(os.environ.get("CARGO_TARGET_DIR") or WORKSPACE / "target").resolve()
    options = [
        "-GNinja",
        f"-DCMAKE_BUILD_TYPE={'Debug' if is_debug else 'Release'}",
        f"-DWARPFIT_TARGET_DIR={target}",
        "-DWARPFIT_COMMAND=ON",
    ]
    subprocess.run(
        ["cmake", "-S", WORKSPACE / "crates/warpfit-c", "-B", build, *options], check=True
    )
    subprocess.run(["cmake", "--build", build], check=True)
    subprocess.run(["cmake", "--install", build, "--prefix", prefix], check=True)
    return prefix


def _add(wheel: Path, prefix: Path) -> None:
    """The command becomes a script, and `include` and `lib` go into the package."""
    release = "-".join(wheel.name.split("-")[:2])
    record = f"{release}.dist-info/RECORD"
    places = {"bin": f"{release}.data/scripts", "include": "warpfit/include", "lib": "warpfit/lib"}
    with zipfile.ZipFile(wheel) as old:
        files = [(entry, old.read(entry)) for entry in old.infolist() if entry.filename != record]
        listing, record_entry = old.read(record).decode(), old.getinfo(record)

    added = []
    for folder, place in places.items():
        for path in sorted(filter(Path.is_file, (prefix / folder).rglob("*"))):
            name, content = f"{place}/{path.relative_to(prefix / folder)}", path.read_bytes()
            entry = zipfile.ZipInfo(name, record_entry.date_time)
            entry.external_attr = path.stat().st_mode << 16
            added.append((entry, content))
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
            listing = f"{name},sha256={digest.decode()},{len(content)}\n{listing}"

    with zipfile.ZipFile(wheel, "w") as new:
        for entry, content in [*added, *files, (record_entry, listing.encode())]:
            new.writestr(entry, content, zipfile.ZIP_DEFLATED)


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    """The whole workspace, since the wheel is made of nearly all of it."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = maturin.prepare_metadata_for_build_wheel(scratch, config_settings)
        metadata = Path(scratch, folder, "METADATA").read_text(encoding="utf-8")
    release = folder.removesuffix(".dist-info")

    # A build starts at the top of the archive, so the settings move there.
    settings = (WORKSPACE / CRATE / "pyproject.toml").read_text(encoding="utf-8")
    for start in ['backend-path = ["', 'readme = "', 'python-source = "', 'manifest-path = "']:
        settings = settings.replace(start, f"{start}{CRATE}/")

    def is_source(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
        name = Path(entry.name).name
        is_built = name in ("target", "__pycache__", "build", "dist") or name.endswith("abi3.so")
        return None if is_built or (name.startswith(".") and name != ".cargo") else entry

    parts = [".cargo", "crates", "cuda-kernels", "hip-kernels", "tests", "xtask", "README.md"]
    parts += ["Cargo.toml", "Cargo.lock", "LICENSE-APACHE", "LICENSE-MIT"]
    with tarfile.open(Path(sdist_directory, f"{release}.tar.gz"), "w:gz") as archive:
        for part in parts:
            archive.add(WORKSPACE / part, f"{release}/{part}", filter=is_source)
        for name, text in [("pyproject.toml", settings), ("PKG-INFO", metadata)]:
            entry = tarfile.TarInfo(f"{release}/{name}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return f"{release}.tar.gz"
