"""The WhatsApp Cloud API, by webhook."""
