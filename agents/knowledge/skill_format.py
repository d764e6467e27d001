"""A skill, and reading one from a `SKILL.md` in the Agent Skills format."""

import json
import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from router.failures import Refused
from router.text import one_line, redact

FILE_NAME = "SKILL.md"
MAX_NAME, MAX_DESCRIPTION = 64, 1024
MAX_FILE_BYTES, MAX_FRONT_MATTER = 100_000, 20_000
MAX_FILES, MAX_FILES_BYTES = 500, 20_000_000
"""For the scripts and other files beside one `SKILL.md`."""
TOO_LARGE = f"it is over {MAX_FILE_BYTES:,} bytes. Move the details to other files beside it"
FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
UNQUOTED_VALUE = re.compile(r"""^([\w-]+):[ \t]+([^\s"'|>].*(?:\n[ \t]+\S.*)*)""", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Skill:
    name: str
    description: str
    body: str
    kind: Literal["space", "team", "folder", "repository"]
    """A skill of an earlier kind takes the place of a later one with the same name."""
    place: str = ""
    """Its space, or the path of its folder on the host or in the repository."""
    repo: str = ""
    version: int = 0
    """Only skills that were taught in chat have versions, and the fields below."""
    in_use: bool = True
    author: str = ""
    approver: str = ""
    at: float = 0

    @property
    def source(self) -> str:
        if self.version:
            return f"{'this space' if self.kind == 'space' else 'the whole team'}, version {self.version}"
        return "the operator's folder" if self.kind == "folder" else f"the repository {self.repo}"


@dataclass(frozen=True, slots=True)
class SkillFile:
    path: str
    """Within the skill's folder."""
    data: bytes
    executable: bool


@dataclass(frozen=True, slots=True)
class Found:
    """The skills in some folders."""

    skills: tuple[Skill, ...] = ()
    problems: tuple[str, ...] = ()
    """Each names a file that was skipped, and the cause."""


def as_name(text: str) -> str:
    """`Release Notes` becomes `release-notes`. Published skills do not all keep to the format's rule for names."""
    return "-".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text[:1000]).lower()))[:MAX_NAME].rstrip("-")


def read_all(files: dict[str, bytes | str], repo: str = "") -> Found:
    """`files` maps the path of each `SKILL.md` to its content, or to the reason why it could not be read."""
    skills: dict[str, Skill] = {}
    problems = []
    for path, data in files.items():
        folder = path.rpartition("/")[0]
        try:
            if isinstance(data, str):
                raise Refused(data)
            name, description, body = _parse(data, folder.rpartition("/")[2])
            first = skills.setdefault(
                name, Skill(name, description, body, "repository" if repo else "folder", folder, repo)
            )
            if (first.description, first.body) != (description, body):
                raise Refused(f"the skill in {first.place} is also named {name}. Rename one")
        except Refused as refusal:
            problems.append(redact(f"{path}: {refusal}."))
    return Found(tuple(skills.values()), tuple(problems))


def check_size(name: str, sizes: list[int]) -> None:
    if len(sizes) > MAX_FILES or sum(sizes) > MAX_FILES_BYTES:
        limit = f"{MAX_FILES} files or {MAX_FILES_BYTES // 10**6} MB"
        raise Refused(f"The skill {name} has more than {limit}, so it cannot be loaded. Its owner must trim it.")


@lru_cache(maxsize=512)  # The folders are read again every few seconds.
def _parse(data: bytes, folder_name: str) -> tuple[str, str, str]:
    if len(data) > MAX_FILE_BYTES:
        raise Refused(TOO_LARGE)
    try:
        text = re.sub(r"\r\r?\n|\r", "\n", data.decode("utf-8-sig")).lstrip()
    except UnicodeDecodeError:
        raise Refused("it is not UTF-8. Save it as UTF-8") from None
    if not (found := FRONT_MATTER.match(text)):
        raise Refused("it must start with `name:` and `description:` between two lines of `---`, in UTF-8")
    keys = _keys(found[1].replace("\xa0", " "))  # Pasting from a web page brings no-break spaces.
    name, description = keys.get("name"), keys.get("description")
    if not isinstance(description, str) or not description.strip():
        raise Refused("it has no `description:`, which tells agents when to use it")
    if not (name := as_name(name if isinstance(name, str) else "") or as_name(folder_name)):
        raise Refused("it has no `name:`")
    if str(keys.get("disable-model-invocation")).lower() == "true":
        description = f"Use it only when a person asks for it by name. {description}"
    return name, redact(one_line(description, MAX_DESCRIPTION)), redact(text[found.end() :].strip())


def _keys(front_matter: str) -> dict[str, Any]:
    import yaml  # It is slow to import, and most services have no skill files.

    if len(front_matter) > MAX_FRONT_MATTER:
        raise Refused(f"its front matter is over {MAX_FRONT_MATTER:,} characters")
    # Many published skills have an unquoted colon in a value, which is not YAML. The format's guide says to quote it.
    quoted = UNQUOTED_VALUE.sub(lambda line: f"{line[1]}: {json.dumps(line[2], ensure_ascii=False)}", front_matter)
    faults = []
    for text in (front_matter, quoted):
        try:
            keys = yaml.load(text, yaml.BaseLoader)  # It makes only texts, lists and dicts, whatever the tags.
            return keys if isinstance(keys, dict) else {}
        except yaml.MarkedYAMLError as error:
            faults.append(f"line {error.problem_mark.line + 2 if error.problem_mark else 1}: {error.problem}")
        except (yaml.YAMLError, RecursionError):
            faults.append("it has a control character, or is nested too deeply")
    raise Refused(f"its front matter is not YAML ({faults[0]})")
