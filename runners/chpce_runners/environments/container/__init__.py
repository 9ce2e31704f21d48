"""What the container runtimes share."""
