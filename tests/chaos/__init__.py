"""A seeded chaos harness: real processes among the stand-ins, faults at random, then a check of the whole history."""
