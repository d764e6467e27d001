"""Package indexes, made of files."""

import zipfile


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
