"""Sliced rounds, whose trials are alive together and take turns on the same cores."""
