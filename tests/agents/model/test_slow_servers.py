import pytest

from agents.config.model import ModelSettings
from agents.model.client import SMALL_REQUEST, Model
from agents.model.errors import Outage
from agents.model.meter import Meter
from agents.model.routes import Route
from tests.standins.providers import LocalStandIn


async def test_a_local_server_that_is_still_reading_the_prompt_gets_the_setting_named(serve):
    local = await serve(LocalStandIn())
    local.delay = 1
    model = Model(settings := ModelSettings(**local.settings(), timeout_seconds=0.1))
    with pytest.raises(Outage, match="raise `timeout_seconds`"):
        await model.call(Route("[model]", settings), SMALL_REQUEST | {"max_tokens": 16}, Meter(16, 0))
    await model.close()
