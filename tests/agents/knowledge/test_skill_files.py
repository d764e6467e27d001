"""Reading skills as people publish and save them."""

import pytest

from agents.knowledge import skill_folders
from agents.knowledge.skill_format import as_name, read_all
from router.failures import Refused

PLAIN = "---\nname: release\ndescription: How we release\n---\n\nTag it.\n\n---\nThen ship.\n"


def read(text):
    return read_all({"skills/release/SKILL.md": text if isinstance(text, bytes) else text.encode()})


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace("\n", "\r"),
        PLAIN.replace(": ", ":\xa0"),
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        "\n" + PLAIN.replace("---\nname", "--- \nname"),
        PLAIN.replace("name: release\n", ""),
        PLAIN.replace(
            "name: release", "name: Release\nversion: 1.0\nmetadata:\n  tags: [a, 2]\nallowed-tools: Bash(git:*)"
        ),
        PLAIN.replace("How we release", ">\n  How we\n  release"),
        PLAIN.replace("name: release", "name: 'release'\nargument-hint: [a] [b]\nx: !!python/name:os.getcwd ''"),
    ],
)
def test_published_forms_load(text):
    (skill,) = read(text).skills
    assert (skill.name, skill.description, skill.body) == ("release", "How we release", "Tag it.\n\n---\nThen ship.")


def test_an_unquoted_colon_is_taken_as_text():
    (skill,) = read(PLAIN.replace("How we release", 'Use when: someone says "ship"\n  or: "release"')).skills
    assert skill.description == 'Use when: someone says "ship" or: "release"'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# Release\nTag it.", "must start with"),
        ("---\nname: release\n", "must start with"),
        ("---\nname: release\n---\nTag it.", "no `description:`"),
        ("---\ndescription: {a: b}\n---", "no `description:`"),
        ("---\nname: release\ndescription: 'open\n---", "not YAML (line 4"),
        ("---\ndescription: x\nmetadata:\n  " + "- " * 3000 + "x\n---", "nested too deeply"),
        (PLAIN.encode("utf-16"), "not UTF-8"),
        (PLAIN + "x" * 100_000, "over 100,000 bytes"),
    ],
    ids=range(8),
)
def test_a_malformed_skill_is_skipped_with_its_file_and_the_cause(text, cause):
    found = read(text)
    (problem,) = found.problems
    assert not found.skills and problem.startswith("skills/release/SKILL.md: ") and cause in problem


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_one_bad_skill_or_folder_stops_only_itself(tmp_path):
    write(tmp_path / "a/release/SKILL.md", PLAIN)
    write(tmp_path / "a/ops/triage/skill.md", PLAIN.replace("release", "triage"))
    write(tmp_path / "a/broken/SKILL.md", "no front matter")
    write(tmp_path / "b/ship/SKILL.md", PLAIN + "Differently.")
    found = skill_folders.scan([tmp_path / "a", tmp_path / "b", tmp_path / "absent"])
    assert [skill.name for skill in found.skills] == ["triage", "release"]
    for problem, words in zip(
        found.problems, ("broken/SKILL.md", "also named release", "absent: No such"), strict=True
    ):
        assert words in problem


def test_hidden_files_and_links_that_lead_out_are_not_among_a_skills_files(tmp_path):
    for name in ("secret", "release/SKILL.md", "release/.env", "release/.git/config", "release/scripts/tag.sh"):
        write(tmp_path / name, "text")
    (tmp_path / "release/outside").symlink_to(tmp_path / "secret")
    (tmp_path / "release/remote").symlink_to(".git/config")
    write(tmp_path / "release/..data/mounted", "text")
    (tmp_path / "release/mounted").symlink_to("..data/mounted")
    (tmp_path / "release/up").symlink_to(tmp_path)
    assert [file.path for file in skill_folders.files_of("release", tmp_path / "release")] == [
        "SKILL.md",
        "mounted",
        "scripts/tag.sh",
    ]
    with (tmp_path / "release/huge").open("wb") as file:
        file.truncate(21_000_000)
    with pytest.raises(Refused, match="20 MB"):
        skill_folders.files_of("release", tmp_path / "release")


def test_a_name_that_is_cut_short_is_the_name_that_loads_it():
    (skill,) = read(PLAIN.replace("name: release", f"name: {'a' * 63} notes")).skills
    assert as_name(skill.name) == skill.name
