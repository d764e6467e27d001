"""The tags that tell a model where a piece of text came from."""

import html
import re

# Only a bracket that could pass for one of our tags is escaped, so that pasted code reaches the model as written.
TAG_START = re.compile(r"[<＜﹤](?=[\W_]{0,40}?(?:channel|crewline|untrusted))", re.IGNORECASE)


def tag(name: str, text: str, **attributes: object) -> str:
    """Wrap text for a model in a tag that the text can neither close nor imitate."""
    quoted = "".join(f' {key}="{html.escape(" ".join(str(value).split()))}"' for key, value in attributes.items())
    return f"<{name}{quoted}>\n{TAG_START.sub('&lt;', text)}\n</{name}>"
