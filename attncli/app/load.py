"""Finding and opening saved models."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attncli.base import terminal
from attncli.base.errors import UserError, require_extra
from attncli.store import runs

if TYPE_CHECKING:
    from attncli.app.predict import Predictor

Model = str | Path | runs.Run


def load(*models: Model, device: str = "auto", precision: str = "full", compile: bool = False) -> Any:
    """A `Predictor` for a run's model or an ensemble of several, or an `Exported` for an .onnx file.

    With none: the latest finished run on your own data, or else the starter model.
    """
    if len(models) == 1 and runs.is_exported(models[0]):
        if device not in ("auto", "cpu") or precision != "full" or compile:
            raise UserError(
                "An exported model runs as it is, on the CPU. Drop --device, --precision, --compile."
            )
        require_extra("onnx", "An exported model", "onnxruntime")

        from attncli.app.exported import Exported

        return Exported(Path(models[0]).expanduser())
    return load_runs(*models, device=device, precision=precision, compile=compile)


def load_runs(*models: Model, device: str, precision: str, compile: bool) -> "Predictor":
    """For what an exported model cannot do, which is therefore refused."""
    folders = find_models(models)

    from attncli.app.predict import Predictor
    from attncli.base.devices import Runtime

    return Predictor(folders, Runtime.choose(device, precision, compile))


def find_models(models: Sequence[Model]) -> list[Path]:
    """Their folders, or the default model's. It says which."""
    if not models:
        return [runs.default_model()]
    folders = [runs.find_model(model) for model in models]
    terminal.say(f"Using {' and '.join(map(runs.describe_model, folders))}.")
    return folders
