"""Making one root out of a folder, a tarball, a docker archive or an OCI archive."""

import os
from pathlib import Path

from chpce_runners.errors import Unavailable
from chpce_runners.images.architectures import detect_machine, machine_name
from chpce_runners.images.errors import BadImage
from chpce_runners.images.flat import DESCRIPTION, Description
from chpce_runners.images.folders import folder_entries
from chpce_runners.images.manifests import Manifest, choose_manifest, member, read_manifests, verify
from chpce_runners.images.mountpoints import add_mount_points
from chpce_runners.images.tars import END_OF_TAR, Spool, tar_entries
from chpce_runners.images.tree import Folder, Tree

_TOP_FOLDERS = {"bin", "etc", "lib", "lib64", "opt", "sbin", "usr", "var"}


def flatten(
    source: Path, spool: Spool, arch: str | None = None, tag: str | None = None
) -> tuple[Tree, Description]:
    """Return a source's files and description. The files can be read while the spool is open."""
    tree = Tree()
    tree.apply(folder_entries(source) if source.is_dir() else tar_entries(spool.open_tar(source)))
    manifests = read_manifests(tree)
    if manifests is not None:
        manifest = choose_manifest(manifests, arch, tag)
        tree, description = _apply_layers(tree, manifest, spool), manifest.description
    elif tag:
        raise Unavailable(f"{source} is a plain root, without tags", "Leave out --tag.")
    else:
        if not source.is_dir():
            _drop_wrapping_folder(tree)
        description = _describe_root(tree, arch)
    if not tree.root.children:
        raise BadImage("it holds no files")
    add_mount_points(tree)
    return tree, description


def _apply_layers(files: Tree, manifest: Manifest, spool: Spool) -> Tree:
    tree = Tree()
    for number, layer in enumerate(manifest.layers, start=1):
        with member(files, layer.path).open() as stored:
            if layer.stored_digest:
                verify(stored, layer.stored_digest, f"layer {number}")
            content = spool.uncompressed(stored)
        verify(content, layer.content_digest, f"the content of layer {number}")
        # Some builders leave out the end of a tar file; the digest shows that nothing is lost.
        content.seek(0, os.SEEK_END)
        content.write(END_OF_TAR)
        tree.apply(tar_entries(content))
    return tree


def _drop_wrapping_folder(tree: Tree) -> None:
    """Take `tar cf root.tar rootfs` to mean the folder's contents, if they are plainly a root."""
    if len(tree.root.children) == 1:
        [(name, only)] = tree.root.children.items()
        if isinstance(only, Folder) and name not in _TOP_FOLDERS:
            usual = _TOP_FOLDERS & only.children.keys()
            if len(usual) > 1 and usual & {"etc", "usr"}:
                tree.root = only


def _describe_root(tree: Tree, arch: str | None) -> Description:
    if file := tree.file(DESCRIPTION):
        earlier = Description.decode(file)
        return Description(machine_name(earlier.arch), earlier.variables)
    return Description(detect_machine(tree) or machine_name(arch))
