"""The `[sandbox]` table."""

from pydantic import Field

from agents.config.hosts import Hosts
from router.config.settings import LocalPath, Table, VariableName


class SandboxSettings(Table):
    allow_hosts: Hosts = Field(
        (), description="Hosts that commands and `fetch_url` may read from: `host`, `*.host` or `host:port`."
    )
    viewer_hosts: Hosts = Field((), description="The same, but also open to a viewer's or a webhook's work.")
    toolchain: tuple[LocalPath, ...] = Field(
        (), description="Folders that every command may read. Their `bin` folders are put on `PATH`."
    )
    env: dict[VariableName, str] = Field({}, description="Variables for every command. Teammates can read them.")
    setup: str = Field("", description="A command that installs tools into `/workbench`, once, for every task.")
    timeout_seconds: float = Field(600, gt=0, description="The longest that one command may run.")
    memory_mb: int = Field(4096, ge=64, description="The memory that one command may use, with all its processes.")
    max_output_mb: float = Field(16, gt=0, description="A command that prints more is stopped.")
    max_file_mb: int = Field(2048, ge=1, description="The largest file that a command may write.")
    max_processes: int = Field(512, ge=8, description="The processes that one command may have at once.")
    tmp_mb: int = Field(1024, ge=1, description="The size of the sandbox's `/tmp`, which is held in memory.")
    min_free_disk_mb: int = Field(256, ge=0, description="A command that fills the disk beyond this is stopped.")
    max_download_mb: float = Field(8192, gt=0, description="What one task may download from hosts and connections.")
    max_requests: int = Field(50_000, ge=1, description="The HTTP requests that one task may make.")
    max_connections: int = Field(64, ge=1, description="The connections that one command may have open to the proxy.")
    allow_unsandboxed: bool = Field(
        False, description="Where no sandbox works, run commands on the host, each behind an approval."
    )
