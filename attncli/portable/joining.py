"""The four graphs as one, with the step in an ONNX Loop."""

from collections.abc import Sequence

import onnx
import onnx_ir
from onnx import TensorProto, helper
from onnx_ir.passes.common import DeduplicateHashedInitializersPass, LiftSubgraphInitializersToMainGraphPass

from attncli.portable.description import INPUT, OUTPUTS
from attncli.portable.tracing import Graphs


def joined(graphs: Graphs, memory_size: int, steps: int) -> onnx.ModelProto:
    encode, begin, step, finish = (
        onnx.compose.add_prefix_graph(model.graph, f"{name}/") for name, model in graphs._asdict().items()
    )
    memory, carried = _names(begin.output[:memory_size]), _names(begin.output[memory_size:])
    last = [f"last/{index}" for index in range(len(carried))]
    loop = helper.make_node("Loop", ["steps", "true", *carried], last, body=_body(step, memory))
    nodes = [
        *_called(encode, [INPUT]),
        *_called(begin, _names(encode.output)),
        loop,
        *_called(finish, _names(encode.output) + last),
        *_copies(_names(finish.output), OUTPUTS),
    ]
    constants = [
        helper.make_tensor("steps", TensorProto.INT64, [], [steps]),
        helper.make_tensor("true", TensorProto.BOOL, [], [True]),
    ]
    graph = helper.make_graph(
        nodes,
        "captioner",
        [helper.make_value_info(INPUT, encode.input[0].type)],
        [helper.make_value_info(name, x.type) for name, x in zip(OUTPUTS, finish.output, strict=True)],
        [*constants, *encode.initializer, *begin.initializer, *finish.initializer],
    )
    model = helper.make_model(
        graph, opset_imports=graphs.step.opset_import, ir_version=graphs.step.ir_version
    )
    shared = LiftSubgraphInitializersToMainGraphPass()(onnx_ir.from_proto(model))
    return onnx_ir.to_proto(DeduplicateHashedInitializersPass()(shared).model)


def _body(step: onnx.GraphProto, memory: list[str]) -> onnx.GraphProto:
    """It reads the memory from outside. What it carries has no fixed shape."""
    counters = [
        helper.make_tensor_value_info("step", TensorProto.INT64, []),
        helper.make_tensor_value_info("going", TensorProto.BOOL, []),
    ]
    inputs, outputs = (
        [
            helper.make_tensor_value_info(value.name, value.type.tensor_type.elem_type, None)
            for value in values
        ]
        for values in (step.input[len(memory) :], step.output)
    )
    nodes = [*_copies(memory, _names(step.input[: len(memory)])), *step.node]
    return helper.make_graph(nodes, "step", counters + inputs, outputs, step.initializer)


def _called(graph: onnx.GraphProto, arguments: Sequence[str]) -> list[onnx.NodeProto]:
    return [*_copies(arguments, _names(graph.input)), *graph.node]


def _copies(sources: Sequence[str], targets: Sequence[str]) -> list[onnx.NodeProto]:
    return [helper.make_node("Identity", [a], [b]) for a, b in zip(sources, targets, strict=True)]


def _names(values: Sequence[onnx.ValueInfoProto]) -> list[str]:
    return [value.name for value in values]
