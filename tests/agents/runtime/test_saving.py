"""A database fault while a model's answer is saved costs no second call."""

import pytest

from agents.model.transcript import Transcript
from router.failures import StoreError
from router.store import Tx, signals
from tests.standins.model import Call
from tests.support.crew import ANN
from tests.support.marks import on_both_stores


@pytest.fixture(params=["rolled back", "committed"])
def faults(request, monkeypatch):
    """Every other transaction that saves a reply fails, or every one commits and then reports a fault."""
    append, leave, saving, raised = Transcript.append, Tx.__aexit__, [], []
    commits = request.param == "committed"

    async def noting(transcript, tx, kind, *rest):
        saving.extend([tx] * (kind == "reply"))
        await append(transcript, tx, kind, *rest)

    async def failing(tx, kind, *rest):
        if tx not in saving or not (commits or len(saving) % 2):
            return await leave(tx, kind, *rest)
        await leave(tx, None if commits else StoreError)
        raised.append(tx)
        raise StoreError("the connection was lost")

    monkeypatch.setattr(Transcript, "append", noting)
    monkeypatch.setattr(Tx, "__aexit__", failing)
    monkeypatch.setattr(signals, "STORE_RETRY_SECONDS", 0.01)
    return raised


@on_both_stores
@pytest.mark.parametrize("asker", ["", "!task "])
async def test_each_reply_is_paid_for_saved_and_acted_on_once(crew, chat, model, faults, asker):
    model.on("note it", Call("save_note", text="The port is 8443."), "Noted.")
    await crew.start()
    chat.mention(ANN, f"{asker}note it")
    await chat.wait_for("Noted.")
    await crew.quiet()
    assert (len(faults), model.calls, len(chat.showing("Noted."))) == (2, 2, 1)
    assert await crew.db.column("SELECT basis FROM ledger") == ["priced", "priced"]
    assert await crew.db.value("SELECT count(*) FROM steps WHERE kind = 'reply'") == 2
    assert await crew.db.value("SELECT count(*) FROM notes") == 1
