"""From a paragraph's tokens to lines of runs."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, takewhile
from urllib.parse import quote

from markdown_it.token import Token

from router.markdown.document import Line, Run, printable, visible

_LINKABLE = re.compile(r"https?://[^\W_]|mailto:[^\W_]", re.IGNORECASE)
_BARE_URL = re.compile(r"""(https?://[A-Za-z0-9](?:[^\s<>"`|()\[\]\\\u3000-\u303f\uff00-\uffef]|\([\w%.,-]*\))*)""")
_BREAKS_MARKUP = re.compile(r"""[\s<>"`|\\]""")
_BREAKS = ("softbreak", "hardbreak")


def lines_of(tokens: list[Token], *, bold: bool = False) -> list[Line]:
    lines: list[Line] = [[]]
    for style, group in groupby(_runs(tokens, bold), key=lambda run: run[1:]):
        runs = list(group)
        if runs[0].url:
            lines[-1] += runs
            continue
        for index, text in enumerate(printable("".join([run.text for run in runs])).split("\n")):
            if index:
                lines.append([])
            if text:
                lines[-1] += _with_bare_links(Run(text, *style))
    return lines


def _runs(tokens: list[Token], bold: bool) -> Iterator[Run]:
    depth, style = Counter(strong=int(bold)), (bold, False, False)
    rest = iter(tokens)
    for token in rest:
        if token.type == "link_open":
            label = list(takewhile(lambda inner: inner.type != "link_close", rest))
            yield from _link(token, Run(_plain_label(label), *style))
        elif token.type == "image":
            yield from _link(token, Run(_plain_label(token.children or []), *style))
        elif token.type == "code_inline":
            yield Run(token.content, code=visible(token.content))
        elif token.nesting:
            depth[token.tag] += token.nesting
            style = (depth["strong"] > 0, depth["em"] > 0, depth["s"] > 0)
        elif text := "\n" if token.type in _BREAKS else token.content:
            yield Run(text, *style)


def _link(token: Token, label: Run) -> Iterator[Run]:
    target, title = _target(token), token.attrs.get("title")
    text = label.text if visible(label.text) else target
    if _LINKABLE.match(target):
        yield label._replace(text=text, url=_BREAKS_MARKUP.sub(lambda match: quote(match[0]), target))
    else:
        yield label._replace(text=label._replace(text=text, url=target).spelled_out)
    if title:
        yield label._replace(text=f" ({title})")


def _target(token: Token) -> str:
    return _one_line(str(token.attrs.get("href") or token.attrs.get("src") or ""))


def _plain_label(tokens: list[Token]) -> str:
    """A link's label as plain text, because not every platform can style a label."""
    texts = []
    for token in tokens:
        texts.append(
            " " if token.type in _BREAKS else _plain_label(token.children) if token.children else token.content
        )
        if token.markup != "autolink":
            texts += [f" ({extra}) " for extra in (_target(token), token.attrs.get("title")) if extra]
    return _one_line("".join(texts))


def _one_line(text: str) -> str:
    return printable(text).replace("\n", " ").strip()


def _with_bare_links(run: Run) -> Line:
    """An address in the text becomes a link, since escaping it as text would break it."""
    if run.code or "://" not in run.text:
        return [run]
    pieces = _BARE_URL.split(run.text)
    line = [run._replace(text=pieces[0])]
    for found, after in zip(pieces[1::2], pieces[2::2], strict=True):
        url = found.rstrip(".,:;!?'*_~”’")
        line += [run._replace(text=url, url=url), run._replace(text=found[len(url) :] + after)]
    return [piece for piece in line if piece.text]
