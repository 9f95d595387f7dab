"""Write an ONNX graph as ordinary expressions.

    graph = Graph()
    samples = graph.input("samples", ["batch", 3, "sample"])
    graph.output("predicted", graph.Tanh(graph.Conv(samples, weights) + bias), ["batch", 1, None])
    graph.model()

Any ONNX operator is a method of the same name. Tensors, arrays, lists and numbers become constants.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np
import onnx
import torch
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

OPSET = 21
IR_VERSION = 10
_END = np.iinfo(np.int64).max

Shape: TypeAlias = Sequence[int | str | None]


@dataclass(frozen=True)
class Value:
    """A tensor in a graph."""

    graph: "Graph"
    name: str

    def __add__(self, other: object) -> "Value":
        return self.graph.Add(self, other)

    def __sub__(self, other: object) -> "Value":
        return self.graph.Sub(self, other)

    def __mul__(self, other: object) -> "Value":
        return self.graph.Mul(self, other)

    def __truediv__(self, other: object) -> "Value":
        return self.graph.Div(self, other)

    def __matmul__(self, other: object) -> "Value":
        return self.graph.MatMul(self, other)

    def __getitem__(self, spans: slice | tuple[slice, ...]) -> "Value":
        cuts = [
            (span.start or 0, _END if span.stop is None else span.stop, axis)
            for axis, span in enumerate(spans if isinstance(spans, tuple) else [spans])
            if span != slice(None)
        ]
        return self.graph.Slice(self, *zip(*cuts, strict=True)) if cuts else self

    def permute(self, *axes: int) -> "Value":
        return self.graph.Transpose(self, perm=axes)

    def astype(self, dtype: DTypeLike) -> "Value":
        return self.graph.Cast(self, to=_element(dtype))


Signal = TypeVar("Signal", torch.Tensor, Value)
"""For arithmetic that is written once, and serves both torch and a graph."""


class Graph:
    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: dict[str, onnx.ValueInfoProto] = {}
        self._outputs: list[onnx.ValueInfoProto] = []

    def __getattr__(self, operator: str) -> Callable[..., Value]:
        return partial(self._single, operator)

    def apply(self, operator: str, *operands: Any, results: int, **attributes: Any) -> list[Value]:
        """An operator with several results. None leaves out an optional operand."""
        names = [f"{operator}_{len(self._nodes)}_{index}" for index in range(results)]
        inputs = [self._name(operand) for operand in operands]
        self._nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return [Value(self, name) for name in names]

    def input(self, name: str, shape: Shape, dtype: DTypeLike = np.float32) -> Value:
        self._inputs[name] = helper.make_tensor_value_info(name, _element(dtype), shape)
        return Value(self, name)

    def output(self, name: str, value: Value, shape: Shape, dtype: DTypeLike = np.float32) -> None:
        self._nodes.append(helper.make_node("Identity", [value.name], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, _element(dtype), shape))

    def memory(self, name: str, *shape: int, dtype: DTypeLike = np.float32) -> Value:
        """What a stream carries between blocks: [batch, *shape], zeros at first."""
        return self.input(name, ["batch", *shape], dtype)

    def remember(self, memory: Value, value: Value) -> None:
        """Make `value` the next block's `memory`."""
        self._nodes.append(helper.make_node("Identity", [value.name], [f"next_{memory.name}"]))

    def delay_line(self, name: str, signal: Value, channels: int, delays: int) -> Value:
        """`signal` [batch, channel, sample] behind the `delays` samples that came before it."""
        if not delays:
            return signal
        past = self.memory(name, channels, delays)
        line = self.Concat(past, signal, axis=2)
        self.remember(past, line[:, :, -delays:])
        return line

    def recur(
        self,
        operator: str,
        name: str,
        signals: Value,
        direct: torch.Tensor,
        recurrent: torch.Tensor,
        bias: torch.Tensor | None = None,
        *,
        steps: Value | None = None,
        start: Callable[[Value], Value] = lambda memory: memory,
        **attributes: Any,
    ) -> Value:
        """An RNN or LSTM over `signals` [step, batch, signal], with its hidden state as a memory.

        `steps` [batch], int32, says how many steps of each row are real; it may be zero.
        """
        size = recurrent.shape[1]
        memory = self.memory(name, size)
        first = start(self.Unsqueeze(memory, [0]))
        biases = None if bias is None else torch.cat([bias, torch.zeros_like(bias)])[None]
        lengths = steps and self.Max(steps, np.int32(1))
        operands = signals, direct[None], recurrent[None], biases, lengths, first
        states, last = self.apply(operator, *operands, results=2, hidden_size=size, **attributes)
        last = self.Squeeze(last, [0])
        if steps:
            last = self.Where(self.Unsqueeze(steps, [1]).astype(bool), last, memory)
        self.remember(memory, last)
        return self.Squeeze(states, [1])

    def model(self) -> onnx.ModelProto:
        """The finished graph. The memories' next values follow the outputs, in input order."""
        written = {name for node in self._nodes for name in node.output}
        memories = [
            helper.make_value_info(f"next_{name}", info.type)
            for name, info in self._inputs.items()
            if f"next_{name}" in written
        ]
        inputs, outputs = list(self._inputs.values()), [*self._outputs, *memories]
        graph = helper.make_graph(self._nodes, "railcast", inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, ir_version=IR_VERSION, opset_imports=opsets)

    def _single(self, operator: str, *operands: Any, **attributes: Any) -> Value:
        return self.apply(operator, *operands, results=1, **attributes)[0]

    def _name(self, operand: Any) -> str:
        if operand is None:
            return ""
        if isinstance(operand, Value):
            return operand.name
        if isinstance(operand, torch.Tensor):
            operand = operand.detach().numpy()
        array = np.asarray(operand)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        self._constants.append(numpy_helper.from_array(array, f"constant_{len(self._constants)}"))
        return self._constants[-1].name


def _element(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
