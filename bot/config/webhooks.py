"""The config tables of webhooks."""

from typing import Literal

from pydantic import Field

from agents.settings import WorkSettings
from router.settings import RoleName, Secret, Table


class WebhookListenerSettings(Table):
    host: str = Field("127.0.0.1", description="The address that webhooks listen on.")
    port: int = Field(8471, ge=1, le=65535, description="Their port, which is not the dashboard's.")


class WebhookSettings(WorkSettings):
    kind: Literal["alertmanager", "github", "json"] = Field(description="Who sends it.")
    secret: Secret = Field(description="The bearer token or, for GitHub, the signing secret.")
    role: RoleName = Field("viewer", description="The rights that its tasks have. A viewer's are read-only.")
