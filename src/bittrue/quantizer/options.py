"""What the user asked of the quantizer."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from bittrue.arith import TILES, SoftmaxCircuit
from bittrue.errors import require, require_choice
from bittrue.importer.nodes import Node
from bittrue.quantizer.clipping import STRATEGIES

DIRECT = "direct"


@dataclass(frozen=True)
class Options:
    winograd: str = "auto"
    winograd_scales: str = "tap"
    weight_rounding: str = "feedback"
    scales: str = "auto"
    keep: Mapping[str, str] = field(default_factory=dict)
    softmax: SoftmaxCircuit = field(default_factory=SoftmaxCircuit.design)
    winograd_calibration: str = "auto"
    accumulator_bits: int | None = None
    target_sums_quads: bool = False
    target_pairs_products: bool = False
    target_thin_share: float = 0

    def __post_init__(self) -> None:
        require_choice("winograd_calibration", self.winograd_calibration, ("auto", *STRATEGIES))
        bits = self.accumulator_bits
        require(
            bits is None or bits in range(12, 33), f"accumulator_bits is 12 to 32, not {bits!r}"
        )
        require_choice("winograd", self.winograd, ("auto", "off", *TILES))
        require_choice("winograd_scales", self.winograd_scales, ("tap", "tensor"))
        require_choice("weight_rounding", self.weight_rounding, ("feedback", "nearest"))
        require_choice("scales", self.scales, ("auto", "tensor"))
        for pattern, choice in self.keep.items():
            require_choice(f"keep[{pattern!r}]", choice, ("int16", "float", DIRECT))

    @property
    def tile_strategy(self) -> str | None:
        """How to clip transformed tiles; None gives each tap's channels ranges of their own."""
        if self.winograd_calibration != "auto":
            return self.winograd_calibration
        return "max" if self.winograd_scales == "tensor" else None

    @property
    def is_lossy(self) -> bool:
        """Whether the user chose something that may cost accuracy, and is not to be overridden."""
        usual = self.winograd in ("auto", "off") and (self.scales, self.weight_rounding) == (
            "auto",
            "feedback",
        )
        return not usual or self.accumulator_bits is not None

    @property
    def fits_quads(self) -> bool:
        """Whether weights leave room for the target's fast product, which sums in 16 bits."""
        return self.target_sums_quads and self._may_leave_room

    @property
    def fits_pairs(self) -> bool:
        """Whether weights give up a bit where the target then takes their products in pairs."""
        return self.target_pairs_products and self._may_leave_room

    @property
    def _may_leave_room(self) -> bool:
        return not self.is_lossy and self.winograd_scales == "tap"

    def largest_sum(self, otherwise: int = 32) -> int:
        return int(2 ** ((self.accumulator_bits or otherwise) - 1) - 1)

    def patterns(self, choice: str) -> list[str]:
        return [pattern for pattern, chosen in self.keep.items() if chosen == choice]

    def keeps(self, node: Node, choice: str) -> bool:
        return any(_matches(p, (node.name, *node.merged)) for p in self.patterns(choice))

    def require_matches(self, node_names: tuple[str, ...]) -> None:
        for pattern in self.keep:
            require(
                _matches(pattern, node_names),
                f"keep pattern {pattern!r} matches no node; the model has names "
                f"such as {', '.join(map(repr, node_names[:3]))}",
            )


def _matches(pattern: str, names: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for name in names)
