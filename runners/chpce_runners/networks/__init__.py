"""Private networks for the containers of one trial. See docs/networks-and-affinity.md."""

from chpce_runners.networks.attachment import Attachment
from chpce_runners.networks.settings import NetworkSettings, bits_per_second

__all__ = ["Attachment", "NetworkSettings", "bits_per_second"]
