"""From an object to code in this process.

Our x86-64 ELF objects have one kind of relocation, so a process that finds them on disk need not
load LLVM. Any other object goes to LLVM's linker.
"""

import ctypes
import mmap
import struct
from collections.abc import Sequence
from typing import NamedTuple

ELF64, X86_64 = b"\x7fELF\2\1", b"\x3e\0"
PROGBITS, SYMTAB, RELA = 1, 2, 4
WRITE, ALLOC = 1, 2
RELATIVE_32 = (2, 4)  # R_X86_64_PC32 and R_X86_64_PLT32
JUMP = b"\xff\x25\0\0\0\0"  # to the address that follows


class _Section(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int

    def content(self, code: bytes) -> bytes:
        return code[self.offset : self.offset + self.size]


class Library:
    """An object's code, which stays loaded for as long as this does."""

    def __init__(self, code: bytes, *names: str) -> None:
        self.code = code
        loaded = _load(code, names)
        if loaded is None:
            from bittrue.cpu.llvm.compiler import link

            loaded = link(code, names)
        self._memory, self.addresses = loaded
        self.code_bytes = len(self._memory) if isinstance(self._memory, mmap.mmap) else 0


def _load(code: bytes, names: Sequence[str]) -> tuple[object, dict[str, int]] | None:
    linked = _link(code) if code.startswith(ELF64) and code[18:20] == X86_64 else None
    if linked is None:
        return None
    image, offsets = linked
    memory = mmap.mmap(-1, len(image), mmap.MAP_PRIVATE)
    memory.write(image)
    start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    span = ctypes.c_void_p(start), ctypes.c_size_t(len(image))
    if ctypes.CDLL(None).mprotect(*span, mmap.PROT_READ | mmap.PROT_EXEC):
        return None
    return memory, {name: start + offsets[name] for name in names}


def _link(code: bytes) -> tuple[bytearray, dict[str, int]] | None:
    """Code and constants in one piece that runs at any page, and each symbol's offset in it."""
    table, count = struct.unpack_from("<40xQ12xH", code)
    rows = struct.iter_unpack("<IIQQQQIIQQ", code[table : table + 64 * count])
    sections, image, starts = list(map(_Section._make, rows)), bytearray(), {}
    for number, section in enumerate(sections):
        if section.flags & ALLOC:
            if section.kind != PROGBITS or section.flags & WRITE:
                return None
            image += bytes(-len(image) % max(section.alignment, 1))
            starts[number] = len(image)
            image += section.content(code)

    (symbols,) = (section for section in sections if section.kind == SYMTAB)
    strings, places, offsets = sections[symbols.link].content(code), [], {}
    for first, home, value in struct.iter_unpack("<I2xHQ8x", symbols.content(code)):
        name = strings[first : strings.index(0, first)].decode()
        if name and not home:  # a function of this process, which may lie too far for a call
            function = getattr(ctypes.CDLL(None), name, None)
            if function is None:
                return None
            value = len(image)
            image += JUMP + bytes(ctypes.cast(function, ctypes.c_void_p))
        offsets[name] = starts.get(home, 0) + value
        places.append(offsets[name])

    for section in (each for each in sections if each.kind == RELA):
        for offset, kind, symbol, addend in struct.iter_unpack("<QIIq", section.content(code)):
            if kind not in RELATIVE_32:
                return None
            place = starts[section.info] + offset
            struct.pack_into("<i", image, place, places[symbol] + addend - place)
    return image, offsets
