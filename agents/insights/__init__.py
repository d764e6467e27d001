"""What the dashboard and the metrics read. No query here grows with the history of finished work."""
