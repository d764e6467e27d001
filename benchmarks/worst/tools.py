"""What tools bring back. A function's docstring is its row's name."""

import sys
from pathlib import Path

from agents.egress.client import WHOLE_BYTES
from agents.forges.api import MAX_ITEMS
from agents.repos.diffs import MAX_PATCH_BYTES
from agents.repos.reading import MAX_FILE_BYTES
from agents.sandbox.folder import MAX_EDIT_BYTES, MAX_TEXT_BYTES
from benchmarks.process import ROOT
from benchmarks.wide.repository import commit
from benchmarks.worst.files import filled
from benchmarks.worst.scene import MB, Scene
from tests.standins.model import Call


async def output(scene: Scene) -> None:
    """A command prints 16 MB: text, accents, secrets, NULs, and noise"""
    size = scene.size(round(scene.config.sandbox.max_output_mb * MB) - 100)
    sources = ("yes", "yes é", f"yes {scene.tables['web']['token']}", "cat /dev/zero", "cat /dev/urandom")
    await scene.teammate(*(Call("bash", command=f"{source} | head -c {size}") for source in sources))


async def large_files(scene: Scene) -> None:
    """Reading the end of a file of 256 MB, and editing one of 16 MB"""
    read, edited = scene.size(MAX_TEXT_BYTES) // 32, scene.size(MAX_EDIT_BYTES) // 3 - 1
    make = f"yes {'a' * 31} | head -n {read} > a.txt; yes $'a\\r' | head -n {edited} > b.txt; printf end >> b.txt"
    await scene.teammate(
        Call("bash", command=make),
        Call("read_file", path="a.txt", offset=read),
        Call("edit_file", path="b.txt", old_text="end", new_text="End"),
        Call("bash", command="rm ?.txt"),
    )


async def transcript(scene: Scene) -> None:
    """A transcript that grows until it is summarised, and its page"""
    calls = [Call("read_file", path="a.txt")] * 5
    make = Call("bash", command="yes 'é one two three' | head -c 15000 > a.txt")
    turns = iter([make, *[calls] * scene.size(40)])
    scene.model.everything = lambda request: "So far." if request.agent == "summary" else next(turns, "Done.")
    async with scene.http.post(f"{scene.web}/api/tasks", json={"text": "Read it often."}) as response:
        task = await scene.completed((await response.json())["id"])
    scene.model.everything = None
    await scene.page(f"/tasks/{task.id}")


async def web_pages(scene: Scene) -> None:
    """`fetch_url` and `call_api` on 10 MB of HTML, accents, brackets, NULs and secrets"""
    site, size = scene.site, scene.size(WHOLE_BYTES)
    fetch, call = (
        Call("fetch_url", url=f"{site.url}/page"),
        Call("call_api", connection="site", method="GET", path="/page"),
    )
    site.content_type, site.body = "text/html", filled(f"<p>{'A café. ' * 100}</p>".encode(), size)
    await scene.teammate(fetch, call)
    for piece in ("é".encode(), b"<", b"\0", b"a-made-up-connection-key "):
        site.content_type, site.body = "text/plain", b"Text. " * 2000 + filled(piece, size)
        await scene.teammate(fetch, call)


async def proxy(scene: Scene) -> None:
    """A command downloads 200 MB through the proxy, eight times at once"""
    scene.site.body = filled(b"one two\n", scene.size(200 * MB))
    await scene.teammate(Call("bash", command=f"curl -fsSZ {f'-o /dev/null {scene.site.url}/page ' * 8}"))
    scene.site.body = b""


async def mcp(scene: Scene) -> None:
    """An MCP server with 1,000 tools, and answers of 10 MB as text and 2 MB as data"""
    program = {"command": sys.executable, "args": [str(Path(__file__).with_name("mcp_server.py"))]}
    server = program | {"env": {"PYTHONPATH": str(ROOT)}, "no_approval": ["*"]}
    await scene.reload(mcp={"large": server}, teammates={"ada": {"role": "ops", "tools": ["default", "mcp_large_*"]}})

    async def has_tools() -> bool:
        words, last = scene.script(agent="teammate")
        await scene.command(f"task {words}")
        return "mcp_large_text" in (await last).tools

    await scene.wait(has_tools)
    text, rows = Call("mcp_large_text", size=scene.size(10 * MB)), Call("mcp_large_rows", size=scene.size(2 * MB))
    await scene.teammate(text, rows)
    await scene.reload(mcp=None, teammates=None)


async def code(scene: Scene) -> None:
    """Reading a file and a diff of 4 MB of short lines, and a search with 1 MB of matches"""
    commit(origin := scene.folder / "read", {"a.txt": filled(b"\n", scene.size(MAX_FILE_BYTES))})
    commit(origin, {"b.txt": filled(b"b\n", scene.size(MAX_FILE_BYTES) * 6 // 10)})
    await scene.reload(repos={"read": {"url": str(origin)}})
    await scene.lead(
        Call("read_code", repo="read", path="a.txt"),
        Call("read_code", repo="read", path=".", show="diff"),
        Call("search_code", repo="read", pattern="b"),
    )


async def patch(scene: Scene) -> None:
    """A task changes 5,000 files, with a patch of 20 MB, and its page"""
    commit(origin := scene.folder / "changed", {"a.txt": b"a\n"})
    await scene.reload(repos={"changed": {"url": str(origin)}})
    lines, each = scene.size(MAX_PATCH_BYTES) // 10, scene.size(MAX_PATCH_BYTES) // 10 // scene.size(5000)
    make = Call("bash", command=f"seq {lines} | split -l {each} -a 4 - test_")
    await scene.page(f"/tasks/{(await scene.teammate(make, options='repo:changed')).id}")


async def pull_request(scene: Scene) -> None:
    """Reading a pull request with 3,000 comments of 8,000 characters, and a failed job's log"""
    forge = scene.forge
    await forge.run_job(await forge.commit("work", {"a.py": "a"}), "failed", "\x1b[31mé\n" * scene.size(2 * MB))
    await forge.open("work")
    for _ in range(scene.size(MAX_ITEMS - 1)):
        await forge.comment(1, "é one two\n" * 800)
    await scene.reload(repos={"hosted": forge.settings()})
    await scene.lead(Call("read_pull_request", repo="hosted", number=1))


INPUTS = (output, large_files, transcript, web_pages, proxy, code, patch, pull_request, mcp)
