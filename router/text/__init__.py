"""Pure helpers for text: redaction, tags, decoding and wording."""
