"""The commands, the same in every chat, on the command line and on the dashboard."""
