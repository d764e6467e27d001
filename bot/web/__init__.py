"""The dashboard, the JSON API, health checks and metrics."""
