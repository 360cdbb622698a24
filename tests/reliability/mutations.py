"""Small model files, and seeded changes to them that keep the checksum right."""

import copy
import json
import random
import tempfile
from contextlib import suppress
from functools import lru_cache, reduce
from operator import getitem
from pathlib import Path
from typing import get_args

import numpy as np
import safetensors.numpy

from bittrue import graph as g
from bittrue.arith import TILES
from bittrue.graph import indexing, storage
from tests.random_layers import WideBuilder

RELEASED = Path(__file__).parents[1] / "released" / "version1.safetensors"
MAKERS = (
    "convolution", "grouped", "winograd", "pool", "softmax", "reshape", "table", "gate", "multiply",
    "broadcast_sum", "select", "interpolate", "transpose", "concat", "depth_to_space", "dense",
    "convolution_with_table", "dequantize",
)  # fmt: skip
EDGES = [2**bits + n for bits in (6, 7, 8, 15, 16, 24, 30, 31, 32, 63, 64) for n in (-1, 0, 1)]
WORDS = [
    *g.OPERATORS, *TILES, *get_args(indexing.Coordinates), *get_args(indexing.Nearest),
    "Cut", "Picks", "Padding", "Sampling", "constant", "reflect", "edge", "wrap", "upper", "lower",
    "linear", "quadratic", "chords", "shifted", "ieee754", "", "\0", "a/../b",
]  # fmt: skip
STRAYS = [None, True, False, 0, -1, 10**400, 0.5, 1e308, 5e-324, "", [], {}, [[]], [None]]
ARRAY_TYPES = ["int8", "uint8", "int16", "uint16", "int32", "int64", "float32", "float16", "bool"]


def read(path):
    with safetensors.safe_open(path, "numpy") as file:
        header = json.loads(file.metadata()[storage.KEY])
    return header, safetensors.numpy.load(path.read_bytes())


def write(path, header, arrays):
    """As another writer might, with a checksum to match."""
    header = header | {"checksum": storage.NO_CHECKSUM}
    header["checksum"] = storage.checksum(json.dumps(header), arrays)
    path.write_bytes(safetensors.numpy.save(arrays, {storage.KEY: json.dumps(header)}))


class SmallBuilder(WideBuilder):
    def dense(self, source):
        flat = self.tensor((1, self.values[source].size), source.dtype)
        return self.convolution(self.append(g.Reshape, (source,), flat), g.Window())


@lru_cache(8)
def original(number):
    """A valid file's header and arrays, and the sizes of a sample that it takes."""
    maker, b = MAKERS[number % len(MAKERS)], SmallBuilder(number)
    b.free = maker != "dense" and b.rng.random() < 0.3
    sizes = b.rng.integers(1, 8, 2 if maker == "winograd" else b.pick(2, 2, 1)).tolist()
    x = b.input((1, b.pick(1, 2, 3, 4, 17, 64), *sizes), "float32")
    tensor = b.quantize(x, "uint8" if maker == "winograd" else None)
    if maker != "winograd" and b.rng.random() < 0.3:
        tensor = b.pick(b.convolution, b.grouped, b.pool, b.concat, b.select)(tensor)
    last = getattr(b, maker)(tensor)
    if last.dtype == "uint8" and last.axis == 1 and len(last.shape) > 2 and b.rng.random() < 0.4:
        tensor, last = last, b.pick(b.convolution, b.grouped, b.pool, b.concat)(last)
    graph = b.graph(*b.pick([last], [last], [last, tensor]))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        storage.save(path, graph, read(RELEASED)[0]["about"])
        return *read(path), b.shape(x)


def places(value, way=()):
    """The way to each value inside JSON."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*way, key)
            yield from places(value[key], (*way, key))


class Mutant:
    """Most changes stay near what is valid, since only what loading accepts reaches a kernel."""

    def __init__(self, seed, header, arrays):
        self.rng = random.Random(seed)
        self.header, self.arrays = copy.deepcopy(header), dict(arrays)
        before = self._content()
        changes = [self.field] * 6 + [self.values] * 2 + [self.array, self.structure, self.wire]
        changes += [self.size, self.input_size, self.code_type, self.axis]
        if self.rng.random() < 0.5:
            self.loosen()
        while self._content() == before or self.rng.random() < 0.25:
            # An earlier change may have broken the structure that this one looks for.
            with suppress(LookupError, TypeError, AttributeError, ValueError):
                self.rng.choice(changes)()

    def _content(self):
        return storage.checksum(json.dumps(self.header), self.arrays)

    def _place(self, wanted=object):
        part = self.rng.choice(["operators"] * 12 + ["tensors"] * 3 + ["about", None])
        root = self.header[part] if part else self.header
        found = [(reduce(getitem, way, root), key) for *way, key in places(root)]
        return self.rng.choice([(h, key) for h, key in found if isinstance(h[key], wanted)])

    def _number(self, old):
        edge = self.rng.choice(EDGES)
        near = [old - 1, old + 1, 2 * old, -old, self.rng.randrange(-3, 40), 0, 1, 2, 3]
        return self.rng.choice([*near, edge, edge, -edge])

    def loosen(self):
        """Free the sizes that layers make, so that a new window or rule still suits them."""
        constants = [op["outputs"][0] for op in self.header["operators"] if not op["inputs"]]
        for tensor in self.header["tensors"][1:]:
            if tensor["name"] in constants:
                continue
            axis = tensor["codes"]["axis"] if tensor["codes"] else 1
            tensor["shape"][2:] = [
                size if n == axis else None for n, size in enumerate(tensor["shape"][2:], 2)
            ]

    def field(self):
        holder, key = self._place(self.rng.choice([object, int, int, int | float | None, str]))
        old = holder[key]
        if self.rng.random() < 0.1:
            holder[key] = copy.deepcopy(self.rng.choice(STRAYS))
        elif isinstance(old, bool):
            holder[key] = not old
        elif isinstance(old, int | float):
            holder[key] = self._number(old)
        elif isinstance(old, str):
            holder[key] = self.rng.choice([*self.arrays] if old in self.arrays else WORDS)
        else:
            number = self._number(1)
            holder[key] = self.rng.choice([None, number, [number], [number, 2], "upper", "lower"])

    def structure(self):
        holder, key = self._place(list | dict)
        inner = holder[key]
        one, other = (self.rng.choice([*places(inner)])[0] for _ in range(2))
        action = self.rng.choice(["drop", "swap", "repeat"])
        if action == "drop":
            del inner[one]
        elif action == "swap":
            inner[one], inner[other] = inner[other], inner[one]
        else:
            inner.insert(one, copy.deepcopy(inner[other]))

    def wire(self):
        holder = self.rng.choice([self.header, *self.header["operators"]])
        names = holder[self.rng.choice(["inputs", "outputs"])]
        at = self.rng.randrange(len(names) + 1)
        names[at : at + 1] = [self.rng.choice(self.header["tensors"])["name"]]

    def size(self):
        """Change one size wherever it stands, in shapes and in arrays."""
        old = self.rng.choice(self.rng.choice(self.header["tensors"])["shape"])
        new = self.rng.choice([0, 1, 2, old + 1, self.rng.randrange(1, 80)])
        for tensor in self.header["tensors"]:
            tensor["shape"] = [new if size == old else size for size in tensor["shape"]]
        for name, array in self.arrays.items():
            shape = [new if size == old else size for size in array.shape]
            if np.prod(shape) < 2**20:
                self.arrays[name] = np.resize(array, shape)

    def input_size(self):
        shape = self.header["tensors"][0]["shape"]
        shape[self.rng.randrange(2, len(shape))] = self._number(self.rng.randrange(1, 9))

    def code_type(self):
        dtype, tensors = self.rng.choice(["uint8", "uint16", "int32"]), self.header["tensors"][1:]
        for tensor in self.rng.sample(tensors, self.rng.randint(1, len(tensors))):
            codes = tensor["codes"]
            codes["dtype"], zero = dtype, codes["zero_point"]
            self.arrays[zero] = np.zeros_like(self.arrays[zero])

    def axis(self):
        """Move the channels of some tensors, or give those an axis more or fewer."""
        tensors, axis = self.header["tensors"], self.rng.randrange(5)
        action = self.rng.choice(["move", "add", "drop"])
        for tensor in self.rng.choice([tensors, tensors[-1:], tensors[1:]]):
            shape, codes = tensor["shape"], tensor["codes"]
            if action == "add":
                shape.append(self.rng.choice([1, None]))
            elif action == "drop":
                shape.pop()
            elif codes:
                codes["axis"] = axis
                for name in codes["scale"], codes["zero_point"]:
                    self.arrays[name] = np.resize(self.arrays[name], shape[axis] or 1)

    def values(self):
        name = self.rng.choice(sorted(self.arrays))
        array = self.arrays[name] = self.arrays[name].copy()
        if array.dtype.kind == "f":
            limits = np.finfo(array.dtype)
            odd = [np.nan, np.inf, limits.max, limits.tiny, 0, -1, 0.5, -0.5, 1e-40]
            new = self.rng.choice(odd)
        else:
            limits = np.iinfo(array.dtype)
            new = min(max(self._number(int(array.flat[0])), limits.min), limits.max)
        array.flat[self.rng.choice([slice(None), self.rng.randrange(array.size)])] = new

    def array(self):
        name = self.rng.choice(sorted(self.arrays))
        old = self.arrays.pop(name)
        with np.errstate(all="ignore"):
            cast = old.astype(self.rng.choice(ARRAY_TYPES))
        forms = [cast, old.ravel(), old[None], old.T, old[1:], old[:0], old[:1], old[::-1], old[0]]
        self.arrays[self.rng.choice([name] * 20 + ["stray"])] = np.array(
            self.rng.choice(forms), order="C"
        )
