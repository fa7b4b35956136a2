"""The IR of a module's control flow, with its parser and its printer.

Labels, phis, terminators and value names are parsed eagerly, and instructions on demand. Text that
no pass edits is printed unchanged.

    errors, divergence_sources      located errors; a target's divergence sources
    lexer, text_edits               tokens; replacement of text spans
    floats, downgrade               floating-point literals; LLVM 23 syntax for LLVM 22
    types, folding, constants       types and constants as data; constant folding
    data_layout, triple             sizes and offsets of types; normalized target triples
    instructions, names             instructions and their operands; references to local names
    instruction_search              fast paths that parse only the matching instructions
    cfg, debug_records              blocks, parameters, edges and terminators; debug records
    module_index, limits            offsets of keywords and functions; limits on the input
    metadata, attributes            metadata nodes; function attributes
    module_text                     a module's top-level entities
    extract, target                 derived modules: extracted functions, or another target
    function_body, numbering        a function's blocks; numbered values
    parser, printer                 a function's text to blocks, and back
    module                          `Function` and `Module`, on which passes operate
    result_types, value_types       type inference
    operations                      instructions with resolved types
    function_header, symbols        function headers and signatures; global variables
    templates, references           comparison of text up to local names, and up to numbering
    editor, ir_builder              instruction-level edits; construction of new bodies
    prototypes, retarget            function prototypes; edits that move IR to another target

A module imports only from those that are listed before it.
"""

from .cfg import (
    Block,
    Branch,
    Edge,
    Jump,
    Opaque,
    Param,
    Return,
    Switch,
    Terminator,
    Unreachable,
    Value,
)
from .divergence_sources import Sources
from .errors import StructurizeError, StructurizeWarning
from .instructions import Instruction, Operand
from .module import Function, Module
from .module_index import Definition

__all__ = [
    "Block",
    "Branch",
    "Definition",
    "Edge",
    "Function",
    "Instruction",
    "Jump",
    "Module",
    "Opaque",
    "Operand",
    "Param",
    "Return",
    "Sources",
    "StructurizeError",
    "StructurizeWarning",
    "Switch",
    "Terminator",
    "Unreachable",
    "Value",
]
