"""An exported file in ONNX Runtime."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime

from attncli.base.errors import UserError
from attncli.portable.description import FORMAT, INPUT, OUTPUTS, Description
from attncli.search.found import Found, found_in


class Answer(NamedTuple):
    found: list[Found]
    confidence: float | None


class Session:
    """Each call works on one core, and several threads may call it at once."""

    def __init__(self, model: Path | bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        metadata = self._session.get_modelmeta().custom_metadata_map
        if "attn_format" not in metadata:
            raise UserError(f"{model!s} is an ONNX file, but not one that `attn export` made.")
        if int(metadata["attn_format"]) > FORMAT:
            raise UserError(f"{model!s} was exported by a later release. Upgrade attncli.")
        self.description = Description.read(metadata)

    def __call__(self, pixels: np.ndarray) -> Answer:
        """For uint8 [H,W,3]."""
        words, scores, _, confidence = self._session.run(OUTPUTS, {INPUT: pixels})
        found = found_in(words.tolist(), scores.tolist())
        return Answer(found, float(confidence) if self.description.has_confidence else None)
