"""MPI launchers, and finding the one that belongs to a binary."""

from chpce_runners.launchers.base import Launcher
from chpce_runners.launchers.discovery import find_launcher
from chpce_runners.launchers.registry import LAUNCHERS
from chpce_runners.system.libraries import linked_libraries

__all__ = ["LAUNCHERS", "Launcher", "find_launcher", "linked_libraries"]
