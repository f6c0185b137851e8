"""From a model to the bytes of its file, which are tried before they are handed over."""

import math
from dataclasses import asdict

import onnx
import torch

from attncli.base.devices import Runtime
from attncli.base.errors import UserError
from attncli.base.files import SIGNATURE
from attncli.portable.description import Description
from attncli.portable.joining import joined
from attncli.portable.parts import Parts
from attncli.portable.session import Session
from attncli.portable.tracing import Graphs, in_eight_bits, trace
from attncli.model.captioner import Captioner
from attncli.search.searcher import Searcher
from attncli.search.settings import SearchSettings

_MOST_BYTES = 2 * 10**9  # of one ONNX file


@torch.no_grad()
def exported(model: Captioner, how: SearchSettings, int8: bool) -> bytes:
    _check_exportable(model, int8)
    try:
        parts = Parts(model.eval(), how)
        graphs = trace(parts)
        content = _file(parts, graphs)
        _check_agreement(parts, Session(content))
    except UserError:
        raise
    except Exception as error:  # tracers and ONNX Runtime raise errors of their own for a plugin's code
        cause = str(error.__cause__ or error).strip().partition("\n")[0][:300]
        raise UserError(f"{model.name} cannot be exported: {cause}") from error
    return _file(parts, graphs._replace(encode=in_eight_bits(graphs.encode))) if int8 else content


def _check_exportable(model: Captioner, int8: bool) -> None:
    encoder = model.vision.spec.name
    if model.vision.precomputed:
        raise UserError(f"The encoder '{encoder}' cannot be exported: it reads features, not pixels.")
    if int8 and not any(isinstance(layer, torch.nn.Linear) for layer in model.vision.modules()):
        raise UserError(f"--int8 shrinks an encoder's linear layers, and '{encoder}' has none. Drop --int8.")
    if sum(parameter.nbytes for parameter in model.parameters()) > _MOST_BYTES:
        raise UserError(f"{model.name} cannot be exported: one ONNX file holds at most 2 GB.")


def _file(parts: Parts, graphs: Graphs) -> bytes:
    model, how = parts.model, parts.how
    description = Description(
        model.vision.preprocessing, model.tokenizer, model.vocabulary, asdict(how), bool(model.familiarity)
    )
    file = joined(graphs, parts.memory_size, how.steps)
    file.producer_name = SIGNATURE
    onnx.helper.set_model_props(file, description.metadata())
    return file.SerializeToString()


def _check_agreement(parts: Parts, session: Session) -> None:
    """A trace takes one way through a plugin's code, such as past `if t == 0`, without a word."""
    ((ours, *_),) = Searcher([parts.model], parts.how, Runtime(torch.device("cpu")))([parts.features])
    theirs = session(parts.pixels.numpy()).found[0]
    if not math.isclose(ours.score, theirs.score, rel_tol=1e-4, abs_tol=1e-4):
        raise UserError(
            f"{parts.model.name} cannot be exported: its trace gives another caption than the model does. "
            "Does a plugin branch on the step's number, or on a size that grows?"
        )
