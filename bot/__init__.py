"""The process: its command line, configuration, chat commands, platforms and web pages."""
