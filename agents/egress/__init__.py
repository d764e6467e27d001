"""What agents may reach outside: allowed hosts, connections, and the proxy that enforces both."""
