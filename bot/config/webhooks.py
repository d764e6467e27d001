"""The config tables of webhooks."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from agents.board.posting import MAX_TEXT
from agents.config.settings import WorkSettings
from router.config.settings import RoleName, Secret, Table
from router.text.secret_forms import SHORTEST_SECRET

FIELD = re.compile(r"\{([\w-]+(?:\.[\w-]+)*)\}")
TRIAGE = "Find the likely cause of this, and say how urgent it is and what should be done."
ALERTMANAGER_DEFAULTS = {
    "title": "{labels.alertname} {labels.instance} {annotations.summary}",
    "fingerprint": "{fingerprint}",
    "resolved_when": {"status": "resolved"},
    "urgent_when": {"labels.severity": "critical"},
}
FAILED_WORKFLOW = {"event": "workflow_run", "workflow_run.conclusion": ["failure", "timed_out", "startup_failure"]}
WORKFLOW_DEFAULTS = {
    "title": "{workflow_run.name} failed on {workflow_run.head_branch} of {repository.full_name}",
    "fingerprint": "{workflow_run.head_repository.full_name} {workflow_run.workflow_id} {workflow_run.head_branch}",
    "details": "{workflow_run}",
    "resolved_when": {"event": "workflow_run", "workflow_run.conclusion": "success"},
}


def _flatten(table: Any, prefix: str = "") -> Any:
    """TOML reads an unquoted `labels.severity` as a table within a table."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat |= _flatten(value, f"{prefix}{key}.")
        else:
            values = value if isinstance(value, list) else [value]
            flat[prefix + key] = [str(one).lower() if isinstance(one, bool) else one for one in values]
    return flat


Condition = Annotated[dict[str, tuple[str, ...]], BeforeValidator(_flatten)]


class WebhookListenerSettings(Table):
    host: str = Field("127.0.0.1", description="The address that webhooks listen on.")
    port: int = Field(8471, ge=1, le=65535, description="Their port, which is not the dashboard's.")


class WebhookSettings(WorkSettings):
    kind: Literal["alertmanager", "github", "json"] = Field(description="Who sends it.")
    secret: Secret = Field(description="The bearer token or, for GitHub, the signing secret.")
    role: RoleName = Field("viewer", description="The rights that its tasks have. A viewer's are read-only.")
    task: str = Field(TRIAGE, min_length=1, max_length=MAX_TEXT, description="What the teammate is to do.")
    title: str = Field("", description="A template for the task's title, such as `{service} is down`.")
    details: str = Field("", description="A template for what the teammate is shown. Unset: the whole payload.")
    fingerprint: str = Field("", description="A template that is equal for repeats. Unset: the title, or the payload.")
    when: Condition = Field({}, description="Fields, with the values they must have to make a task.")
    resolved_when: Condition = Field({}, description="Fields, with the values that say the alert is over.")
    urgent_when: Condition = Field(
        {}, description="Fields, with the values that make the task urgent. Unset: Alertmanager's critical alerts."
    )
    max_tasks_per_hour: int = Field(
        30, ge=1, le=1000, description="Further alerts are gathered into shared tasks. Urgent ones count apart."
    )
    forget_hours: float = Field(12, gt=0, description="An alert that returns after this much silence is news again.")

    @model_validator(mode="before")
    @classmethod
    def _apply_defaults_of_kind(cls, given: Any) -> Any:
        kind = given.get("kind") if isinstance(given, dict) else None
        if kind == "alertmanager":
            return ALERTMANAGER_DEFAULTS | given
        if kind == "github" and isinstance(when := _flatten(given.get("when", {})), dict) and "event" not in when:
            return WORKFLOW_DEFAULTS | given | {"when": FAILED_WORKFLOW | when}
        return given

    @model_validator(mode="after")
    def _check_secret_and_task(self) -> Self:
        if len(self.secret.get_secret_value()) < SHORTEST_SECRET:
            raise ValueError(f"`secret` needs at least {SHORTEST_SECRET} characters; `openssl rand -hex 32` makes one")
        if field := re.search(rf"(?<![\w$]){FIELD.pattern}", self.task):
            raise ValueError(
                f"`task` is not a template, or a sender could give orders; move {field[0]} to `title` or `details`"
            )
        return self
