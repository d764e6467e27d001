"""The config table of the dashboard."""

from pydantic import Field

from router.settings import Secret, Table, Url


class WebSettings(Table):
    host: str = Field("127.0.0.1", description="The address that the dashboard listens on.")
    port: int = Field(8470, ge=1, le=65535, description="Its port.")
    token: Secret | None = Field(None, description="The operator's login and the API's bearer token.")
    public_url: Url | None = Field(None, description="Its address as people reach it, behind a proxy.")
