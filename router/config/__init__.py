"""The building blocks of the config."""
