"""The public Python API."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol, overload

from .binding import llvm
from .ir import Function, Module, Sources, StructurizeError, limits
from .pipeline.driver import Driver, open_module, start_input_verification, wait_for_verification
from .pipeline.parser import parse_pipeline
from .verify.merges import Merge, parse_merges
from .verify.scopenest import ScopeEvent, walk_scopes
from .verify.spirv import verify_spirv
from .verify.violation import Violation

if TYPE_CHECKING:
    from .validation import ValidationResult

DEFAULT_PASSES = "structurizecfg"


class ModuleRef(Protocol):
    """`llvmlite.binding.ModuleRef`, which has no type information of its own."""

    def as_bitcode(self) -> bytes: ...


class IRModule(Protocol):
    """`llvmlite.ir.Module`."""

    def add_global(self, globalvalue: Any) -> None: ...


Source = str | bytes | ModuleRef | IRModule


@overload
def structurize(
    ir: str | IRModule,
    passes: str = ...,
    *,
    verify: bool = ...,
    verify_each: bool = ...,
    validate: bool = ...,
    jobs: int = ...,
    sources: Sources | None = ...,
) -> str: ...
@overload
def structurize(
    ir: bytes,
    passes: str = ...,
    *,
    verify: bool = ...,
    verify_each: bool = ...,
    validate: bool = ...,
    jobs: int = ...,
    sources: Sources | None = ...,
) -> bytes: ...
@overload
def structurize(
    ir: ModuleRef,
    passes: str = ...,
    *,
    verify: bool = ...,
    verify_each: bool = ...,
    validate: bool = ...,
    jobs: int = ...,
    sources: Sources | None = ...,
) -> Any: ...
def structurize(
    ir: Source,
    passes: str = DEFAULT_PASSES,
    *,
    verify: bool = True,
    verify_each: bool = False,
    validate: bool = False,
    jobs: int = 1,
    sources: Sources | None = None,
) -> Any:
    """Run the pipeline `passes` on `ir`, and return the result in the format of `ir`.

    Text yields text and bitcode yields bitcode. A `ModuleRef` yields a new one in the same context,
    and an `llvmlite.ir.Module` yields text. `ir` is never modified, and is always verified.

    `verify` runs LLVM's verifier on the result. `verify_each` runs it after every pass, together
    with the verifier of the pass's form. With `validate`, a function whose result is not proved to
    refine it is an error. `jobs` is the maximum number of processes for a large module. `sources`
    gives the divergence sources, and overrides those of the module's triple.

    Raises `StructurizeError`.
    """
    if jobs < 1:
        raise StructurizeError(f"jobs must be at least 1, not {jobs}")
    steps = parse_pipeline(passes)
    is_bitcode = isinstance(ir, bytes) and llvm.is_bitcode(ir)
    is_module_ref = hasattr(ir, "as_bitcode")
    # Converting the text back to bitcode or a `ModuleRef` verifies it anyway.
    verify = verify and not (is_bitcode or is_module_ref)
    driver = Driver(
        steps, verify=verify, verify_each=verify_each, validate=validate, jobs=jobs, sources=sources
    )
    input_text = convert_to_text(ir)
    output_text = driver.run(
        input_text, is_verified=is_bitcode or (is_module_ref and _is_valid(ir))
    )
    if is_bitcode:
        return convert_output(llvm.assemble, output_text)
    if is_module_ref:
        return _load_in_same_context(ir, None if output_text == input_text else output_text)
    return output_text.encode() if isinstance(ir, bytes) else output_text


def _is_valid(module_ref: Any) -> bool:
    """Return whether `module_ref` passes LLVM's verifier, without parsing its text again."""
    try:
        module_ref.verify()
    except (RuntimeError, UnicodeDecodeError):
        return False
    return True


def _load_in_same_context(original: Any, text: str | None) -> Any:
    """Parse `text` into the context of `original`, or clone `original` if `text` is None.

    A clone shares the original's named structs. Parsing creates new ones, which LLVM must rename.
    """
    if text is None:
        return original.clone()
    result = convert_output(lambda text: llvm.load_module_ref(text, original._context), text)
    result.name = original.name
    return result


def parse_module(ir: Source, *, sources: Sources | None = None) -> Module:
    """Verify `ir`, any input that `structurize` accepts, and return it as a `Module`."""
    module = open_module(convert_to_text(ir))
    module.sources = sources
    if not (isinstance(ir, bytes) and llvm.is_bitcode(ir)):
        wait_for_verification(module, start_input_verification(module))
    return module


def validate_translation(before: Source, after: Source) -> list[ValidationResult]:
    """Try to prove that each function of `after` refines the one of the same name in `before`.

    Both are any input that `structurize` accepts, and `after` may come from any tool. Return a
    result for each function that either defines. Raises `StructurizeError` for invalid IR.
    """
    return validate_parsed_modules(parse_module(before), parse_module(after))


def validate_parsed_modules(before: Module, after: Module) -> list[ValidationResult]:
    """Return the result of `validate_translation` for two verified and unedited modules."""
    # Most runs validate nothing, and so need not import these.
    from .ir.references import has_same_context
    from .validation import validate_modules

    if not has_same_context(before, after):
        before, after = Module(llvm.reprint(before.text)), Module(llvm.reprint(after.text))
    return validate_modules(before, after)


def scope_events(function: Function) -> Iterator[ScopeEvent]:
    """Yield the events of DXC's scope iterator for `function`, which must be in scope-nested
    form."""
    with _require_form("scope-nested", function):
        yield from walk_scopes(function)


def spirv_merges(function: Function) -> list[Merge]:
    """Return the merge block and continue target of each header in `function`, which must be in
    SPIR-V form."""
    with _require_form("SPIR-V", function):
        verify_spirv(function)
        return list(parse_merges(function).values())


@contextmanager
def _require_form(form: str, function: Function) -> Iterator[None]:
    """Convert a `Violation` of `form` into a `StructurizeError` located in `function`."""
    try:
        yield
    except Violation as violation:
        raise function.error(f"not in {form} form: {violation}", violation.block) from None


def convert_to_text(
    ir: Source, name: str = "<bitcode>", *, allow_invalid_tokens: bool = False
) -> str:
    """Return the text of `ir`. Bitcode is verified, and gets `name` as its module name.

    With `allow_invalid_tokens`, bitcode that breaks a rule of convergence control is returned
    unverified, and the caller must verify the text.
    """
    if isinstance(ir, bytes):
        limits.check_size(len(ir))
        if llvm.is_bitcode(ir):
            return llvm.disassemble(ir, name, allow_invalid_tokens)
        return ir.decode(errors="surrogateescape")
    if not (isinstance(ir, str) or hasattr(ir, "as_bitcode") or hasattr(ir, "add_global")):
        raise TypeError(f"expected IR text, bitcode or an llvmlite module, not {type(ir).__name__}")
    return str(ir)


def convert_output(convert: Callable[[str], Any], text: str) -> Any:
    """Return `convert(text)`, and report invalid `text` as an error of the pipeline."""
    try:
        return convert(text)
    except llvm.InvalidIRError as error:
        raise StructurizeError(f"the pipeline produced invalid IR:\n{error}") from None
