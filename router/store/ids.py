"""The range of the numbers that rows are given."""

LARGEST_ID = 2**62


def is_id(number: int) -> bool:
    """Whether a number that someone typed could be a row's. The drivers refuse one that overflows a column."""
    return 0 < number < LARGEST_ID
