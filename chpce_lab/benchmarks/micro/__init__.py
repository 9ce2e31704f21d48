"""The built-in benchmarks: small C programs that are compiled on the node."""
