"""64-bit division on a 32-bit processor, where LLVM would call into a compiler's runtime."""

from bittrue.cpu.llvm.function import Function, define_formula, local
from bittrue.cpu.llvm.text import Module, type_of
from bittrue.cpu.llvm.values import DIVIDE, Value, call_void


def define_division(module: Module) -> None:
    """Give `DIVIDE` its body, if any code calls it. Neither operand is negative."""
    if DIVIDE not in module.globals:
        return
    f = Function(module, f"{DIVIDE}.into", pointers=1, integers=2, internal=True)
    with f:
        (result,), (dividend, divisor) = f.pointers, f.integers
        high = (dividend | divisor) >> 32
        for _ in f.when(high < 1):
            result.store((dividend.to("int32") // divisor.to("int32")).to("int64", signed=False))
        for _ in f.when(high > 0):
            state = [f.constant(0), dividend]  # the remainder, and the bits not yet taken
            for _ in f.loop(64, state):
                remainder = (state[0] << 1) - (state[1] >> 63)
                difference = remainder - divisor
                fits = difference > -1
                shifted = state[1] << 1
                state[:] = fits.select(difference, remainder), fits.select(shifted | 1, shifted)
            result.store(state[1])

    def quotient(dividend: Value, divisor: Value) -> Value:
        place = local(dividend.builder, 8)
        call_void(place.builder, f"{DIVIDE}.into", place, dividend, divisor)
        return place.load("int64")

    define_formula(module, DIVIDE, type_of("int64"), [type_of("int64")] * 2, quotient)
