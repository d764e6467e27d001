"""The `[retention]` table."""

from pydantic import Field

from router.config.settings import Table


class RetentionSettings(Table):
    transcript_days: float = Field(90, gt=0, description="Transcripts of finished tasks and quiet conversations.")
    folder_days: float = Field(30, gt=0, description="Folders and files of finished tasks.")
    # Stored messages are how duplicates are detected, and WhatsApp redelivers one for up to seven days.
    message_days: float = Field(30, ge=8, description="Read and delivered messages, schedule ticks and alerts.")
    thread_days: float = Field(365, gt=0, description="How long a reply in a finished task's thread still reaches it.")
