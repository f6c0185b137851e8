"""Writing a model as one ONNX file."""

import os
from pathlib import Path
from typing import Any

from attncli.app.load import find_models
from attncli.base import terminal
from attncli.base.errors import UserError, require_extra
from attncli.base.files import check_replaceable, write_atomically
from attncli.store import runs


def export(
    model: str | Path | runs.Run | None,
    out: str | os.PathLike,
    int8: bool = False,
    overwrite: bool = False,
    **decoding: Any,
) -> None:
    """The decoding options are fixed in the file. `int8` makes the encoder's matrix products 8-bit."""
    out = Path(out)
    if out.suffix.lower() != runs.EXPORTED:
        raise UserError(f"--out must end in {runs.EXPORTED}.")
    if decoding.get("sample"):
        raise UserError("An exported model searches, and cannot --sample.")
    check_replaceable(out, overwrite)
    require_extra("onnx", "Exporting", "onnxruntime", "onnxscript")
    (folder,) = find_models([model] if model else [])

    from attncli.portable.building import exported
    from attncli.search.searcher import search_settings
    from attncli.store.models import load_model

    captioner = load_model(folder)
    content = exported(captioner, search_settings(captioner, **decoding), int8)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, content)
    terminal.say(f"Wrote {out}, {len(content) / 1e6:,.1f} MB.")
