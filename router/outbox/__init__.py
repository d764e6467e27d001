"""The durable outbox: ordered within an address, concurrent across them."""
