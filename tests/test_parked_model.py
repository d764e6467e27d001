import asyncio

from scripts.parked_model import Parking
from tests.standins.base import until
from tests.support.crew import ANN


async def test_a_typed_reply_drives_the_lead(crew, chat, model, tmp_path):
    model.everything = Parking(tmp_path)
    await crew.start()
    chat.dm(ANN, "what is open?")
    for number, reply in enumerate(["Looking.\nCALL list_tasks {}\n", "Nothing is."], 1):
        await until((tmp_path / f"{number}.request").exists)
        await asyncio.to_thread((tmp_path / "typed").write_text, reply)
        (tmp_path / "typed").rename(tmp_path / f"{number}.reply")
    await chat.wait_for("Nothing is.")
    second = (tmp_path / "2.request").read_text()
    assert "The board is empty." in second and "system: as in request 1" in second
