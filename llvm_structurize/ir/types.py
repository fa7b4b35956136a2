"""LLVM types as data.

`TypeTable.parse` interns the types of one module. A type's members are parsed on first use, so
neither deep nesting nor a recursive struct costs anything until it is visited.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Final, Literal, final

from mypy_extensions import mypyc_attr

from .lexer import (
    LOCAL,
    canonicalize_value,
    compile_pattern,
    find_item_end,
    find_type_end,
    mask_text,
    slice_trimmed,
    unquote_name,
)

TypeKind = Literal["integer", "float", "pointer", "vector", "array", "struct", "target", "other"]
"""`other` is void, token, label, metadata, a function, an opaque struct or a scalable vector."""

_FLOAT_BITS: Final = {
    "half": 16,
    "bfloat": 16,
    "float": 32,
    "double": 64,
    "x86_fp80": 80,
    "fp128": 128,
    "ppc_fp128": 128,
}
_DEFINITION: Final = compile_pattern(rf"({LOCAL})\s*=\s*type\b\s*")
_INTEGER: Final = compile_pattern(r"i(\d+)")
_OPAQUE_POINTER: Final = compile_pattern(r"ptr(?:\s*addrspace\s*\([^)]*\))?")
_ADDRESS_SPACE: Final = compile_pattern(r"addrspace\s*\(\s*(\d+)\s*\)\s*\*?$")
_SEQUENCE: Final = compile_pattern(r"([\[<])\s*(\d+)\s*x\s*")
_STRUCT: Final = compile_pattern(r"(<?)\s*\{")
_TARGET: Final = compile_pattern(r'target\s*\(\s*"(_*)"\s*,?')


@final
@mypyc_attr(serializable=True)
class Type:
    """A type. Two types are equal if their `text` is, which is exact for text that LLVM printed."""

    __slots__ = (
        "_member_texts",
        "_members",
        "_table",
        "address_space",
        "bits",
        "is_packed",
        "kind",
        "length",
        "name",
        "parameters",
        "text",
    )

    def __init__(self, kind: TypeKind, text: str, bits: int = 0) -> None:
        self.kind: TypeKind = kind
        self.text = text
        self.bits = bits
        """The width of an integer or a float."""
        self.length = 0
        """The element count of a vector or an array, or the field count of a struct."""
        self.is_packed = False
        self.address_space = 0
        self.name = ""
        """The name of a target extension type, such as "spirv.Image"."""
        self.parameters: list[int] = []
        """The integer parameters of a target extension type."""
        self._member_texts: list[str] = []
        self._members: list[Type] | None = None
        self._table: TypeTable | None = None

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"Type({self.text!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Type) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    @property
    def members(self) -> list[Type]:
        """The fields of a struct, the element type of a sequence, or a target type's arguments."""
        if self._members is None:
            table = self._table
            self._members = [table.parse(text) for text in self._member_texts] if table else []
        return self._members

    @property
    def scalar(self) -> Type:
        """The element type of a vector. Any other type is its own scalar."""
        return self.members[0] if self.kind == "vector" else self

    @property
    def is_aggregate(self) -> bool:
        return self.kind == "struct" or self.kind == "array"

    @property
    def is_composite(self) -> bool:
        return self.is_aggregate or self.kind == "vector"

    def get_member(self, index: int) -> Type:
        """Return the type of field or element `index`."""
        return self.members[index if self.kind == "struct" else 0]


@lru_cache(maxsize=256)
def get_integer_type(bits: int) -> Type:
    """Return the type iN for N = `bits`."""
    return Type("integer", f"i{bits}", bits)


@lru_cache(maxsize=256)
def get_vector_type(length: int, element: Type) -> Type:
    """Return the vector type of `length` scalars of type `element`."""
    vector = Type("vector", f"<{length} x {element.text}>")
    vector.length, vector._members = length, [element]
    return vector


@lru_cache(maxsize=256)
def get_pointer_type(address_space: int) -> Type:
    """Return the opaque pointer type of `address_space`."""
    pointer = Type("pointer", f"ptr addrspace({address_space})" if address_space else "ptr")
    pointer.address_space = address_space
    return pointer


VOID: Final = Type("other", "void")
I1: Final = get_integer_type(1)
I32: Final = get_integer_type(32)
I64: Final = get_integer_type(64)
HALF: Final = Type("float", "half", 16)
FLOAT: Final = Type("float", "float", 32)
DOUBLE: Final = Type("float", "double", 64)


@final
@mypyc_attr(serializable=True)
class TypeTable:
    """The types of the module whose text is `text`, with the mask `masked`."""

    def __init__(self, text: str, masked: str) -> None:
        self._text = text
        self._masked = masked
        self._types = {each.text: each for each in (VOID, I1, I32, I64, HALF, FLOAT, DOUBLE)}
        self._definitions: dict[str, str] | None = None

    def parse(self, text: str) -> Type:
        """Return the type that `text` denotes, however it is formatted."""
        parsed = self._types.get(text)
        if parsed is None:
            parsed = self._types[text] = self._parse_body(text, self._resolve_name(text))
            parsed._table = self
        return parsed

    def _resolve_name(self, text: str) -> str:
        """Return the definition of a named type, or `text` itself for any other type."""
        while text.startswith("%") and not mask_text(text).endswith(("*", ")")):
            if self._definitions is None:
                self._definitions = {
                    canonicalize_value(self._text[match.start() : match.end(1)]): self._text[
                        match.end() : find_type_end(self._masked, match.end())
                    ]
                    for match in _DEFINITION.finditer(self._masked)
                }
            text = self._definitions[canonicalize_value(text)]
        return text

    def _parse_body(self, text: str, body: str) -> Type:
        masked = mask_text(body)
        if integer := _INTEGER.fullmatch(masked):
            return Type("integer", text, int(integer[1]))
        if body in _FLOAT_BITS:
            return Type("float", text, _FLOAT_BITS[body])
        if masked.endswith("*") or _OPAQUE_POINTER.fullmatch(masked):
            parsed = Type("pointer", text)
            address_space = _ADDRESS_SPACE.search(masked)
            parsed.address_space = int(address_space[1]) if address_space else 0
        elif target := _TARGET.match(masked):
            parsed = Type("target", text)
            parsed.name = unquote_name(body[target.start(1) - 1 : target.end(1) + 1]).decode(
                "latin-1"
            )
            items = split_items(body, masked, target.end())
            parsed._member_texts = [item for item in items if not item.isdigit()]
            parsed.parameters = [int(item) for item in items if item.isdigit()]
        elif masked.endswith(")"):
            parsed = Type("other", text)
        elif sequence := _SEQUENCE.match(masked):
            parsed = Type("array" if sequence[1] == "[" else "vector", text)
            parsed.length = int(sequence[2])
            parsed._member_texts = [slice_trimmed(body, masked, sequence.end(), len(body) - 1)]
        elif struct := _STRUCT.match(masked):
            parsed = Type("struct", text)
            parsed._member_texts = split_items(body, masked, struct.end())
            parsed.length, parsed.is_packed = len(parsed._member_texts), bool(struct[1])
        else:
            parsed = Type("other", text)
        return parsed


def split_items(text: str, masked: str, start: int) -> list[str]:
    """Return the comma-separated items from offset `start` to the closing bracket."""
    items = []
    while True:
        end = find_item_end(masked, start, len(masked))
        if item := slice_trimmed(text, masked, start, end):
            items.append(item)
        if masked[end : end + 1] != ",":
            return items
        start = end + 1
