"""Work that starts without a person: alerts, runbooks and schedules."""
