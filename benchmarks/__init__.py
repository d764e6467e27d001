"""How fast crewline is, beside its peers and as its data grows. Run `python -m benchmarks --help`."""
