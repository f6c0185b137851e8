"""Each of the parts as an ONNX graph."""

import logging
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import onnx
import torch
from onnxruntime.quantization import quantize_dynamic
from torch import Tensor, nn

from attncli.portable.parts import Parts

OPSET = 21
_WARM_UP = 5  # steps before the traced one, since a length of 0 or 1 would be taken for a constant


class Graphs(NamedTuple):
    encode: onnx.ModelProto
    begin: onnx.ModelProto
    step: onnx.ModelProto
    finish: onnx.ModelProto


def trace(parts: Parts) -> Graphs:
    begun = parts.begin(parts.features)
    memory, carried = begun[: parts.memory_size], begun[parts.memory_size :]
    for _ in range(_WARM_UP):
        earlier, carried = carried, parts.step(*memory, *carried)[1:]
    return Graphs(
        _traced(parts, parts.encode, [parts.pixels]),
        _traced(parts, parts.begin, [parts.features]),
        _traced(parts, parts.step, [*memory, *carried], [*memory, *earlier]),
        _traced(parts, parts.finish, [parts.features, *carried], [parts.features, *earlier]),
    )


def in_eight_bits(graph: onnx.ModelProto) -> onnx.ModelProto:
    """Its matrix products. Weights keep to 7 bits, or their sums would overflow on AVX2."""
    del graph.graph.value_info[:]  # the quantiser transposes some weights, and would trip over their shapes
    with tempfile.TemporaryDirectory() as folder, _silence():
        file = Path(folder, "encoder.onnx")
        quantize_dynamic(graph, file, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)
        return onnx.load(file)


class _Function(nn.Module):
    def __init__(self, model: nn.Module, function: Callable[..., tuple[Tensor, ...]]) -> None:
        super().__init__()
        self.model, self.function = model, function

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(output.clone() for output in self.function(*inputs))  # each needs a name of its own


def _traced(
    parts: Parts, function: Callable, inputs: Sequence[Tensor], earlier: Sequence[Tensor] = ()
) -> onnx.ModelProto:
    """A size in which the inputs differ from `earlier` ones may vary."""
    varying = tuple(
        {axis: torch.export.Dim.DYNAMIC for axis in range(now.ndim) if now.size(axis) != then.size(axis)}
        for now, then in zip(inputs, earlier or inputs, strict=True)
    )
    with _silence():
        program = torch.onnx.export(
            _Function(parts.model, function).eval(),
            tuple(tensor.clone(memory_format=torch.contiguous_format) for tensor in inputs),
            dynamic_shapes=(varying,),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    graph = program.model_proto
    for node in graph.graph.node:
        del node.metadata_props[:]  # stack traces, with the paths of this computer
    return graph


@contextmanager
def _silence() -> Iterator[None]:
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
