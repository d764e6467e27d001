"""What agents can do, one module for each family of tools."""
