"""Tasks from other systems: Alertmanager, GitHub and any sender of JSON."""
