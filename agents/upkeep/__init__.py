"""Running for years: pruning what is old."""
