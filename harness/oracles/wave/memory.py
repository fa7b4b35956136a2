"""One lane's private memory, byte by byte.

An address is an object's number times 2**32 plus an offset, to detect out-of-bounds accesses.
Every type has its natural alignment, regardless of the module's data layout.
"""

from functools import cache

from harness.oracles.wave.errors import ExecutionError, UnsupportedIRError
from harness.oracles.wave.values import UNDEF, find_undefined

_OFFSET_BITS = 32


def get_object_address(index):
    """Return the address of object `index`, which is never null."""
    return (index + 1) << _OFFSET_BITS


def _round_up(size, alignment):
    return -(-size // alignment) * alignment


@cache
def _compute_layout(type_):
    """Return the size and alignment of `type_` and, for a struct, the offset of each field."""
    if type_.kind in ("struct", "packed"):
        return _compute_struct_layout(type_)
    if type_.kind == "array":
        size, alignment, _ = _compute_layout(type_.fields[0])
        return size * type_.count, alignment, ()
    if type_.kind == "vector" and type_.scalar.bits % 8:
        raise UnsupportedIRError("a vector of bits in memory")
    size = 1 << ((type_.scalar.bits * (type_.count or 1) - 1) // 8).bit_length()
    return size, size, ()


def _compute_struct_layout(type_):
    end, max_alignment, offsets = 0, 1, []
    for field in type_.fields:
        alignment = 1 if type_.kind == "packed" else _compute_layout(field)[1]
        offsets.append(_round_up(end, alignment))
        end, max_alignment = offsets[-1] + get_size(field), max(max_alignment, alignment)
    return _round_up(end, max_alignment), max_alignment, tuple(offsets)


def get_size(type_):
    return _compute_layout(type_)[0]


def _get_member_offset(type_, index):
    offsets = _compute_layout(type_)[2]
    return offsets[index] if offsets else index * get_size(type_.fields[0])


def compute_offset(pointee, indices):
    """Return the byte offset that `getelementptr` computes for `pointee` and `indices`."""
    offset = get_size(pointee) * indices[0] if indices else 0
    for index in indices[1:]:
        offset += _get_member_offset(pointee, index)
        pointee = pointee.get_member_type(index)
    return offset


class Memory:
    def __init__(self, objects=(), cells=()):
        self.objects = list(objects)  # (name, size), where an alloca has no name
        self.cells = dict(cells)  # A missing byte is zero in a global and undef in an alloca.

    def copy(self):
        return Memory(self.objects, self.cells)

    def allocate(self, size, name=None):
        self.objects.append((name, size))
        return get_object_address(len(self.objects) - 1)

    def locate(self, address, size):
        """Return (object name, offset) for the `size` bytes at `address`."""
        number, offset = divmod(address, 1 << _OFFSET_BITS)
        if not 0 < number <= len(self.objects) or offset + size > self.objects[number - 1][1]:
            raise ExecutionError("accesses memory outside any object")
        return self.objects[number - 1][0], offset

    def load(self, type_, address):
        if type_.fields:
            return tuple(
                self.load(type_.get_member_type(i), address + _get_member_offset(type_, i))
                for i in range(type_.count)
            )
        size = (type_.bits + 7) // 8
        default_byte = 0 if self.locate(address, size)[0] else UNDEF
        data = [self.cells.get(address + i, default_byte) for i in range(size)]
        return find_undefined(data) or int.from_bytes(data, "little") % (1 << type_.bits)

    def store(self, type_, address, value):
        if type_.fields:
            for i, member in enumerate(value):
                self.store(type_.get_member_type(i), address + _get_member_offset(type_, i), member)
            return
        size = (type_.bits + 7) // 8
        self.locate(address, size)
        data = value.to_bytes(size, "little") if type(value) is int else [value] * size
        self.cells.update(enumerate(data, address))

    def find_changes(self, initial):
        """Return the bytes of the globals that differ from `initial`, by (name, offset)."""
        changed = (cell for cell in self.cells.items() if cell[1] != initial.cells.get(cell[0], 0))
        located = ((self.locate(address, 1), byte) for address, byte in changed)
        return {location: byte for location, byte in located if location[0]}
