import os
import threading
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.sandbox.folder import Folder, safe_name
from router.failures import Refused


@pytest.fixture
def folder(task):
    return Folder(task)


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/secret").write_text("secret")
    yield tmp_path / "outside"
    assert {path.name: path.read_text() for path in (tmp_path / "outside").iterdir()} == {"secret": "secret"}


def test_the_folder_appears_on_the_first_write_and_is_private(folder):
    with pytest.raises(Refused, match="No such file"):
        folder.read_text("a")
    assert not folder.exists()
    folder.write_bytes("/workspace/a/b/c.txt", b"hi")
    assert folder.read_bytes("a/./b/../b/c.txt", 2) == b"hi"
    assert folder.path.stat().st_mode & 0o777 == 0o700
    with pytest.raises(Refused, match="over the limit"):
        folder.read_bytes("a/b/c.txt", 1)


@pytest.mark.parametrize(
    "name",
    [
        *("../../outside/secret", "/workspace/../x", "/workspacex/a", "{outside}/secret", "/", "", "a\0", "\ud800"),
        *("absolute/secret", "relative/secret", "file", "dangling", "loop", "fifo", "fifo/x", "x" * 300, "d/" * 200),
    ],
)
def test_paths_that_leave_the_folder_or_name_no_file_are_refused(folder, outside, name):
    path = folder.ensure()
    links = {"absolute": outside, "relative": "../../outside", "file": outside / "secret", "dangling": outside / "new"}
    for link, target in (links | {"loop": "loop"}).items():
        (path / link).symlink_to(target)
    os.mkfifo(path / "fifo")
    name = name.format(outside=outside)
    for use in (folder.read_text, lambda n: folder.write_bytes(n, b"x"), lambda n: folder.edit(n, "secret", "x")):
        with pytest.raises(Refused):
            use(name)


def test_links_within_the_folder_work_as_they_do_in_the_sandbox(folder):
    folder.write_bytes("real/file", b"one")
    (folder.path / "real/absolute").symlink_to("/workspace/real/file")
    (folder.path / "relative").symlink_to("real")
    folder.edit("relative/absolute", "one", "two")
    assert folder.read_text("real/file") == "two"


def test_swapping_a_folder_for_a_link_meanwhile_gains_nothing(folder, outside):
    folder.write_bytes("real/secret", b"mine")
    (folder.path / "link").symlink_to(outside)
    done = threading.Event()

    def swap():
        while not done.is_set():
            for name in ("real", "link"):
                os.rename(folder.path / name, folder.path / "d")
                os.rename(folder.path / "d", folder.path / name)

    swapper = threading.Thread(target=swap)
    swapper.start()
    seen = []
    try:
        while len(seen) < 100:
            with suppress(Refused):
                seen.append(folder.read_text("d/secret"))
    finally:
        done.set()
        swapper.join()
    assert set(seen) == {"mine"}


def test_text_comes_in_pages(folder):
    folder.write_bytes("a", b"1\n2\n" + b"x" * 100_000 + b"\n4")
    assert folder.read_text("a", limit=2) == "1\n2\n[More follows. Read on with offset=3.]"
    assert folder.read_text("a", offset=3) == "x" * 4000 + "[The rest of this line is cut.]\n4"
    with pytest.raises(Refused, match="only 4 lines"):
        folder.read_text("a", offset=5)
    folder.write_bytes("b", b"\0\1")
    with pytest.raises(Refused, match="not text"):
        folder.read_text("b")


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\nc\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\nc\r\n", "b", "x\r\ny", b"a\r\nx\ny\nc\r\n"),
        (b"a\r\nb\r\nc", "\nb\n", "", b"ac"),
        (b"\xe9 a", "a", "b", b"\xe9 b"),
    ],
)
def test_an_edit_keeps_line_ends_other_bytes_and_the_mode(folder, before, old, new, after):
    folder.write_bytes("f", before)
    (folder.path / "f").chmod(0o755)
    folder.edit("f", old, new)
    assert folder.read_bytes("f", 100) == after
    assert [(path.name, path.stat().st_mode & 0o777) for path in folder.path.iterdir()] == [("f", 0o755)]


@pytest.mark.parametrize(("old", "cause"), [("b", "not in"), ("aa", "more than once"), ("", "empty")])
def test_an_edit_needs_exactly_one_match(folder, old, cause):
    folder.write_bytes("f", b"aaa")
    with pytest.raises(Refused, match=cause):
        folder.edit("f", old, "x")


def test_safe_names_stay_recognisable():
    names = {"../../a b.txt": "a_b.txt", "C:\\x\\отчёт.pdf": "отчёт.pdf", ".bashrc": "bashrc", "..": "file"}
    assert {name: safe_name(name) for name in names} == names
    assert safe_name("é" * 300 + ".png").endswith("é.png")


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters() | st.sampled_from("./-\\ $"), max_size=300))
def test_any_name_becomes_one_plain_part(name):
    safe = safe_name(name)
    assert 0 < len(safe.encode()) <= 120 and safe[0] not in ".-" and safe.isprintable()
    assert not set(safe) & set("/\\ $`'\";*")
