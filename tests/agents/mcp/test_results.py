"""What the model is given of an MCP tool's result."""

import pytest
from mcp.types import CallToolResult

from agents.mcp.results import MAX_PICTURES, result_of

PICTURE = {"type": "image", "mimeType": "image/png", "data": "AAAA"}


def result(*content, **more):
    blocks = [{"type": "text", "text": each} if isinstance(each, str) else each for each in content]
    return result_of(CallToolResult.model_validate({"content": blocks, **more}), ["a-secret-value"])


def test_structured_data_follows_a_summary():
    found = result("2 tickets found", structuredContent={"tickets": ["Ü-1", "a-secret-value"]})
    assert found.text == '2 tickets found\n{"tickets": ["Ü-1", "[redacted]"]}'


@pytest.mark.parametrize(
    ("texts", "data"),
    [
        (["Found:", '{\n  "a": 1,\n  "b": 2\n}'], {"b": 2, "a": 1}),
        (["3"], {"result": 3}),
        (["3"], {"result": "3"}),
        (['{"a": 1}', '{"a": 2}'], {"result": [{"a": 1}, {"a": 2}]}),
    ],
)
def test_data_that_the_text_holds_is_not_given_twice(texts, data):
    assert result(*texts, structuredContent=data).text == "\n".join(texts)


def test_pictures_past_the_limit_or_of_a_failed_call_are_named_as_missing():
    many, failed = result(*[PICTURE] * (MAX_PICTURES + 1)), result(PICTURE, isError=True)
    assert (len(many.pictures), failed.pictures) == (MAX_PICTURES, ())
    assert many.text.count("is not shown") == failed.text.count("is not shown") == 1
