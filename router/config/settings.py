"""The building blocks of the config, and its tables about people and spaces."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    StringConstraints,
    ValidationInfo,
    field_validator,
)

RoleName = Literal["viewer", "member", "admin"]
PLATFORMS = ("slack", "telegram", "discord", "whatsapp", "terminal")
PHONE = re.compile(r"\+?[\d\s().\-\u2010-\u2015]+")
DIRECTION_MARKS = re.compile(r"[\u200e\u200f\u202a-\u202e\u2066-\u2069]")  # Phones wrap a copied number in these.


class Table(BaseModel):
    """A table of the config file. Unknown keys are errors."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        str_strip_whitespace=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )

    @field_validator("*", mode="before")
    @classmethod
    def _normalise_value(cls, value: Any, info: ValidationInfo) -> Any:
        annotation = cls.model_fields[str(info.field_name)].annotation
        kinds = (annotation, *get_args(annotation))
        if isinstance(value, bool) and (int in kinds or float in kinds):
            raise ValueError("it should be a number")
        is_choice = annotation is bool or any(get_origin(kind) is Literal for kind in kinds)
        return value.strip().lower() if is_choice and isinstance(value, str) else value


def _split_words(value: Any) -> Any:
    if isinstance(value, str):
        return [item for item in value.split(",") if item.strip()]
    return [value] if isinstance(value, int) else value


def _split_ids(value: Any) -> Any:
    """Split at commas, semicolons and line ends, and at the brackets and quotes of a list. No id contains these."""
    items = value if isinstance(value, list | tuple) else [value]
    split_items = (re.split(r"""[,;\n\[\]"']""", item) if isinstance(item, str) else [item] for item in items)
    return [part for parts in split_items for part in parts if str(part).strip()]


def _check_secret(value: Any) -> Any:
    value = str(value).strip() if type(value) in (str, int) else value
    if value == "":
        raise ValueError("it is empty")
    if isinstance(value, str) and re.fullmatch(r"\$\{\w+\}|\$[A-Z][A-Z0-9]*_[A-Z0-9_]+", value):
        raise ValueError('to read it from a variable, write "env:NAME"')
    return value


def expanded(path: Path) -> Path:
    try:
        return path.expanduser()
    except RuntimeError:
        raise ValueError("no user has the name after its ~; your own home is ~/") from None


def bare_number(person: str) -> str:
    """A phone number, however it is typed, as WhatsApp writes it. A user id, such as `US.1349`, is left alone."""
    person = DIRECTION_MARKS.sub("", person)
    return re.sub(r"\D", "", person.replace("(0)", "")).removeprefix("00") if PHONE.fullmatch(person) else person


def _normalise_platform_id(value: str) -> str:
    platform, _, rest = (part.strip() for part in value.partition(":"))
    if platform.lower() not in PLATFORMS or not rest:
        raise ValueError(f'write it as "platform:id", such as "slack:C0123", with one of {", ".join(PLATFORMS)}')
    return f"{platform.lower()}:{bare_number(rest) if platform.lower() == 'whatsapp' else rest}"


def _normalise_space(value: str) -> str:
    return _normalise_platform_id(value) if ":" in value else value.lower()


def config_folder(info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    return folder


def _resolve_path(path: Path, info: ValidationInfo) -> Path:
    return config_folder(info) / expanded(path)


Words = Annotated[tuple[str, ...], BeforeValidator(_split_words)]
"""A list, which may also be written as one value or with commas."""
Ids = Annotated[tuple[str, ...], BeforeValidator(_split_ids)]
Name = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9_-]{0,39}$", strip_whitespace=False)]
"""A name is not stripped of spaces, because one table could then silently replace another."""
VariableName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", max_length=64)]
PlatformId = Annotated[str, AfterValidator(_normalise_platform_id)]
PlatformIds = Annotated[tuple[PlatformId, ...], BeforeValidator(_split_ids)]
Spaces = Annotated[tuple[Annotated[str, AfterValidator(_normalise_space)], ...], BeforeValidator(_split_ids)]
"""Where something may be used: names from `[spaces]`, or chats."""
SPACES = 'The names from `[spaces]`, or chats such as `"slack:C0123"`, that may use it. Unset: all.'
Secret = Annotated[SecretStr, BeforeValidator(_check_secret)]
LocalPath = Annotated[Path, AfterValidator(_resolve_path)]
"""A relative path starts at the config file's folder."""
Url = Annotated[str, StringConstraints(pattern=r"^(https?|wss?)://\S+$")]


class PlatformAccess(Table):
    """The keys that every platform's table has. A reload changes its lists in place."""

    model_config = ConfigDict(frozen=False)

    allow: Ids = Field((), description="User ids of members.")
    admins: Ids = Field((), description="User ids of admins.")
    viewers: Ids = Field((), description="User ids of people who may look but not ask for work.")
    allow_chats: Ids = Field((), description="Chats in which everyone is a member.")
    allow_groups: Ids = Field((), description="Slack user groups or Discord roles whose people are members.")
    allow_bots: Ids = Field((), description="Other bots that may ask for work, a few turns at a time.")
    sends_per_second: float | None = Field(None, gt=0, description="Replaces the platform's documented rate limits.")


class PersonSettings(Table):
    accounts: PlatformIds = Field(description='The person\'s accounts, such as `"slack:U0123"`.')
    role: RoleName = Field("member", description="Their role on every platform.")


class SpaceSettings(Table):
    chats: PlatformIds = Field(description='The chats that share one board view, such as `"slack:C0123"`.')
    merge_context: bool = Field(False, description="Give the lead one conversation for all of them.")
    instructions: str = Field("", max_length=20_000, description="Told to every agent that works for this space.")
    repo: str = Field("", description="The repository that its tasks get unless they name another.")
    record: bool = Field(False, description="Keep members' messages for `read_chat`, where a platform has no history.")
