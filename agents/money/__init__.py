"""What model calls cost, and the caps on it."""
