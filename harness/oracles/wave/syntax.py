"""A cursor over one line of IR, as LLVM's printer writes it."""

import re

from harness.oracles.wave.errors import UnsupportedIRError
from harness.oracles.wave.memory import compute_offset
from harness.oracles.wave.values import (
    POINTER,
    POISON,
    UNDEF,
    Type,
    get_integer_type,
    splat_value,
    to_signed,
)

NAME = r'(?:"[^"]*"|[-\w.$]+)'
_WORD = re.compile(rf'c"[^"]*"|[%@!#]?{NAME}|<\{{|\}}>|\S')
_TYPE_START = re.compile(r"i\d+$|ptr$|void$|token$|[%<\[{]")
_CLOSING_BRACKETS = {"[": "]", "<": ">", "{": "}", "<{": "}>", "(": ")"}
_SPLAT_CONSTANTS = {"undef": UNDEF, "poison": POISON, "zeroinitializer": 0, "null": 0, "false": 0}
_FLAGS = {"nsw", "nuw", "exact", "disjoint", "samesign", "nneg", "inbounds", "nusw", "volatile"}
_ATTRIBUTES = {"noundef", "nonnull", "signext", "zeroext", "immarg", "returned", "range"}


class Cursor:
    """A parser of types and operands. `module` has the named types, globals and constant pool."""

    def __init__(self, line, module):
        self.words = [*_WORD.findall(line), ""]
        self.index = 0
        self.module = module

    def peek(self):
        return self.words[self.index]

    def take_word(self):
        word = self.words[self.index]
        if not word:
            raise UnsupportedIRError("unexpected end of line")
        self.index += 1
        return word

    def accept(self, word):
        is_match = self.words[self.index] == word
        self.index += is_match
        return is_match

    def expect(self, word):
        if not self.accept(word):
            raise UnsupportedIRError(f"expected '{word}', found '{self.peek()}'")

    def accept_comma(self):
        """Consume a comma, unless only metadata follows it. Return whether one was consumed."""
        return self.peek() == "," and self.words[self.index + 1][0] != "!" and self.accept(",")

    def parse_flags(self):
        start = self.index
        while self.peek() in _FLAGS:
            self.index += 1
        return frozenset(self.words[start : self.index])

    def parse_list(self, closing_bracket, parse_item):
        items = []
        while not self.accept(closing_bracket):
            items.append(parse_item())
            self.accept(",")
        return tuple(items)

    def skip_word(self):
        """Skip a keyword and its parenthesized arguments, if any."""
        self.take_word()
        if self.accept("("):
            self.parse_list(")", self.take_word)

    def skip_to_type(self):
        while not _TYPE_START.match(self.peek()):
            self.skip_word()

    def parse_type(self):
        word = self.take_word()
        if word[0] == "i" and word[1:].isdigit():
            return get_integer_type(int(word[1:]))
        if word == "ptr":
            if self.peek() == "addrspace":
                self.skip_word()
            return POINTER
        if word in ("void", "token"):
            return Type(word)
        if word in self.module.types:
            return Cursor(self.module.types[word], self.module).parse_type()
        return self._parse_aggregate_type(word)

    def _parse_aggregate_type(self, opening_bracket):
        if opening_bracket in ("{", "<{"):
            fields = self.parse_list(_CLOSING_BRACKETS[opening_bracket], self.parse_type)
            return Type("struct" if opening_bracket == "{" else "packed", 0, fields, len(fields))
        if opening_bracket not in ("[", "<"):
            raise UnsupportedIRError(f"the type '{opening_bracket}'")
        count = int(self.take_word())
        self.expect("x")
        element = self.parse_type()
        self.expect(_CLOSING_BRACKETS[opening_bracket])
        return Type("array" if opening_bracket == "[" else "vector", 0, (element,), count)

    def parse_operand(self, type_):
        """Return the register of the next operand. Each constant has one too."""
        if self.peek()[0] == "%":
            return self.take_word()
        return self.module.intern_constant(self.parse_constant(type_))

    def parse_typed_operand(self):
        type_ = self.parse_type()
        while self.peek() in _ATTRIBUTES:
            self.skip_word()
        return type_, self.parse_operand(type_)

    def parse_typed_operands(self):
        operands = [self.parse_typed_operand()]
        while self.accept_comma():
            operands.append(self.parse_typed_operand())
        return operands

    def parse_constant(self, type_):
        word = self.take_word()
        if word[0] in "-0123456789":
            return int(word) % (1 << type_.bits)
        if word == "true":
            return 1
        if word in _SPLAT_CONSTANTS:
            return splat_value(type_, _SPLAT_CONSTANTS[word])
        if word in _CLOSING_BRACKETS:
            return self.parse_list(_CLOSING_BRACKETS[word], self._parse_typed_constant)
        if word in self.module.addresses:
            return self.module.addresses[word]
        return self._parse_constant_expression(word, type_)

    def _parse_typed_constant(self):
        return self.parse_constant(self.parse_type())

    def _parse_constant_expression(self, word, type_):
        if word.startswith('c"'):
            parts = re.findall(r"\\([0-9A-F]{2})|\\?(.)", word[2:-1])
            return tuple(int(code, 16) if code else ord(char) for code, char in parts)
        if word not in ("splat", "getelementptr"):
            raise UnsupportedIRError(f"the constant '{word}'")
        self.parse_flags()
        self.expect("(")
        if word == "splat":
            return self.parse_list(")", self._parse_typed_constant) * type_.count
        pointee = self.parse_type()
        self.expect(",")
        base, *indices = self.parse_list(")", self._parse_signed_constant)
        return base + compute_offset(pointee, indices)

    def _parse_signed_constant(self):
        type_ = self.parse_type()
        return to_signed(self.parse_constant(type_), type_.bits)
