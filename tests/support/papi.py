"""The real PAPI library, for the tests that count events."""

from chpce_runners.errors import Unavailable
from chpce_runners.instruments.papi import find_library
from support import missing


def require_papi():
    try:
        return find_library()
    except Unavailable as refusal:
        missing(str(refusal))
