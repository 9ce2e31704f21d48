"""Flattening a folder, tarball, docker archive or OCI archive into one root filesystem."""

import os
from pathlib import Path

from chpce_runners.errors import Unavailable
from chpce_runners.images.architectures import detect_machine, machine_name
from chpce_runners.images.errors import BadImage
from chpce_runners.images.flat import METADATA_FILE, ImageMetadata
from chpce_runners.images.folders import folder_entries
from chpce_runners.images.manifests import Manifest, choose_manifest, member, read_manifests, verify
from chpce_runners.images.mountpoints import add_mount_points
from chpce_runners.images.tars import END_OF_TAR, Spool, tar_entries
from chpce_runners.images.tree import Directory, Tree

_TOP_FOLDERS = {"bin", "etc", "lib", "lib64", "opt", "sbin", "usr", "var"}


def flatten(
    source: Path, spool: Spool, arch: str | None = None, tag: str | None = None
) -> tuple[Tree, ImageMetadata]:
    """Return a source's files and metadata. The files can be read while the spool is open."""
    tree = Tree()
    tree.apply(folder_entries(source) if source.is_dir() else tar_entries(spool.open_tar(source)))
    manifests = read_manifests(tree)
    if manifests is not None:
        manifest = choose_manifest(manifests, arch, tag)
        tree, metadata = _apply_layers(tree, manifest, spool), manifest.metadata
    elif tag:
        raise Unavailable(f"{source} is a plain root, without tags", "Leave out --tag.")
    else:
        if not source.is_dir():
            _drop_wrapping_folder(tree)
        metadata = _describe_root(tree, arch)
    if not tree.root.children:
        raise BadImage("it holds no files")
    add_mount_points(tree)
    return tree, metadata


def _apply_layers(files: Tree, manifest: Manifest, spool: Spool) -> Tree:
    tree = Tree()
    for number, layer in enumerate(manifest.layers, start=1):
        with member(files, layer.path).open() as stored:
            if layer.stored_digest:
                verify(stored, layer.stored_digest, f"layer {number}")
            content = spool.uncompressed(stored)
        verify(content, layer.content_digest, f"the content of layer {number}")
        # Some builders omit tar's end marker. The digest has just shown that the layer is complete.
        content.seek(0, os.SEEK_END)
        content.write(END_OF_TAR)
        tree.apply(tar_entries(content))
    return tree


def _drop_wrapping_folder(tree: Tree) -> None:
    """Strip the top folder of an archive made like `tar cf root.tar rootfs`."""
    if len(tree.root.children) == 1:
        [(name, only)] = tree.root.children.items()
        if isinstance(only, Directory) and name not in _TOP_FOLDERS:
            usual = _TOP_FOLDERS & only.children.keys()
            if len(usual) > 1 and usual & {"etc", "usr"}:
                tree.root = only


def _describe_root(tree: Tree, arch: str | None) -> ImageMetadata:
    if file := tree.file(METADATA_FILE):
        earlier = ImageMetadata.decode(file)
        return ImageMetadata(machine_name(earlier.arch), earlier.variables)
    return ImageMetadata(detect_machine(tree) or machine_name(arch))
