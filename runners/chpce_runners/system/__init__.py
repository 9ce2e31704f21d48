"""The node's operating system: processes, environment variables, locks and hardware facts."""
