"""The run loop: running blocks of rounds on the nodes, and storing their trials."""
