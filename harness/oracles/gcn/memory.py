"""Byte-addressed memory, and the loads, stores and atomics in global and workgroup memory."""

import operator
import re

import numpy as np

from harness.oracles.gcn.scalar import to_signed
from harness.oracles.gcn.wave import (
    WORD_MASK,
    ExecutionError,
    UnknownInstructionError,
    create_scalar_reader,
    create_vector_reader,
    get_register_index,
    parse_register,
    unpack_mask,
)

ARGUMENT_PADDING = b"\xa5" * 32
"""The bytes after a kernel's last argument, which a wide load may include."""
_REGION_DISTANCE = 1 << 36
_MODIFIERS = {"glc", "slc", "dlc", "offset", "offset0", "offset1"}
_SIZES = {"byte": 1, "short": 2, "dword": 4, "dwordx2": 8, "dwordx3": 12, "dwordx4": 16}
_SIZES |= {str(8 * size): size for size in _SIZES.values()}
"""The bytes of an access, by gfx90a's suffix, or by the bit count in gfx1100's."""
_ATOMICS = {
    **{"add": operator.add, "sub": operator.sub, "umin": min, "umax": max},
    **{"and": operator.and_, "or": operator.or_, "xor": operator.xor},
    "smin": lambda old, value: min(old, value, key=to_signed),
    "smax": lambda old, value: max(old, value, key=to_signed),
}
_ACCESS = re.compile(
    r"(?P<space>global|ds)_(?P<kind>load|store|read|write)(?P<pair>2|2st64)?_"
    r"(?P<half>d16_(?:hi_)?)?(?P<sign>[su](?=byte|short)|[biu](?=\d))?(?P<size>\w+)"
)


class AddressSpace:
    """Regions of bytes. An access outside them raises `ExecutionError`."""

    def __init__(self):
        self._regions = []

    def add_region(self, data, address=None):
        """Map the writable buffer `data` at `address`, and return that address.

        By default the first region is at 0, and the others are far apart.
        """
        address = len(self._regions) * _REGION_DISTANCE if address is None else address
        self._regions.append((np.uint64(address), np.frombuffer(data, np.uint8)))
        return address

    def _locate(self, addresses, size):
        """Return for each region that `addresses` access: its bytes, which of `addresses` are in
        it, and the indices of the `size` bytes at each of those."""
        accesses, is_mapped = [], np.zeros(len(addresses), bool)
        for start, data in self._regions:
            offsets = addresses - start
            is_inside = offsets < max(len(data) - size + 1, 0)
            indices = offsets[is_inside].astype(np.intp)[:, None] + np.arange(size)
            accesses.append((data, is_inside, indices))
            is_mapped |= is_inside
            if is_mapped.all():
                return accesses
        address = int(addresses[~is_mapped][0])
        raise ExecutionError(f"an access of {size} bytes at {address:#x} is out of bounds")

    def load(self, addresses, size):
        """Return a row of `size` bytes for each of `addresses`, an array of `uint64`."""
        rows = np.empty((len(addresses), size), np.uint8)
        for data, is_inside, indices in self._locate(addresses, size):
            rows[is_inside] = data[indices]
        return rows

    def store(self, addresses, rows):
        """Write each of `rows`, of bytes, to its entry of `addresses`."""
        for data, is_inside, indices in self._locate(addresses, rows.shape[1]):
            data[indices] = rows[is_inside]


def create_workgroup_memory(size):
    """Return an `AddressSpace` with `size` bytes at address 0, which are not zero."""
    memory = AddressSpace()
    memory.add_region(bytearray(b"\xa5" * size))
    return memory


def decode_instruction(name, operands, modifiers):
    """Return a function that executes the memory instruction `name` on a wave."""
    if modifiers.keys() - _MODIFIERS:
        raise UnknownInstructionError("modifier")
    offset = int(modifiers.get("offset", "0"), 0)
    if re.fullmatch(r"s_load_(dword(x\d+)?|b(32|64|96|128|256|512))", name):
        return _decode_scalar_load(*operands, offset)
    if name == "ds_add_u32":
        return _decode_atomic(_decode_address(operands[0], None, offset), operator.add, operands[1])
    if update := _ATOMICS.get(name.removeprefix("global_atomic_")):
        *target, address, source, base = operands
        return _decode_atomic(_decode_address(address, base, offset), update, source, *target)
    match = _ACCESS.fullmatch(name)
    if not match or match["size"] not in _SIZES:
        raise UnknownInstructionError("instruction")
    size, is_load = _SIZES[match["size"]], match["kind"] in ("load", "read")
    offsets = [offset]
    if match["pair"]:
        stride = size * (64 if match["pair"] == "2st64" else 1)
        offsets = [int(modifiers.get(f"offset{index}", 0)) * stride for index in (0, 1)]
    base = operands[-1] if match["space"] == "global" else None
    locators = [_decode_address(operands[is_load], base, each) for each in offsets]
    if is_load:
        return _decode_load(locators, size, operands[0], match["sign"] in ("s", "i"), match["half"])
    if match["half"]:
        raise UnknownInstructionError("instruction")
    return _decode_store(locators, size, operands[1 : 1 + len(locators)])


def _decode_scalar_load(target, base, byte_offset, offset):
    first, count = get_register_index(target, "s"), parse_register(target)[2]
    base, byte_offset = create_scalar_reader(base, 64), create_scalar_reader(byte_offset)

    def run(wave):
        address = (base(wave) + byte_offset(wave) + offset) % 2**64
        if address % 4:
            raise ExecutionError(f"a scalar load at {address:#x} is misaligned")
        row = wave.global_memory.load(np.array([address], np.uint64), 4 * count)
        wave.s[first : first + count] = row.view(np.uint32)[0].tolist()

    return run


def _decode_address(address, base, offset):
    """Return a function from a wave and its active lanes to an address space and their addresses.

    `base` is None for workgroup memory.
    """
    read = create_vector_reader(address, 64 if base == "off" else 32)
    read_base = create_scalar_reader("0" if base in ("off", None) else base, 64)

    def locate(wave, active):
        addresses = read(wave)[active].astype(np.uint64)
        addresses += np.uint64((read_base(wave) + offset) % 2**64)
        if base is None:
            return wave.workgroup_memory, addresses & np.uint64(WORD_MASK)
        return wave.global_memory, addresses

    return locate


def _write_lanes(wave, register_index, active, values, written_bits=WORD_MASK):
    """Write `written_bits` of `values`, one for each of the lanes `active`, to a VGPR."""
    words = wave.v[register_index] = wave.v[register_index].copy()
    mask = np.uint32(written_bits)
    words[active] = words[active] & ~mask | values & mask


def _decode_load(locators, size, target, is_signed, half):
    """Decode a load. If `half` is "d16_" or "d16_hi_", it writes only that half of `target`."""
    first, shift = get_register_index(target, "v"), 16 if half == "d16_hi_" else 0
    written_bits = 0xFFFF << shift if half else WORD_MASK
    element_type = f"{'i' if is_signed else 'u'}{min(size, 4)}"

    def run(wave):
        active, columns = unpack_mask(wave.get_exec_mask(), wave.lanes), []
        for memory, addresses in [locate(wave, active) for locate in locators]:
            columns += list(memory.load(addresses, size).view(element_type).astype(np.uint32).T)
        for register_index, values in enumerate(columns, first):
            _write_lanes(wave, register_index, active, values << shift, written_bits)

    return run


def _decode_store(locators, size, sources):
    firsts = [get_register_index(source, "v") for source in sources]

    def run(wave):
        active = unpack_mask(wave.get_exec_mask(), wave.lanes)
        for locate, first in zip(locators, firsts, strict=True):
            registers = wave.v[first : first + (size + 3) // 4]
            memory, addresses = locate(wave, active)
            memory.store(addresses, np.stack(registers, 1)[active].view(np.uint8)[:, :size])
            wave.stores += [(active, values) for values in registers]

    return run


def _decode_atomic(locate, update, source, target=None):
    read = create_vector_reader(source)

    def run(wave):
        active, old_values = unpack_mask(wave.get_exec_mask(), wave.lanes), []
        memory, addresses = locate(wave, active)
        for address, value in zip(addresses[:, None], read(wave)[active].tolist(), strict=True):
            old_values.append(memory.load(address, 4).view(np.uint32).item())
            new_value = update(old_values[-1], value) & WORD_MASK
            memory.store(address, np.array([[new_value]], np.uint32).view(np.uint8))
        if target:
            values = np.array(old_values, np.uint32)
            _write_lanes(wave, get_register_index(target, "v"), active, values)

    return run
