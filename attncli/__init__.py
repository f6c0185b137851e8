"""Image captioning with visual attention, built from plugins. Importing this does not import torch."""

from attncli.app.export import export
from attncli.app.load import load
from attncli.app.train import train
from attncli.base.errors import UserError
from attncli.registry import register
from attncli.store.runs import Run

__all__ = ["Run", "UserError", "export", "load", "register", "train"]
