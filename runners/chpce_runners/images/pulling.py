"""Fetching an image from a registry with skopeo."""

import json
import re
import shutil
from contextlib import suppress
from pathlib import Path

from chpce_runners.errors import Unavailable
from chpce_runners.images.architectures import machine_name, registry_name
from chpce_runners.images.errors import as_unavailable
from chpce_runners.images.gateway import REMEDY, Gateway, ImageName, check_name
from chpce_runners.images.importing import store_named
from chpce_runners.system.processes import Finished, run_process
from chpce_runners.system.variables import user_variables

_PULL_HOURS = 6
_REFERENCE = re.compile(r"[\w\[][\w.:/@\[\]-]*", re.ASCII)
_LOCAL_TRANSPORT = re.compile(r"(docker-archive|docker-daemon|oci-archive|oci|dir):(?!\d+/)")
_REMEDIES = {
    r"loading trust policy": (
        "Say what skopeo may pull in ~/.config/containers/policy.json. To accept unsigned images: "
        '{"default": [{"type": "insecureAcceptAnything"}]}'
    ),
    r"HTTP response to HTTPS|x509|certificate": (
        "For a registry without a trusted certificate, pass --no-tls-verify."
    ),
    r"unauthorized|denied|authentication": "Check the name, or log in with `skopeo login`.",
    r"no image found in": "Choose an architecture that the image has, with --arch.",
    r"manifest unknown|name unknown|invalid reference": "Check the image's name and tag.",
    r"no space left|quota exceeded": REMEDY,
    r"rejected": "This machine's containers-policy.json does not accept the image.",
    r"digest did not match": "The registry's copy is damaged: push the image again.",
}
_GENERAL_REMEDY = (
    "Check that this machine can reach the registry, or fetch an archive elsewhere and run "
    "`chpce image import`."
)


def pull_image(
    gateway: Gateway,
    reference: str,
    name: str | None = None,
    arch: str | None = None,
    tls_verify: bool = True,
) -> ImageName:
    """Fetch an image and store it under `name`, by default under its reference."""
    reference = reference.removeprefix("docker://")
    if not _REFERENCE.fullmatch(reference) or _LOCAL_TRANSPORT.match(reference):
        raise Unavailable(
            f"{reference!r} does not name an image in a registry",
            "Write REGISTRY/NAME:TAG. For a folder or an archive, run `chpce image import`.",
        )
    name = reference if name is None else name
    check_name(name)
    with as_unavailable(f"pull {reference}", REMEDY), gateway.draft() as download:
        gateway.prepare()
        download.mkdir()
        _download(reference, download, machine_name(arch), tls_verify)
        return store_named(gateway, download / "layout", name, arch)


def _download(reference: str, folder: Path, arch: str, tls_verify: bool) -> None:
    if not (skopeo := shutil.which("skopeo", path=user_variables()["PATH"])):
        raise Unavailable(
            "pulling needs skopeo, which is not installed",
            "Install it, or fetch an archive elsewhere and run `chpce image import`.",
        )
    arguments = [
        *("--override-os", "linux", "--override-arch", registry_name(arch)),
        # An OCI layout cannot hold signatures. They are still checked where the policy says so.
        *("copy", "--quiet", "--remove-signatures"),
        *([] if tls_verify else ["--src-tls-verify=false"]),
        # A relative path, since skopeo would split an absolute one at any colon in it.
        *(f"docker://{reference}", "oci:layout:image"),
    ]
    finished = run_process([skopeo, *arguments], cwd=folder, timeout=_PULL_HOURS * 3600)
    if not finished.ok:
        message = _message(finished)
        remedies = (text for cause, text in _REMEDIES.items() if re.search(cause, message, re.I))
        raise Unavailable(f"cannot pull {reference}: {message}", next(remedies, _GENERAL_REMEDY))


def _message(finished: Finished) -> str:
    """Return skopeo's error message. A long one keeps its end, which states the cause."""
    if finished.timed_out:
        return f"it took more than {_PULL_HOURS} hours"
    if fatal := re.search(rb'level=fatal msg=(".*")', finished.stderr):
        with suppress(ValueError):
            return " ".join(json.loads(fatal[1]).split())[-1000:]
    return finished.complaint
