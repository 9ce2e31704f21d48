"""Running studies on nodes, through Dask."""

from chpce_lab.campaign.running import run

__all__ = ["run"]
