from tests.standins.model import Call
from tests.support.crew import ANN
from tests.support.jobs import sent_file
from tests.support.marks import on_every_platform
from tests.support.scenes import echo


@on_every_platform
async def test_the_lead_sends_a_short_file_with_one_call_and_no_task(crew, chat, model):
    model.on("as a file", Call("send_file", name="../decision.md", content="# Größe\n", message="Here it is."))
    await crew.start()
    chat.mention(ANN, "as a file")
    await chat.wait_for("Here it is.")
    assert await sent_file(chat, "decision.md") == "# Größe\n".encode()
    await crew.quiet()
    assert model.calls == 1 and not await crew.db.all("SELECT 1 FROM tasks")


async def test_a_later_task_is_told_that_the_file_was_sent(crew, chat, model):
    model.on("as a file", Call("send_file", name="a.csv", content="1", message="Here it is."), agent="lead")
    model.on("now dig", Call("post_task", text="Go deeper"), agent="lead")
    model.on("Go deeper", "Dug.", agent="teammate")
    await crew.start()
    chat.dm(ANN, "as a file")
    await chat.wait_for("Here it is.")
    chat.dm(ANN, "now dig")
    await chat.wait_for("Dug.")
    assert "lead: Here it is. [attached a.csv]" in model.requests[-1].text


async def test_text_is_never_sent_as_a_picture_and_an_empty_file_is_refused(crew, chat, model):
    model.on("empty", Call("send_file", name="a.txt", content="", message="Here."), echo)
    model.on("picture", Call("send_file", name="a.png", content="text", message="Here."))
    await crew.start()
    chat.mention(ANN, "empty")
    await chat.wait_for("Bad arguments. content")
    chat.mention(ANN, "picture")
    await sent_file(chat, "a.png")
    assert await crew.db.column("SELECT media_type FROM files WHERE name = 'a.png'") == ["text/plain"]
