"""Finding and opening saved models."""

from pathlib import Path
from typing import TYPE_CHECKING

from attncli.base import terminal
from attncli.store import runs

if TYPE_CHECKING:
    from attncli.app.predict import Predictor


def load(
    *models: str | Path | runs.Run, device: str = "auto", precision: str = "full", compile: bool = False
) -> "Predictor":
    """A run's model, or an ensemble of several.

    With none: the latest finished run on your own data, or else the starter model.
    """
    if models:
        folders = [runs.find_model(model) for model in models]
        terminal.say(f"Using {' and '.join(map(runs.describe_model, folders))}.")
    else:
        folders = [runs.default_model()]

    from attncli.app.predict import Predictor
    from attncli.base.devices import Runtime

    return Predictor(folders, Runtime.choose(device, precision, compile))
