"""A real OpenSSH server on loopback, which lets one key in as the user who runs the tests."""

import getpass
import os
import shutil
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

from tests.standins.base import until
from tests.support.marks import need
from tests.support.ports import free_port

CONFIG = """
ListenAddress 127.0.0.1:{port}
HostKey {folder}/host
AuthorizedKeysFile {folder}/client.pub
AuthenticationMethods publickey
PidFile none
StrictModes no
UsePAM no
"""


def new_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path


def known_hosts(path, port, key):
    path.write_text(f"[127.0.0.1]:{port} {Path(f'{key}.pub').read_text()}")
    return path


@asynccontextmanager
async def sshd(folder):
    """Gives its port and the start of its URLs. Its keys are `host` and `client`, in `folder`."""
    program = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    need(program, "OpenSSH's server")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)  # Its service would make this.
    for name in ("host", "client"):
        new_key(folder / name)
    port, log = free_port(), folder / "sshd.log"
    (folder / "sshd.conf").write_text(CONFIG.format(port=port, folder=folder))
    log.touch()
    with subprocess.Popen([program, "-D", "-f", folder / "sshd.conf", "-E", log]) as server:
        try:
            await until(lambda: "Server listening" in log.read_text() or server.poll() is not None)
            assert server.poll() is None, log.read_text()
            yield port, f"ssh://{getpass.getuser()}@127.0.0.1:{port}"
        finally:
            server.terminate()
