"""The board, and the lead and teammates who work from it."""
