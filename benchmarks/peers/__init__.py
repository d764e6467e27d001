"""crewline side by side with nanobot, and with a floor bot that stores nothing."""
