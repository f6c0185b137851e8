"""Finds plugins, loads the chosen one and binds its options. Nothing here imports torch by itself."""

from attncli.registry.discovery import KINDS, Plugin, find, installed, known_name, register
from attncli.registry.options import PluginSpec, choose

__all__ = ["KINDS", "PluginSpec", "Plugin", "choose", "find", "installed", "known_name", "register"]
