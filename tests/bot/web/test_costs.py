"""What `/cost` and its CSV say."""

import csv
import io

from agents.reports import costs
from tests.support.crew import ANN
from tests.support.marks import on_both_stores


@on_both_stores
async def test_cost_and_its_csv_give_the_share_of_input_that_was_read_from_the_cache(crew, chat, model):
    await crew.start()
    assert "cache" not in (await crew.operator("/cost")).text
    for number, (written, read) in enumerate(((900, 0), (0, 2900)), 1):
        cached = {"cache_creation_input_tokens": written, "cache_read_input_tokens": read}
        model.usage = {"input_tokens": 100, "output_tokens": 5000, **cached}
        chat.command(ANN, "/task look")
        await crew.task(number, "completed")
    said = (await crew.operator("/cost")).text
    assert "72% of the input tokens were read from the cache" in said
    assert "By person: Person 1 $" in said
    rows = list(csv.DictReader(io.StringIO((await costs.report(crew.db, None, 0)).csv())))
    assert sum(int(row["cache_read_tokens"]) for row in rows) == 2900
    for row in rows:
        read, total = int(row["cache_read_tokens"]), sum(int(row[column]) for column in costs.INPUT)
        assert float(row["cache_read_share"]) == round(read / total, 4)
