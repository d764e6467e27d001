"""Pure helpers for text: redaction, tags, decoding and wording."""

from router.text.redaction import redact
from router.text.tags import tag
from router.text.wording import clipped, did_you_mean, dollars, duration, moment, one_line, plural

__all__ = ["clipped", "did_you_mean", "dollars", "duration", "moment", "one_line", "plural", "redact", "tag"]
