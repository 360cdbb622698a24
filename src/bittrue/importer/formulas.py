"""What each elementwise operator computes, in NumPy."""

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bittrue.errors import require
from bittrue.importer.operands import Operands, UnsupportedError, supported
from bittrue.importer.values import name_of, operator_of, shape_of

Values = NDArray[Any]

# NumPy has no erf. Straight lines between these points are within 1e-8 of it.
ERF_POINTS = np.linspace(-6, 6, 48001)
ERF_VALUES = np.array([math.erf(x) for x in ERF_POINTS])


def _erf(x: Values) -> Values:
    return np.asarray(np.interp(x, ERF_POINTS, ERF_VALUES))


def _sigmoid(x: Values) -> Values:
    return np.asarray(0.5 + 0.5 * np.tanh(x / 2))


def _gelu(x: Values, approximate: str = "none") -> Values:
    if approximate == "tanh":
        return x * _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x * x * x))
    return np.asarray(x / 2 * (1 + _erf(x / math.sqrt(2))))


def _elu(x: Values, alpha: float = 1.0) -> Values:
    return np.where(x > 0, x, alpha * np.expm1(np.minimum(x, 0)))


# Each takes its operator's inputs in order, and its attributes by name.
FORMULAS: dict[str, Callable[..., Any]] = {
    "Abs": np.abs,
    "Add": np.add,
    "And": np.logical_and,
    "Atan": np.arctan,
    "Celu": lambda x, alpha=1.0: alpha * _elu(x / alpha) if alpha > 0 else x * np.nan,
    "Div": np.divide,
    "Elu": _elu,
    "Erf": _erf,
    "Exp": np.exp,
    "Gelu": _gelu,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "Identity": lambda x: x,
    "LeakyRelu": lambda x, alpha=0.01: np.where(x < 0, alpha * x, x),
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Log": np.log,
    "Max": lambda *terms: reduce(np.maximum, terms),
    "Mean": lambda *terms: sum(terms) / len(terms),
    "Min": lambda *terms: reduce(np.minimum, terms),
    "Mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "Mul": np.multiply,
    "Neg": np.negative,
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Pow": np.power,
    "PRelu": lambda x, slope: np.where(x < 0, slope * x, x),
    "Reciprocal": np.reciprocal,
    "Relu": lambda x: np.maximum(x, 0),
    "Selu": lambda x, alpha=1.6732632423543772, gamma=1.0507009873554805: gamma * _elu(x, alpha),
    "Sigmoid": _sigmoid,
    "Sign": np.sign,
    "Softplus": lambda x: np.logaddexp(x, 0),
    "Softsign": lambda x: x / (1 + np.abs(x)),
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Sum": lambda *terms: sum(terms),
    "Swish": lambda x, alpha=1.0: x * _sigmoid(alpha * x),
    "Tanh": np.tanh,
    "Where": np.where,
}


class Formula(NamedTuple):
    """One node. An operand is a tensor's name, or a constant as a column along one of `axes`."""

    apply: Callable[..., Any]
    operands: tuple[str | Values, ...]
    result: str
    axes: frozenset[int] = frozenset()


def formula_of(op: Operands) -> Formula:
    operator, result = operator_of(op.node), name_of(op.node.outputs[0])
    if operator == "Clip":
        return Formula(_line, (op.activation(0).name, *_columns(1, 0, *clip_bounds(op))), result)
    if operator == "HardSigmoid":
        line = _columns(*hard_sigmoid_line(op), 0, 1)
        return Formula(_line, (op.activation(0).name, *line), result)
    if operator == "BatchNormalization":
        line = _columns(*normalization_line(op), -math.inf, math.inf)
        return Formula(_line, (op.activation(0).name, *line), result, frozenset([1]))
    supported(operator in FORMULAS, "")
    shape, operands, axes = shape_of(op.node.outputs[0]), list[str | Values](), set()
    for index, value in enumerate(op.node.inputs):
        if value is not None and not op.is_constant(index):
            supported(shape and shape_of(value) == shape, "it enlarges its input")
            operands.append(name_of(value))
        elif channels := op.by_channel(op.constant(index)):
            operands += _columns(channels.values)
            axes |= set() if channels.axis is None else {channels.axis}
        else:
            raise UnsupportedError("its constant varies along several axes")
    attributes = {name: op.attribute(name) for name in op.node.attributes}
    apply = partial(FORMULAS[operator], **attributes)
    return Formula(apply, tuple(operands), result, frozenset(axes))


def _line(x: Values, factor: Values, offset: Values, low: Values, high: Values) -> Values:
    return np.asarray(np.clip(x * factor + offset, low, high))


def _columns(*constants: Values | float) -> list[Values]:
    return [np.asarray(values, np.float64).reshape(-1, 1) for values in constants]


def hard_sigmoid_line(op: Operands) -> tuple[float, float]:
    return op.attribute("alpha", 0.2), op.attribute("beta", 0.5)


def clip_bounds(op: Operands) -> tuple[float, float]:
    def bound(name: str, index: int, absent: float) -> float:
        """An attribute before opset 11, then an input. The largest float means no bound too."""
        values = np.ravel(op.constant(index) if op.has(index) else op.attribute(name, absent))
        require(values.size == 1, f"its {name} is not one number")
        value = float(values[0])
        return absent if value * np.sign(absent) >= float(np.finfo(np.float32).max) else value

    low, high = bound("min", 1, -math.inf), bound("max", 2, math.inf)
    return min(low, high), high


def normalization_line(op: Operands) -> tuple[Values, Values]:
    """A BatchNormalization's factor and offset for each channel."""
    x = op.activation(0)
    # Before opset 14, training shows in the number of outputs.
    training = op.attribute("training_mode") or any(value.name for value in op.node.outputs[1:])
    require(not training, "it is in training mode, so call eval() before exporting")
    supported(op.attribute("spatial", 1) and len(x.shape) > 1, "it does not work by channel")
    scale, bias, mean, variance = (op.constant(i).astype(np.float64) for i in range(1, 5))
    require(
        scale.shape == bias.shape == mean.shape == variance.shape == (x.shape[1] or scale.size,),
        f"it needs one value for each channel of its input {x.shape}",
    )
    variance += op.attribute("epsilon", 1e-5)
    require((variance > 0).all(), "a variance is not positive")
    factor = scale / np.sqrt(variance)
    return factor, bias - mean * factor
