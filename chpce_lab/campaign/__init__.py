"""Running studies on nodes, through Dask."""

from chpce_lab.campaign.run import run

__all__ = ["run"]
