"""Finding work and running it: the worker, the heartbeat and the agent loop."""
