"""Who people are, what they may do, and the record of what they did."""

from router.access.access import Access, Role

__all__ = ["Access", "Role"]
