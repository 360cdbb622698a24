"""A size that is free until the model runs, in terms of the one that it derives from."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class FreeSize:
    """`times * ((root + offset) // divisor) + plus`, which covers windows and whole scales.

    Equal sizes have equal fields, however an exporter spelled them.
    """

    root: int  # which unknown, not its value
    offset: int = 0
    divisor: int = 1
    times: int = 1
    plus: int = 0

    def __str__(self) -> str:
        return f"{self.times}*((size{self.root}{self.offset:+})//{self.divisor}){self.plus:+}"

    def added(self, amount: int) -> "FreeSize":
        whole, rest = divmod(self.plus + amount, self.times)
        return replace(self, offset=self.offset + whole * self.divisor, plus=rest)

    def multiplied(self, factor: int) -> "FreeSize":
        return replace(self, times=self.times * factor, plus=self.plus * factor)

    def divided(self, divisor: int) -> "FreeSize | None":
        """Rounded down. None where the result has no such form."""
        if self.times % divisor == 0:
            return replace(self, times=self.times // divisor, plus=self.plus // divisor)
        if divisor % self.times == 0:
            return FreeSize(self.root, self.offset, self.divisor * divisor // self.times)
        return None

    def ratio_to(self, other: "FreeSize") -> int | None:
        """The whole factor that turns the other size into this one."""
        ratio = self.times // other.times
        return ratio if ratio and other.multiplied(ratio) == self else None


Size = int | FreeSize | None  # None is a size of which nothing is known


def calculate(operator: str, a: Size, b: Size) -> Size:
    """ONNX's Add, Sub, Mul or Div on two sizes. Sizes are not negative, so Div rounds down."""
    if isinstance(b, FreeSize) and operator in ("Add", "Mul"):
        a, b = b, a
    if a is None or not isinstance(b, int) or (operator == "Div" and b <= 0):
        return None
    if isinstance(a, int):
        return {"Add": a + b, "Sub": a - b, "Mul": a * b, "Div": int(a / (b or 1))}[operator]
    if operator in ("Add", "Sub"):
        return a.added(b if operator == "Add" else -b)
    if operator == "Div":
        return a.divided(b)
    return a.multiplied(b) if b > 0 else None
