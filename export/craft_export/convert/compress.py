"""Replace each 3x3 conv by 1x1 -> narrow 3x3 -> 1x1, with the ranks that do the least harm for the time they save."""

import copy
import itertools
from collections.abc import Sequence

import numpy as np
import onnx
import onnxruntime as ort

from craft_export.convert.fitting import fit_layer
from craft_export.convert.rewrites import CHANNEL_BLOCK, add_conv, flush_denormals, is_pointwise
from craft_export.convert.sensitivity import Observed, observe
from craft_sdk.engine.rewrites.graph import Graph, Node
from craft_sdk.engine.rewrites.winograd import is_wide_enough
from craft_sdk.model_info import INPUT
from craft_sdk.support.arrays import Array
from craft_sdk.support.concurrency import usable_cores
from craft_sdk.support.terminal import progress_bar

_TRAFFIC = 12  # reading or writing one value takes as long as this many multiplications
_WINOGRAD = 2.9, 400  # its measured cost for each pair of channels, and for each channel


def compress(graph: Graph, crops: Sequence[Array], keep: float) -> None:
    """Cut the 3x3 convs' cost to the share `keep`. Each conv is fitted from the already compressed input to the
    original output, so that later layers absorb the errors of earlier ones."""
    convs = [conv for conv in graph.nodes("Conv")[1:] if not is_pointwise(graph, conv)]
    last = graph.nodes("Conv")[-1]
    seen = observe(graph, [*convs, last], crops)
    ranks = _choose_ranks({conv: seen[conv.output] for conv in convs}, keep)
    with progress_bar("fitting", len(convs)) as advance:
        for conv in convs:
            _refit(graph, conv, seen.pop(conv.output), *ranks[conv], crops)
            advance(1)
    _restore_contrast(graph, last, seen[last.output], crops)
    flush_denormals(graph)


def _choose_ranks(seen: dict[Node, Observed], keep: float) -> dict[Node, tuple[int, int]]:
    """Put one price on time for all layers, and raise it until the total fits."""
    menus, budget = {}, 0.0
    for conv, record in seen.items():
        harms = [side.spectrum()[0] for side in (record.input, record.output)]
        inputs, outputs = map(len, harms)
        sizes = ([*range(CHANNEL_BLOCK, len(harm), CHANNEL_BLOCK), len(harm)] for harm in harms)
        options = []
        for first, second in itertools.product(*sizes):
            has_winograd = is_wide_enough(first, second) and conv.attributes.get("dilations", [1, 1]) == [1, 1]
            products, traffic = _WINOGRAD if has_winograd else (9, _TRAFFIC)
            cost = products * first * second + traffic * (first + second)
            cost += (inputs * first + _TRAFFIC * (inputs + first)) * (first < inputs)
            cost += (second * outputs + _TRAFFIC * (second + outputs)) * (second < outputs)
            options.append((first, second, cost * record.pixels, harms[0][first:].sum() + harms[1][second:].sum()))
        menus[conv] = np.array(options)
        budget += keep * (9 * inputs * outputs + _TRAFFIC * (inputs + outputs)) * record.pixels
    for price in np.geomspace(1e-20, 1e5, 3000):
        chosen = {conv: menu[(menu[:, 3] + price * menu[:, 2]).argmin()] for conv, menu in menus.items()}
        if sum(option[2] for option in chosen.values()) <= budget:
            break
    return {conv: (int(option[0]), int(option[1])) for conv, option in chosen.items()}


def _refit(graph: Graph, conv: Node, record: Observed, first: int, second: int, crops: Sequence[Array]) -> None:
    kernel, bias = graph.weights(conv)
    outputs, inputs, side, _ = kernel.shape
    source, narrow, widen = conv.inputs[0], np.eye(outputs), None
    if first < inputs:
        _, into, back = record.input.spectrum()
        source = add_conv(graph, source, into.T[:first, :, None, None], np.zeros(first))
        kernel = np.einsum("oiyx,ri->oryx", kernel, back[:first], optimize=True)
    if second < outputs:
        _, into, back = record.output.spectrum()
        narrow, widen = into[:, :second], np.vstack([back[:second], np.zeros(outputs)])

    patches = _patches(graph, source, crops, record.positions, side, conv.attributes.get("dilations", [1])[0])
    start = np.vstack([kernel.transpose(2, 3, 1, 0).reshape(-1, outputs), bias]) @ narrow
    is_rectified = [node.op for node in graph.consumers(conv.output)] == ["Relu"]
    fitted, widen = fit_layer(patches, record.outputs, start, widen, record.output.metric(), is_rectified)
    middle = fitted[:-1].reshape(side, side, first, second).transpose(3, 2, 0, 1)
    source = add_conv(graph, source, middle, fitted[-1], conv, conv.output if widen is None else "")
    if widen is not None:
        add_conv(graph, source, widen[:-1].T[:, :, None, None], widen[-1], replaces=conv.output)


def _restore_contrast(graph: Graph, last: Node, record: Observed, crops: Sequence[Array]) -> None:
    """Least squares pulls every output towards the mean, which fixed thresholds would read as fainter text."""
    kernel, bias = graph.weights(last)
    found, wanted = _patches(graph, last.output, crops, record.positions, 1, 1)[:, :-1], record.outputs
    gain = wanted.std(0) / (found.std(0) + 1e-12)
    shift = wanted.mean(0) - gain * found.mean(0)
    add_conv(graph, last.inputs[0], kernel * gain[:, None, None, None], bias * gain + shift, replaces=last.output)


def _patches(graph: Graph, tensor: str, crops: Sequence[Array], positions: Array, side: int, dilation: int) -> Array:
    """What a conv sees of a tensor at each position, as rows that end in a 1 for the bias."""
    head = copy.copy(graph)
    name = head.add("Transpose", tensor, perm=[0, 2, 3, 1])
    head.outputs = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)]
    options = ort.SessionOptions()
    options.intra_op_num_threads = usable_cores()
    session = ort.InferenceSession(head.to_model().SerializeToString(), options, ["CPUExecutionProvider"])
    down, across = (np.array(np.divmod(np.arange(side * side), side)) - side // 2) * dilation
    rows = np.ones((*positions.shape, side * side * session.get_outputs()[0].shape[-1] + 1), np.float32)
    for crop, places, own_rows in zip(crops, positions, rows, strict=True):
        values = session.run(None, {INPUT: crop[None]})[0][0]
        y, x = np.divmod(places[:, None], values.shape[1])
        y, x = y + down, x + across
        inside = (y >= 0) & (y < values.shape[0]) & (x >= 0) & (x < values.shape[1])
        own_rows[:, :-1] = (values[y * inside, x * inside] * inside[..., None]).reshape(len(places), -1)
    return rows.reshape(positions.size, -1)
