"""One adapter for each chat platform. Each imports its SDK, so each is imported only when configured."""
