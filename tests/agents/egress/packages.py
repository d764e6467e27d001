"""Package indexes, made of files."""

import zipfile
from importlib import metadata


def add_wheel(index, name, version, files, tag="py3-none-any"):
    (folder := index / "simple" / name).mkdir(parents=True)
    info, wheel = f"{name}-{version}.dist-info", f"{name}-{version}-{tag}.whl"
    with zipfile.ZipFile(folder / wheel, "w") as archive:
        for path, data in files.items():
            archive.writestr(path, data)
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        archive.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        archive.writestr(f"{info}/RECORD", "")
    (folder / "index.html").write_text(f'<!DOCTYPE html><a href="{wheel}">{wheel}</a>')


def add_installed(index, name):
    """Serve a package that this Python has."""
    package = metadata.distribution(name)
    wanted = [file for file in package.files if ".dist-info" not in str(file) and file.suffix != ".pyc"]
    add_wheel(index, name, package.version, {str(file): file.read_binary() for file in wanted})
