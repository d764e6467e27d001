"""All that a reader sees in a Discord message, beyond its `content`: cards, polls, stickers and files."""

from collections.abc import Iterator

from bot.platforms.discord.rest import Json
from router.messages import Attachment


def markup_of(data: Json) -> str:
    """What the author put in the message. Previews of links are not the author's."""
    lines = [data["content"], *(_embed_text(embed) for embed in data.get("embeds", ()) if _is_authored(embed, data))]
    lines += [line for component in data.get("components", ()) for line in _component(component)]
    lines += [f"[sticker: {sticker['name']}]" for sticker in data.get("sticker_items", ())]
    if poll := data.get("poll"):
        lines.append(f"Poll: {poll['question'].get('text', '')}")
        lines += [f"• {answer['poll_media'].get('text', '')}" for answer in poll["answers"]]
    return "\n".join(filter(None, lines))


def previews_in(data: Json) -> list[str]:
    return [text for embed in data.get("embeds", ()) if not _is_authored(embed, data) and (text := _embed_text(embed))]


def _is_authored(embed: Json, data: Json) -> bool:
    """People cannot send embeds, and the preview of a link, such as a tweet's, can be `rich` too.

    A forward's copy names no author, and all of it is quoted anyway.
    """
    by_person = "author" in data and not (data["author"].get("bot") or "webhook_id" in data)
    return embed.get("type") == "rich" and not by_person


def _embed_text(embed: Json) -> str:
    lines = [
        embed.get("author", {}).get("name"),
        _linked(embed.get("title"), embed.get("url")),
        embed.get("description"),
    ]
    lines += [f"{field['name']}: {field['value']}" for field in embed.get("fields", ())]
    image = embed.get("image", {}).get("url")
    lines += [image and f"[image: {image}]", embed.get("footer", {}).get("text")]
    return "\n".join(filter(None, lines))


def _component(component: Json) -> Iterator[str]:
    yield component.get("content", "")
    if url := component.get("url"):
        yield _linked(component.get("label"), url)
    if media := component.get("media") or component.get("file"):
        yield f"[image or file: {_linked(component.get('description'), media['url'])}]"
    for inner in (*component.get("components", ()), *component.get("items", ()), component.get("accessory")):
        yield from _component(inner) if inner else ()


def _linked(label: str | None, url: str | None) -> str:
    return f"{label} ({url})" if label and url else label or url or ""


def forwarded_in(data: Json) -> list[Json]:
    return [snapshot["message"] for snapshot in data.get("message_snapshots", ())]


def files_in(data: Json) -> list[Json]:
    """A message's attachments, and those of any message that it forwards."""
    return [file for holder in (data, *forwarded_in(data)) for file in holder.get("attachments", ())]


def attachments_of(data: Json, channel_id: str) -> tuple[Attachment, ...]:
    return tuple(
        Attachment(
            name=file["filename"],
            media_type=(file.get("content_type") or "application/octet-stream").partition(";")[0],
            size=file["size"],
            # The link expires, and the ids are needed to get a new one.
            ref=f"{data.get('channel_id', channel_id)} {data['id']} {file['id']} {file['url']}",
            source=file["id"],
        )
        for file in files_in(data)
    )
