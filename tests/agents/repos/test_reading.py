"""Reading a repository from its mirror."""

import pytest

from agents.config.repos import RepoSettings
from agents.repos import reading
from agents.repos.mirror import Mirror
from router.failures import Refused
from tests.agents.repos.test_repos import commit_to, git


@pytest.fixture
async def mirror(make_origin, tmp_path):
    origin = make_origin(**{"CLAUDE.md": "Be brief.\n"})
    git(origin, "tag", "-a", "v1", "-m", "First")
    (origin / "AGENTS.md").symlink_to("CLAUDE.md")
    (origin / "logo.png").write_bytes(b"\x89PNG\0\0\0\0\0rate")
    commit_to(
        origin, {"src/rate.py": "def parse_rate(text):\n    return 10\n", "src/größe [1].py": "rate = 2\n"}, "Add rates"
    )
    await (mirror := Mirror("api", RepoSettings(url=str(origin)), tmp_path / "mirrors")).refresh()
    return mirror


async def test_files_folders_history_and_tags_are_read(mirror):
    run, head = mirror.git, await reading.resolve(mirror.git, mirror.latest, "")
    first = await reading.resolve(run, mirror.latest, "v1")
    assert await reading.read(run, head, "") == ["AGENTS.md", "CLAUDE.md", "logo.png", "src/"]
    assert await reading.read(run, head, "src") == ["src/größe [1].py", "src/rate.py"]
    assert list(await reading.read(run, head, "src/größe [1].py")) == ["1\trate = 2"]
    assert await reading.read(run, first, "") == ["CLAUDE.md"]
    assert [line.split(": ")[1] for line in await reading.log(run, head, "", first)] == ["Add rates"]
    assert "+    return 10" in await reading.diff(run, head[:8], "src")
    assert [line.split()[::2] for line in await reading.named_refs(run, "tags")] == [["v1", "First"]]
    assert await reading.guide(run, head) == ("CLAUDE.md", "Be brief.\n")


async def test_a_search_takes_a_perl_pattern_and_a_glob_and_skips_binary_files(mirror):
    def search(pattern, path=""):
        return reading.search(mirror.git, mirror.latest.tip("main"), pattern, path, ignore_case=False, context=0)

    assert await search(r"return \d+", "*.py") == ["src/rate.py:2:    return 10"]
    assert await search("^rate|PNG") == ["src/größe [1].py:1:rate = 2"]
    assert await search("--help") == []
    with pytest.raises(Refused, match="Perl-style"):
        await search("(")


async def test_what_cannot_be_read_is_explained(mirror):
    head = mirror.latest.tip("main")
    for path, cause in (("rate.py", "Did you mean src/rate.py"), ("logo.png", "binary"), ("nothing", "list the root")):
        with pytest.raises(Refused, match=cause):
            await reading.read(mirror.git, head, path)
    unpushed = await mirror.git(
        "-c", "user.name=a", "-c", "user.email=a@example.com", "commit-tree", "-m", "x", f"{head}:"
    )
    for ref in ("--output=x", "main~1", "nothing", unpushed):
        with pytest.raises(Refused, match="no branch, tag or commit"):
            await reading.resolve(mirror.git, mirror.latest, ref)
    with pytest.raises(Refused, match="from the repository's root"):
        reading.tidy("../other")


def test_long_output_comes_in_pages_that_leave_nothing_out():
    lines = [f"{number:099}" for number in range(200)]
    *first, more = reading.page(lines, 1).split("\n")
    assert first + reading.page(lines, int(more.split("=")[1].strip(".]"))).split("\n") == lines
    with pytest.raises(Refused, match="only 200 lines"):
        reading.page(lines, 201)


async def test_an_overview_says_that_submodules_and_large_files_are_missing(origin, make):
    mirror = make().mirror
    for files, expected in (
        ({".gitattributes": "* text=auto\n"}, []),
        ({".gitattributes": "*.bin filter=lfs -text\n"}, ["Git LFS"]),
        ({".gitmodules": '[submodule "lib"]\n\tpath = lib\n'}, ["Submodules", "Git LFS"]),
    ):
        commit_to(origin, files)
        refs = await mirror.refresh()
        told = await reading.overview(mirror.git, refs.tip(refs.base))
        assert [words for words in ("Submodules", "Git LFS") if words in told] == expected
