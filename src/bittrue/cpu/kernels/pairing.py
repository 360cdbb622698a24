"""The inner loop that takes three steps in two products, by `arith.pairs`.

The first two thirds of a run's steps go in pairs. A register tile's codes for them are staged once
for all blocks of outputs, as one sheet. The steps at which a code left its window are listed, and
the excess is added after the loop, so that each sum is exact for any codes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from bittrue.cpu.counting import ceil_divide
from bittrue.cpu.isa import DEPTH
from bittrue.cpu.isa.base import pairs
from bittrue.cpu.kernels.kernel import Frame, Place
from bittrue.cpu.kernels.product import LINE, Blocking, Rows
from bittrue.cpu.llvm import Index, Pointer, Value
from bittrue.cpu.llvm.processor import clock

LANES = LINE // DEPTH
FIRST, STOP = LANES - 2, LANES - 1  # in a sheet's header, after each row's correction
CHOICE = 2  # its word in the scratch
TRIAL_STEPS, TRIAL_PASSES, TRIAL_BYTES = 24, 3, 4096


def paired_bytes(steps: int) -> int:
    return steps // 3 * 2 * DEPTH


def sheet_bytes(runs: int, steps: int, rows: int) -> int:
    """As [row, run, code]. A row's lines are odd, to spread the rows over cache sets."""
    return rows * (runs * ceil_divide(paired_bytes(steps), LINE) | 1) * LINE


@dataclass(frozen=True)
class Pairing:
    """Scratch holds counts and the choice, headers, sheets, two lists, and lines with an excess."""

    windows: Place  # uint8 [line of a run, low or high or shift, code]
    surplus: Place  # int32: what the pairs add to each output, whatever its codes are
    runs: int
    steps: int  # in each run
    rows: int
    sheets: int  # that are staged at a time
    plain: Blocking
    greatest_percent: int  # of the plain product's time, up to which pairs are chosen

    @property
    def sheet_bytes(self) -> int:
        return sheet_bytes(self.runs, self.steps, self.rows)

    @property
    def scratch_bytes(self) -> int:
        return max(self._area(2) + self.sheets * self.sheet_bytes, TRIAL_BYTES)

    @property
    def _lines(self) -> int:
        return ceil_divide(paired_bytes(self.steps), LINE)

    def _area(self, n: int) -> int:
        """The listed steps, where the excess of each is, and those lines."""
        list_bytes = self.sheets * self.runs * self._lines * LINE
        return LINE + self.sheets * (LINE + self.sheet_bytes) + n * list_bytes

    def _staged(self, f: Frame, sheet: Index, run: Index) -> list[Pointer]:
        start = f.scratch + (1 + self.sheets) * LINE + sheet * self.sheet_bytes
        start += run * (self._lines * LINE)
        return [start + row * (self.sheet_bytes // self.rows) for row in range(self.rows)]

    def _header(self, f: Frame, sheet: Index) -> Pointer:
        return f.scratch + (sheet + 1) * LINE

    def is_chosen(self, f: Frame) -> Value:
        return f.scratch.entries(CHOICE, "int64") > 0

    def choose(self, f: Frame, blocking: Blocking) -> None:
        """Time both products on whatever is in the scratch.

        Pairs lose while the core's other hardware thread takes its issue slots.
        """
        trial, data = replace(self, runs=1, steps=TRIAL_STEPS, sheets=1), f.scratch + LINE

        def ticks(tile: Blocking, add: Callable[[list[Value], Rows], None]) -> Value:
            sums = [f.constant(n, "int32", LANES) for n in range(tile.rows * tile.vectors)]
            start = f.local(8)
            for turn in f.loop(1 + TRIAL_PASSES * self.plain.rows // tile.rows, sums):
                for _ in f.when(turn < 2):  # the first turn fills the caches
                    start.store(clock(f))
                add(sums, (data, [row * LINE for row in range(tile.rows)]))
            spent = clock(f) - start.load("int64")
            data.store(sum(sums[1:], sums[0]))  # or LLVM would drop the loop
            return spent

        paired = ticks(
            blocking, lambda s, r: trial.accumulate(f, s, blocking, (0, 0), r, data, data)
        )
        plain = ticks(
            self.plain,
            lambda s, r: self.plain.accumulate(f, s, "uint8", r, data, TRIAL_STEPS, data),
        )
        (f.scratch + 8 * CHOICE).store(plain * self.greatest_percent - paired * 100)

    def clear(self, f: Frame) -> None:
        f.scratch.store(f.constant(0, "int64", 2))

    def stage(self, f: Frame, sheet: Index, places: Callable[[Index], list[Pointer]]) -> None:
        """`places` gives each row's codes for a run."""
        counts = [f.scratch, f.scratch + 8]
        first, filled = (count.load("int64") for count in counts)
        carried = [first, filled, *[f.constant(0, "int32", LANES)] * self.rows]
        for run in f.loop(self.runs, carried):
            sources, targets = places(run), self._staged(f, sheet, run)
            for byte, size in f.blocks(paired_bytes(self.steps), LINE, carried):
                codes = [(source + byte).load("uint8", LINE) for source in sources]
                staged = self._stage_line(f, carried, codes, run, byte, size)
                for target, line in zip(targets, staged, strict=True):
                    (target + byte).store(line)
        for count, value in zip(counts, carried, strict=False):
            count.store(value)
        header = self._header(f, sheet)
        header.store(_totals(carried[2:]))
        (header + 4 * FIRST).store(first.to("int32"))
        (header + 4 * STOP).store(carried[0].to("int32"))

    def _stage_line(
        self, f: Frame, carried: list[Value], codes: list[Value], run: Index, byte: Index, size: int
    ) -> list[Value]:
        """One line of each row, of which so many bytes are paired."""
        low, high, shift = (
            (self.windows + (byte * 3 + n * LINE)).load("uint8", LINE) for n in range(3)
        )
        count, filled, dot = carried[0], carried[1], f.isa.dot_lanes
        strays, staged = f.constant(0, "uint8", LINE), []
        seconds = [n + 1 if n % 2 == 0 and n * DEPTH < size else LANES for n in range(LANES)]
        for row, line in enumerate(codes):
            inside = line.clip(low, high, signed=False)
            excess, moved = line - inside, inside + shift
            (f.scratch + (self._area(2) + row * LINE) + filled).store(excess)
            # An excess is signed, so it meets weights that are 128 too large.
            total = dot(carried[2 + row], excess.like(-128), excess)
            carried[2 + row] = dot(total, moved, moved.view("int32").pick(seconds))
            strays |= excess
            staged.append(moved)
        lane = strays.view("int32").listing(range(LANES))
        is_stray = strays.view("int32").compare("!=", 0)
        step = f.value(run * self.steps + byte // DEPTH).to("int32")
        for n, entries in enumerate((lane + step, lane * DEPTH + filled.to("int32"))):
            (f.scratch + self._area(n) + count * 4).store(is_stray.compress(entries))
        found = is_stray.count()
        carried[:2] = count + found, filled + found.clip(None, 1) * (self.rows * LINE)
        return staged

    def first_sums(
        self, f: Frame, sheet: Index, channel: Index, bias: Sequence[Value]
    ) -> list[Value]:
        header, surplus = self._header(f, sheet), self.surplus + channel * 4
        columns = [each - surplus.entries(v * LANES, "int32", LANES) for v, each in enumerate(bias)]
        return [each - header.entries(row, "int32") for row in range(self.rows) for each in columns]

    def accumulate(
        self,
        f: Frame,
        sums: list[Value],
        blocking: Blocking,
        place: tuple[Index, Index],
        rows: Rows,
        weights: Pointer,
        ahead: Pointer,
    ) -> None:
        """The run at this sheet and number. Its last third of steps is read from `rows`."""
        vectors, triples, dot = len(sums) // self.rows, self.steps // 3, f.isa.dot_lanes

        def columns(step: Index) -> list[Value]:
            start = weights + step * (vectors * LINE)
            return [(start + v * LINE).load("int8", LINE) for v in range(vectors)]

        for n in f.loop(triples, sums):
            blocking.prefetch(ahead, n * 3)
            first, second, lone = map(columns, (n * 2, n * 2 + 1, n + 2 * triples))
            single = rows[0] + (n + 2 * triples) * DEPTH
            for row, staged in enumerate(self._staged(f, *place)):
                a, b = (_spread(staged + n * (2 * DEPTH) + byte) for byte in (0, DEPTH))
                for v in range(vectors):
                    index = row * vectors + v
                    sums[index] = dot(sums[index], a + second[v], b + first[v])
                far = (row + self.rows // 2) % self.rows  # whose sums wait for no product
                codes = _spread(single + rows[1][far])
                for v in range(vectors):
                    index = far * vectors + v
                    sums[index] = dot(sums[index], codes, lone[v])
        for step in range(3 * triples, self.steps):
            pointers = [rows[0] + (step * DEPTH + offset) for offset in rows[1]]
            f.isa.accumulate(sums, pointers, "uint8", weights + step * vectors * LINE)

    def add_excess(self, f: Frame, sums: list[Value], sheet: Index, weights: Pointer) -> None:
        vectors, header = len(sums) // self.rows, self._header(f, sheet)
        first, stop = (header.entries(n, "int32").to("int64") for n in (FIRST, STOP))
        for entry in f.loop(stop, sums, first):
            step, place = (
                (f.scratch + self._area(n)).entries(entry, "int32").to("int64") for n in range(2)
            )
            start = weights + step * (vectors * LINE)
            raised = [(start + v * LINE).load("int8", LINE) ^ -128 for v in range(vectors)]
            for row in range(self.rows):
                excess = _spread(f.scratch + place + (self._area(2) + row * LINE))
                for index, column in enumerate(raised, row * vectors):
                    sums[index] = f.isa.dot_lanes(sums[index], column, excess)


def _spread(quad: Pointer) -> Value:
    return quad.load("int32").splat(LANES).view("uint8")


def _totals(vectors: list[Value]) -> Value:
    """Each vector's sum, in the lane of its number."""
    for _ in range(LANES.bit_length() - 1):
        vectors = [
            a.pick(range(0, 2 * LANES, 2), b) + a.pick(range(1, 2 * LANES, 2), b)
            for a, b in pairs(vectors)
        ]
    return vectors[0]
