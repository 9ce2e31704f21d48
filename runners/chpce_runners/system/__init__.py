"""The node's operating system: processes, environment variables, locks, caches and hardware facts."""
