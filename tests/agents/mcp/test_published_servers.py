"""Two servers that the protocol's authors publish, on their TypeScript SDK."""

import json
import shutil

import pytest
from PIL import Image

from agents.config.mcp import McpSettings
from bot.config.schema import Config
from bot.setup.services import check_mcp
from tests.standins.model import Call
from tests.support.crew import ANN
from tests.support.marks import need


def program(name):
    need(found := shutil.which(name), name)
    return found


async def test_their_tools_pictures_and_data_reach_the_model(crew, chat, model, tmp_path, monkeypatch):
    monkeypatch.setattr("agents.mcp.servers.WAIT_SECONDS", 60)
    (shared := tmp_path / "shared").mkdir()
    (shared / "plan.txt").write_text("Ship on Friday.")
    Image.new("RGB", (8, 8)).save(shared / "chart.png")
    servers = {
        "demo": {"command": program("mcp-server-everything"), "read_only": ["get-*"]},
        "files": {"command": program("mcp-server-filesystem"), "args": [str(shared)], "read_only": ["read_*"]},
    }
    calls = [
        Call("mcp_files_read_media_file", path=str(shared / "chart.png")),
        Call("mcp_demo_get-structured-content", location="Chicago"),
        Call("mcp_files_read_text_file", path=str(shared / "plan.txt")),
        Call("mcp_files_read_text_file", path=str(shared / "absent.txt")),
    ]
    model.on("job", calls, "Done.")
    await crew.start(mcp=servers, team={"tools": ["mcp_*"]})
    chat.command(ANN, "/task job")
    await chat.wait_for("Done.", 90)
    picture, data, text, missing = model.requests[-1].results
    assert [block["type"] for block in picture["content"]] == ["text", "image"]
    assert picture["content"][0]["text"] == "[Picture 1 follows.]"
    assert "temperature" in json.loads(data["content"])
    assert (text["content"], missing["is_error"]) == ("Ship on Friday.", True)


@pytest.mark.parametrize(
    ("folder", "state", "said"),
    [(".", "warning", "no tool read_txt_file. Did you mean read_text_file"), ("absent", "failed", "it said: ")],
)
async def test_the_doctor_starts_a_server_and_passes_on_its_words(tmp_path, folder, state, said):
    server = McpSettings(
        command=program("mcp-server-filesystem"), args=[str(tmp_path / folder)], read_only="read_txt_file"
    )
    finding = await check_mcp("files", Config(mcp={"files": server}))
    assert finding.state == state and said in finding.detail
