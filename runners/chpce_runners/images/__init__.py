"""The image gateway: one flattened file per image in a shared folder, staged to nodes on use."""

from chpce_runners.images.resolve import Image, resolve_image

__all__ = ["Image", "resolve_image"]
