"""Finds plugins, loads the chosen one and binds its options. Nothing here imports torch by itself."""

from attncli.registry.discovery import KINDS, Plugin, find, installed, register
from attncli.registry.options import Choice, choose

__all__ = ["KINDS", "Choice", "Plugin", "choose", "find", "installed", "register"]
