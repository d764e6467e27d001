"""The `[sandbox]` table."""

from pydantic import Field

from router.config.settings import Table


class SandboxSettings(Table):
    timeout_seconds: float = Field(600, gt=0, description="The longest that one command may run.")
    memory_mb: int = Field(4096, ge=64, description="The memory that one command may use, with all its processes.")
    max_output_mb: float = Field(16, gt=0, description="A command that prints more is stopped.")
    max_file_mb: int = Field(2048, ge=1, description="The largest file that a command may write.")
    max_processes: int = Field(512, ge=8, description="The processes that one command may have at once.")
    tmp_mb: int = Field(1024, ge=1, description="The size of the sandbox's `/tmp`, which is held in memory.")
    min_free_disk_mb: int = Field(256, ge=0, description="A command that fills the disk beyond this is stopped.")
    allow_unsandboxed: bool = Field(
        False, description="Where no sandbox works, run commands on the host, each behind an approval."
    )
