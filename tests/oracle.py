"""The arithmetic from its definitions, in fractions and loops. It imports nothing of bittrue.

An operator's function reads a layer's stored fields and gives {position: output}.
"""

import math
from collections import defaultdict
from fractions import Fraction
from functools import cache
from itertools import product

HALF = Fraction(1, 2)
LIMITS = {
    "int8": (-128, 127),
    "uint8": (0, 255),
    "int16": (-32768, 32767),
    "uint16": (0, 65535),
    "int32": (-(2**31), 2**31 - 1),
}


def half_even(value):
    return round(Fraction(value))


def half_up(value):
    return math.floor(value + HALF)


def clamp(value, low, high):
    return max(low, min(value, high))


def binade(value):
    """The `e` with `2^e <= |value| < 2^(e+1)`."""
    size = abs(Fraction(value))
    guess = size.numerator.bit_length() - size.denominator.bit_length()
    return guess if Fraction(2) ** guess <= size else guess - 1


def significant(value, least_exponent, rounding=half_even):
    """To 24 significant bits, none of them below `2^least_exponent`."""
    unit = Fraction(2) ** max(binade(value) - 23, least_exponent)
    return rounding(Fraction(value) / unit) * unit


def float32(value):
    """The nearest float32, as if exponents had no upper limit."""
    return significant(value, -149)


def float32_bits(value):
    """The bits of a normal float32, read as a signed integer."""
    exponent = binade(value)
    mantissa = (abs(value) / Fraction(2) ** exponent - 1) * 2**23
    return (exponent + 127) * 2**23 + int(mantissa) - (2**31 if value < 0 else 0)


def multiplier(real):
    return significant(real, -62)


def quantize(real, scale, zero_point, dtype, offset=0):
    steps = float32(float32(float32(real) / float32(scale)) + Fraction(offset))
    return clamp(half_even(steps) + zero_point, *LIMITS[dtype])


def dequantize(code, scale, zero_point):
    return float32(float32(code - zero_point) * float32(scale))


def requantize(total, factor, zero_point, dtype):
    return clamp(half_even(total * factor) + zero_point, *LIMITS[dtype])


def requantize_by_fma(total, factor, zero_point, dtype):
    """What a kernel gets from `fma(float(sum), m, 1.5 * 2^23)`, clamping the result's bits."""
    magic = 3 * 2**22
    bits, origin = float32_bits(float32(float32(total) * factor + magic)), float32_bits(magic)
    low, high = (origin + limit - zero_point for limit in LIMITS[dtype])
    return clamp(bits, low, high) - origin + zero_point


def mean_factor(stored, shift, count):
    """`stored / 2^shift / count`, with the reciprocal and then the product rounded to 24 bits."""
    power = 2 ** binade(count)
    reciprocal = Fraction(half_up(Fraction(2**24 * power, count)), 2**24)
    return Fraction(half_up(stored * reciprocal), 2**shift * power)


def matrix_product(left, right):
    columns = list(zip(*right, strict=True))
    return [[sum(a * b for a, b in zip(r, c, strict=True)) for c in columns] for r in left]


def sandwich(matrix, grid):
    """`matrix · grid · matrixᵀ`."""
    return matrix_product(matrix_product(matrix, grid), list(zip(*matrix, strict=True)))


def shrink(value, q15):
    return half_up(Fraction(value * q15, 2**15))


@cache
def knot(k):
    """`2^(-k/8)`, rounded down to 30 fraction bits."""
    root = 0
    for bit in reversed(range(31)):
        if (root + 2**bit) ** 8 <= 2 ** (240 - k):
            root += 2**bit
    return Fraction(root, 2**30)


def power_of_half(method, f):
    if method == "linear":
        return 1 - f / 2
    if method == "quadratic":
        return 1 - 43 * f / 64 + 11 * f * f / 64
    piece, along = divmod(8 * f, 1)
    return knot(piece) * (1 - along) + knot(piece + 1) * along


def truncate(value, fraction_bits):
    return Fraction(math.floor(value * 2**fraction_bits), 2**fraction_bits)


def truncate_to_normal_float32(value):
    return significant(value, -149, math.floor) if value >= Fraction(1, 2**126) else 0


def softmax(circuit, steps):
    """Probabilities as fractions, for logits that count steps of the register."""
    terms, greatest = [], max(steps)
    for step in steps:
        whole, f = divmod(Fraction((greatest - step) * circuit.log2e, 2**28), 1)
        saturated = greatest - step >= 2**circuit.register_bits - 1
        vanishes = whole >= 126  # no exponent field is left, even for exactly 2^-126
        terms.append(0 if saturated or vanishes else power_of_half(circuit.method, f) / 2**whole)
    reciprocal = truncate(1 / sum(truncate(term, 30) for term in terms), 32)
    if circuit.form == "shifted":
        return [truncate(truncate(term, 30) * reciprocal, 30) for term in terms]
    cut = truncate_to_normal_float32
    return [cut(cut(term) * reciprocal) for term in terms]


def slide(window, axis, size):
    """The outputs, and the pads before and after, by the ONNX definitions of Conv and the pools."""
    stride = window.strides[axis]
    span = (window.kernel[axis] - 1) * window.dilations[axis] + 1
    if window.same:
        count = math.ceil(Fraction(size, stride))
        total = max((count - 1) * stride + span - size, 0)
        halves = total // 2, total - total // 2
        return count, *(halves if window.same == "upper" else halves[::-1])
    before, after = window.pads[axis]
    moves = Fraction(size + before + after - span, stride)
    count = (math.ceil(moves) if window.ceil_mode else math.floor(moves)) + 1
    starts_past_the_map = (count - 1) * stride >= size + before
    return count - (window.ceil_mode and starts_past_the_map), before, after


def positions(shape):
    return product(*map(range, shape))


def windows(window, sizes):
    """For each output: {kernel position: map position} of the taps on the map, and how many
    taps lie on the map or its pads."""
    if window is None:
        yield (0,) * len(sizes), {spot: spot for spot in positions(sizes)}, math.prod(sizes)
        return
    axes = [slide(window, axis, size) for axis, size in enumerate(sizes)]
    for output in positions(count for count, _, _ in axes):
        taps, padded = {}, 0
        for tap in positions(window.kernel):
            spot = tuple(
                output[a] * window.strides[a] + tap[a] * window.dilations[a] - axes[a][1]
                for a in range(len(sizes))
            )
            padded += all(spot[a] < size + axes[a][2] for a, size in enumerate(sizes))
            if all(0 <= spot[a] < size for a, size in enumerate(sizes)):
                taps[tap] = spot
        yield output, taps, padded


def centred(tensor, codes):
    zero, axis = tensor.codes.zero_point.tolist(), tensor.codes.axis
    return {at: codes.item(at) - zero[at[axis]] for at in positions(codes.shape)}


def stored_factor(rescale, channel):
    return Fraction(rescale.multiplier.item(channel), 2 ** rescale.shift.item(channel))


def settle(layer, channel, real):
    code = half_even(real) + layer.outputs[0].codes.zero_point.item(channel)
    return clamp(code, layer.clamp.low.item(channel), layer.clamp.high.item(channel))


def finish(layer, products, residual):
    skip = {} if residual is None else centred(layer.inputs[1], residual)
    outputs = {}
    for at, total in products.items():
        channel = at[layer.outputs[0].codes.axis]
        total += layer.bias.item(channel)
        if skip:
            total += layer.residual_gain.item(channel) * skip[at]
        outputs[at] = settle(layer, channel, total * stored_factor(layer.rescale, channel))
    return outputs


def connections(layer):
    """(output channel, input channel, that input's place in its group)."""
    outputs, inputs = layer.weights.shape[:2]
    for o, i in product(range(outputs), range(inputs)):
        yield o, o // (outputs // layer.groups) * inputs + i, i


def convolution(layer, codes, residual=None):
    x, products = centred(layer.inputs[0], codes), defaultdict(int)
    if layer.window.kernel:
        for spot, taps, _ in windows(layer.window, codes.shape[2:]):
            for o, c, i in connections(layer):
                products[0, o, *spot] += sum(
                    layer.weights.item(o, i, *tap) * x[0, c, *source]
                    for tap, source in taps.items()
                )
    else:
        for row, (o, c, i) in product(positions(codes.shape[:-1]), connections(layer)):
            products[*row, o] += layer.weights.item(o, i) * x[*row, c]
    return finish(layer, products, residual)


def transposed_convolution(layer, codes, residual=None):
    """As ONNX's ConvTranspose: each input scatters the mirrored kernel, and the ends are cut."""
    x, w, axes = centred(layer.inputs[0], codes), layer.window, range(codes.ndim - 2)
    reach = [(w.kernel[a] - 1) * w.dilations[a] for a in axes]
    cuts = [[reach[a] - pad for pad in w.pads[a]] for a in axes]
    sizes = [(codes.shape[2 + a] - 1) * w.spacing[a] + reach[a] + 1 - sum(cuts[a]) for a in axes]
    products = dict.fromkeys(positions((1, len(layer.weights), *sizes)), 0)
    for spot, tap in product(positions(codes.shape[2:]), positions(w.kernel)):
        target = [spot[a] * w.spacing[a] + tap[a] * w.dilations[a] - cuts[a][0] for a in axes]
        mirrored = [w.kernel[a] - 1 - tap[a] for a in axes]
        for o, c, i in connections(layer):
            if (0, o, *target) in products:
                products[0, o, *target] += layer.weights.item(o, i, *mirrored) * x[0, c, *spot]
    return finish(layer, products, residual)


def winograd(layer, codes, residual=None):
    x, (_, outputs, inputs) = centred(layer.inputs[0], codes), layer.weights.shape
    into, out_of = layer.tile.input_matrix, layer.tile.output_matrix
    side, span = len(into), len(out_of)
    (height, above, _), (width, left, _) = (
        slide(layer.window, a, codes.shape[2 + a]) for a in (0, 1)
    )
    products = {}
    for top, first in product(range(0, height, span), range(0, width, span)):
        rows, columns = (range(n, n + span + 2) for n in (top - above, first - left))
        shrunk = {}
        for i in range(inputs * layer.groups):
            patch = [[x.get((0, i, row, column), 0) for column in columns] for row in rows]
            for tap, value in enumerate(v for row in sandwich(into, patch) for v in row):
                shrunk[tap, i] = clamp(shrink(value, layer.shrink.item(tap, i)), -128, 127)
        for o in range(outputs):
            lead = o // (outputs // layer.groups) * inputs
            gained = [
                layer.gain.item(tap, o)
                * sum(layer.weights.item(tap, o, i) * shrunk[tap, lead + i] for i in range(inputs))
                for tap in range(side * side)
            ]
            sums = sandwich(out_of, [gained[row * side :][:side] for row in range(side)])
            for row, column in positions((min(span, height - top), min(span, width - first))):
                products[0, o, top + row, first + column] = sums[row][column]
    return finish(layer, products, residual)


def broadcast(layer, operands):
    """For each output: its position, its channel, and each input's centred code there."""
    xs = [centred(tensor, codes) for tensor, codes in zip(layer.inputs, operands, strict=True)]
    shapes = [codes.shape for codes in operands]
    for at in positions(map(max, zip(*shapes, strict=True))):
        sources = [tuple(n % size for n, size in zip(at, s, strict=True)) for s in shapes]
        yield at, at[layer.outputs[0].codes.axis], [x[s] for x, s in zip(xs, sources, strict=True)]


def add(layer, *operands):
    outputs = {}
    for at, c, xs in broadcast(layer, operands):
        total = layer.bias.item(c) + sum(layer.multipliers.item(n, c) * x for n, x in enumerate(xs))
        outputs[at] = settle(layer, c, Fraction(total, 2 ** layer.shift.item(c)))
    return outputs


def multiply(layer, *operands):
    return {
        at: settle(layer, c, a * b * stored_factor(layer.rescale, c))
        for at, c, (a, b) in broadcast(layer, operands)
    }


def table_stages(layer, channel, code):
    """The piece is found by counting the knots at or below the argument."""
    t = clamp(code, -(2**20), 2**20)
    piece = sum((layer.first + k) * 2**layer.width_bits <= t for k in range(1, 32))
    entry = channel if len(layer.bases) > 1 else 0, piece
    bent = layer.bends.item(entry) * t
    term = (layer.slopes.item(entry) + bent // 2**layer.bend_shift) * t
    return entry, {"bent": bent, "product": term, "value": layer.bases.item(entry) + term}


def table(layer, codes):
    outputs = {}
    for at, c, (code,) in broadcast(layer, [codes]):
        value = table_stages(layer, c, code)[1]["value"]
        outputs[at] = settle(layer, c, value // 128 * stored_factor(layer.rescale, c))
    return outputs


def gate(layer, codes):
    def times(a, b):
        return math.floor(Fraction(a * b, 2**15) + HALF)

    outputs, width = {}, 2**layer.width_bits
    for at, c, (code,) in broadcast(layer, [codes]):
        x = clamp(code, -(2**15), 2**15 - 1)
        t = times(x, layer.shrink.item(c))
        t = clamp(t, layer.first * width, (layer.first + 32) * width - 1)
        place = t // width
        even_knot = place + place % 2
        offset, piece = (t - even_knot * width) * 2**15 // width, place - layer.first
        slope = layer.slopes.item(piece) + times(layer.bends.item(piece), offset)
        factor = (layer.bases.item(piece) + times(slope, offset)) // 2 * 2 + 1
        outputs[at] = settle(layer, c, Fraction(x * factor, 2 ** layer.shift.item(c)))
    return outputs


def centres(rule, size, like):
    """Where each output of ONNX's Resize lies on the input's axis."""
    length = size * Fraction(rule.scale) if rule.scale else Fraction(rule.size or like)
    count, scale = math.floor(length), length / size
    formula = {
        "half_pixel": lambda n: (n + HALF) / scale - HALF,
        "half_pixel_symmetric": lambda n: (n + HALF - count * HALF) / scale + (size - 1) * HALF,
        "pytorch_half_pixel": lambda n: (n + HALF) / scale - HALF if count > 1 else 0,
        "align_corners": lambda n: Fraction(n * (size - 1), max(count - 1, 1)),
        "asymmetric": lambda n: n / scale,
        "tf_half_pixel_for_nn": lambda n: (n + HALF) / scale,
    }[rule.coordinates]
    return [clamp(formula(n), 0, size - 1) for n in range(count)]


def sources(rule, size, like):
    """The input position of each output along an axis; None is the fill."""
    kind, axis = type(rule).__name__, list(range(size))
    if kind == "Cut":
        return axis[rule.start : rule.stop : rule.step]
    if kind == "Picks":
        return [axis[index] for index in rule.indices]
    if kind == "Sampling":
        nearest = {
            "floor": math.floor,
            "ceil": math.ceil,
            "round_prefer_ceil": half_up,
            "round_prefer_floor": lambda centre: -half_up(-centre),
        }[rule.nearest]
        return list(map(nearest, centres(rule, size, like)))
    kept = [n for n in axis if -rule.before <= n < size + rule.after]
    there_and_back, last = kept + kept[-2:0:-1], len(kept) - 1
    source = {
        "constant": lambda n: kept[n] if 0 <= n <= last else None,
        "edge": lambda n: kept[clamp(n, 0, last)],
        "wrap": lambda n: kept[n % len(kept)],
        "reflect": lambda n: there_and_back[n % len(there_and_back)],
    }[rule.mode]
    return list(map(source, range(-max(rule.before, 0), len(kept) + max(rule.after, 0))))


def select(layer, codes, like=None):
    axes = list(map(sources, layer.rules, codes.shape, (codes if like is None else like).shape))
    outputs = {}
    for at in positions(map(len, axes)):
        source = tuple(axis[n] for axis, n in zip(axes, at, strict=True))
        fill = layer.fill.item(at[layer.outputs[0].codes.axis])
        outputs[at] = fill if None in source else codes.item(source)
    return outputs


def interpolate(layer, codes, like=None):
    def shares(centre):
        near, along = divmod(centre, 1)
        weight = Fraction(half_even(along * 2048), 2048)
        return [(near, 1 - weight), (near + 1, weight)] if weight else [(near, 1)]

    sizes = codes.shape[2:], (codes if like is None else like).shape[2:]
    axes = [list(map(shares, axis)) for axis in map(centres, layer.rules, *sizes)]
    outputs = {}
    for spot, c in product(positions(map(len, axes)), range(codes.shape[1])):
        corners = product(*(axis[n] for axis, n in zip(axes, spot, strict=True)))
        outputs[0, c, *spot] = half_even(
            sum(
                codes.item(0, c, *(n for n, _ in corner)) * math.prod(w for _, w in corner)
                for corner in corners
            )
        )
    return outputs


def transpose(layer, codes):
    return {tuple(at[a] for a in layer.order): codes.item(at) for at in positions(codes.shape)}


def concat(layer, *parts):
    outputs, start, axis = {}, 0, layer.axis
    for codes in parts:
        for at in positions(codes.shape):
            outputs[*at[:axis], start + at[axis], *at[axis + 1 :]] = codes.item(at)
        start += codes.shape[axis]
    return outputs


def depth_to_space(layer, codes):
    block, outputs = layer.block, {}
    for n, channel, row, column in positions(codes.shape):
        offset, c = divmod(channel, codes.shape[1] // block**2)
        spot = row * block + offset // block, column * block + offset % block
        outputs[n, c, *spot] = codes.item(n, channel, row, column)
    return outputs


def constant(layer):
    return {at: layer.codes.item(at) for at in positions(layer.codes.shape)}


def max_pool(layer, codes):
    return {
        (0, c, *spot): max((codes.item(0, c, *source) for source in taps.values()), default=0)
        for spot, taps, _ in windows(layer.window, codes.shape[2:])
        for c in range(codes.shape[1])
    }


def average_pool(layer, codes):
    x, outputs = centred(layer.inputs[0], codes), {}
    for spot, taps, padded in windows(layer.window, codes.shape[2:]):
        count = max(padded if layer.count_padding else len(taps), 1)
        for c in range(codes.shape[1]):
            factor = mean_factor(
                layer.rescale.multiplier.item(c), layer.rescale.shift.item(c), count
            )
            total = sum(x[0, c, *source] for source in taps.values())
            outputs[0, c, *spot] = settle(layer, c, total * factor)
    return outputs


def quantize_layer(layer, reals):
    codes, outputs = layer.outputs[0].codes, {}
    for at in positions(reals.shape):
        scale, zero, offset = (
            part.item(at[codes.axis]) for part in (codes.scale, codes.zero_point, layer.offset)
        )
        outputs[at] = quantize(reals.item(at), scale, zero, codes.dtype, offset)
    return outputs


def dequantize_layer(layer, codes):
    stored = layer.inputs[0].codes
    return {
        at: dequantize(value, stored.scale.item(at[stored.axis]), 0)
        for at, value in centred(layer.inputs[0], codes).items()
    }


def softmax_layer(layer, codes):
    x, channels, axis = centred(layer.inputs[0], codes), layer.inputs[0].codes.axis, layer.axis
    unit, outputs = 2**30 if layer.circuit.form == "shifted" else 1, {}
    for first in (at for at in x if at[axis] == 0):
        line = [(*first[:axis], n, *first[axis + 1 :]) for n in range(codes.shape[axis])]
        steps = [half_even(x[at] * stored_factor(layer.rescale, at[channels])) for at in line]
        for at, probability in zip(line, softmax(layer.circuit, steps), strict=True):
            outputs[at] = probability * unit
    return outputs
