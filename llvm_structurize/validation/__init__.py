"""Translation validation: prove that a function after a pass refines the function before it.

The proof is a simulation relation, found by a forward dataflow analysis of the product of the two
control-flow graphs. It needs no solver, takes no hints from the passes, and imports only `ir`.

    result        the result for one function, and the exception of a failed proof
    intervals     sets of integers
    operators     what an instruction computes, apart from its operands
    terms         symbolic values, with constant folding and refinement
    patterns      an instruction template, decoded into an operator and its operands
    program       a function as blocks of statements
    liveness      which variables may still be read
    state         a position in both functions, and a term for each variable
    matching      the execution of one statement of each function together
    case_splits   the case splits that make a term fold
    flags         the variables with which the output remembers where it will continue
    meet          the generalization of two states
    termination   the check that neither function can loop while the other waits
    cut_points    the states at which paths are merged, and their worklist
    simulation    the transfer rules
    validator     functions and modules

Each module imports only those above it. `docs/validation.md` says what a proof means.
"""

from .result import ValidationResult
from .validator import Validator, validate_modules

__all__ = ["ValidationResult", "Validator", "validate_modules"]
