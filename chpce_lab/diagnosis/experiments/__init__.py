"""Turning the arms that the search asks for into studies, and running them."""
