"""Parsers for TAU's profile files."""
