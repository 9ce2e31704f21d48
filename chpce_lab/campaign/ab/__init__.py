"""Comparing commands or environments in one call, by writing a study and running it."""

from chpce_lab.campaign.ab.measuring import ab

__all__ = ["ab"]
