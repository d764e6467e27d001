"""The HTTP server that the dashboard and the webhooks share."""
