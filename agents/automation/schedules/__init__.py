"""Work that is due later, once or again and again."""
