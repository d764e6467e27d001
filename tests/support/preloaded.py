"""Imported once, by the process that all others are forked from. It does the slow work that each would repeat.

That is importing, and building what the libraries build at first use. Nothing of a config or a database is left.
"""

import asyncio
import gc

import anthropic
import genai_prices

import bot.cli.launch
import bot.platforms.discord.adapter
import bot.platforms.slack.adapter
import bot.platforms.telegram.adapter
import bot.platforms.whatsapp.adapter  # noqa: F401
import router.store.postgres  # noqa: F401
from agents.tools.catalog import BUILT_IN
from bot.config.schema import Config
from tests.standins.model import Call, ModelStandIn


async def _call_a_model(name):
    tools = list({tool.name: tool.definition for tool in BUILT_IN}.values())
    http = anthropic.DefaultAioHttpClient(trust_env=False)
    async with ModelStandIn() as model, anthropic.AsyncAnthropic(**model.settings(), http_client=http) as client:
        for model.everything in ("Hello.", Call("list_tasks")):
            request = {"max_tokens": 100, "system": "Help.", "messages": [{"role": "user", "content": "Hi."}]}
            async with client.messages.stream(model=name, tools=tools, **request) as stream:
                (await stream.get_final_message()).to_dict(mode="json", warnings=False)


_default_model = Config().model.name
genai_prices.calc_price(genai_prices.Usage(input_tokens=1), _default_model, provider_id="anthropic")
asyncio.run(_call_a_model(_default_model))
gc.freeze()  # Otherwise each process's first collection would walk, and so copy, all of this.
