"""Links to messages."""

import pytest

from router.messages import Address
from router.messages.permalinks import link_to


@pytest.mark.parametrize(
    ("address", "message_id", "link"),
    [
        (("slack", "T", "C1", "1.5", "acme.example.com"), "1.5", "https://acme.example.com/archives/C1/p15"),
        (("slack", "T", "C1", "1.5"), "2.5", "https://slack.com/archives/C1/p25?thread_ts=1.5"),
        (("slack", "T", "C1", "1.5"), "7.7.beef", "https://slack.com/archives/C1/p15"),
        (("slack", "", "C1"), "", "https://slack.com/archives/C1"),
        (("discord", "9", "1", "2", "8"), "2", "https://discord.com/channels/8/1/2"),
        (("discord", "9", "1", "2", "8"), "3", "https://discord.com/channels/8/2/3"),
        (("discord", "9", "1", "", "@me"), "3", "https://discord.com/channels/@me/1/3"),
        (("discord", "", "1"), "3", ""),
        (("telegram", "9", "-1001234567890", "7"), "12-555", "https://t.me/c/1234567890/7/12"),
        (("telegram", "9", "-55", "", "-1001234567890"), "s12", "https://t.me/c/1234567890/12"),
        (("telegram", "9", "-1005"), "12", ""),
        (("whatsapp", "9", "1555"), "wamid.1", ""),
    ],
)
def test_link_opens_the_message_or_is_empty(address, message_id, link):
    assert link_to(Address(*address), message_id) == link
