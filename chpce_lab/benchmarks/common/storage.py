"""What the storage benchmarks fio and IOzone share."""

import secrets

PAGE_CACHE = (
    "the page cache could serve the file, so this may time memory and not storage; "
    "use direct I/O, or a file larger than the memory"
)


def scratch_name(directory: str, tool: str) -> str:
    """Return a name for a test file.

    Outside the scratch folder the name is random, because other nodes may share the directory.
    """
    return f"chpce-{tool}" if directory == "." else f"chpce-{tool}-{secrets.token_hex(4)}"
