"""What a sandbox sees of the host's files, as bubblewrap options."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from router.failures import Refused

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
# /etc holds secrets, so only what programs need in order to run is shown.
PUBLIC_ETC = (
    "ImageMagick-*",
    "R/Makeconf",
    "R/Renviron",
    "R/ldpaths",
    "X11/rgb.txt",
    "alternatives",
    "ca-certificates",
    "crypto-policies",
    "debian_version",
    "fonts",
    "ghostscript",
    "groff",
    "java*",
    "ld.so.*",
    "locale.alias",
    "localtime",
    "magic",
    "matplotlibrc",
    "maven/logging",  # Not all of maven/, because its settings.xml can hold passwords.
    "maven/m2.conf",
    "mime.types",
    "os-release",
    "papersize",
    "pki/ca-trust",
    "pki/tls/cert.pem",
    "pki/tls/certs",
    "protocols",
    "python3*",
    "services",
    "sgml",
    "ssl/cert.pem",
    "ssl/certs",
    "ssl/openssl.cnf",
    "terminfo",
    "texmf",
    "timezone",
    "xml",
)
RESERVED = ("/workspace", "/workbench", "/proc", "/dev", "/tmp", "/etc")


def system_paths() -> list[Path]:
    paths = [*map(Path, SYSTEM), *(path for pattern in PUBLIC_ETC for path in Path("/etc").glob(pattern))]
    return [path for path in paths if path.exists()]


def check_toolchain(path: Path) -> None:
    if not path.exists():
        raise Refused(f"The toolchain path {path} does not exist. The operator must correct `toolchain`.")
    real = path.resolve()
    if real.is_relative_to("/workspace") or any(Path(path).is_relative_to(real) for path in RESERVED):
        raise Refused(f"The sandbox needs {path} for itself. The operator must name another folder in `toolchain`.")


def read_only_mounts(paths: Sequence[Path], hidden: Sequence[Path]) -> list[str]:
    """Options that show each path where the host has it, leaving out whatever is hidden."""
    real = {Path(os.path.abspath(path)): os.path.realpath(path) for path in paths}
    secrets = [os.path.realpath(path) for path in hidden]
    roots: list[str] = []
    for path in sorted(set(real.values())):
        if not _within(path, roots):
            roots.append(path)
    options = [option for root in roots for option in _mount_options(root, secrets)]
    for link in sorted(real):
        if not _within(str(link), roots):
            options += ["--symlink", real[link], str(link)]
            roots.append(str(link))
    return options


def _within(path: str, folders: Sequence[str]) -> bool:
    return any(f"{path}/".startswith(f"{folder}/") for folder in folders)


def _mount_options(path: str, secrets: Sequence[str]) -> Iterator[str]:
    # Also hide files whose names start with a hidden name, such as a database's `-wal` or a config's `.bak`.
    if _within(path, secrets) or (path.startswith(tuple(secrets)) and not os.path.isdir(path)):
        return
    if os.path.islink(path):
        yield from ("--symlink", os.readlink(path), path)
    elif any(_within(secret, [path]) for secret in secrets):
        # Mount the other entries one by one. Masking the secret would fail if it were created or replaced later.
        yield from ("--dir", path)
        for name in sorted(os.listdir(path)) if os.access(path, os.R_OK) else ():
            yield from _mount_options(os.path.join(path, name), secrets)
    else:
        yield from ("--ro-bind-try", path, path)
