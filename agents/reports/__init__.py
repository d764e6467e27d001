"""What the dashboard, `/cost` and the metrics read."""
