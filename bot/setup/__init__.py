"""Setting crewline up, and checking that it is."""
