from agents.board import task_files
from agents.tools.folder import keep_output
from router.inbox import files
from router.messages import File
from tests.standins.model import Call
from tests.support.marks import on_both_stores


async def contents(db, *uses):
    return [(await files.get(db, row["id"])).data for row in await task_files.of(db, [1], *uses)]


@on_both_stores
async def test_attaching_a_path_again_replaces_the_copy_even_at_the_limit(crew, model):
    def attach(path, content):
        return [Call("write_file", path=path, content=content), Call("attach_file", path=path)]

    drafts = [call for number in range(10) for call in attach(f"{number}/a.txt", "draft")]
    model.on("report", drafts, attach("/workspace/./0/a.txt", "final"), attach("eleventh.txt", "extra"), "Done.")
    await crew.start()
    await crew.ask("/task report")
    await crew.task(1, "completed")
    assert await contents(crew.db, "sent") == [b"draft"] * 9 + [b"final"]


@on_both_stores
async def test_files_that_are_set_aside_are_kept_but_not_sent(db):
    async with db.transaction() as tx:
        await keep_output(1, File("a.txt", "text/plain", b"failed"), tx)
        await task_files.set_aside(tx, 1, "output")
        for data in (b"draft", b"final"):
            await keep_output(1, File("a.txt", "text/plain", data), tx)
        await task_files.take_unsent(tx, 1)
    assert (await contents(db, "earlier"), await contents(db, "sent")) == ([b"failed"], [b"final"])
