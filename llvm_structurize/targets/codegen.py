"""Runs LLVM's code generators with our structurizer instead of LLVM's.

LLVM has no option that disables its structurizer, so its pipeline runs in two stages:

    first_half -> legalization -> our passes, the verifier -> second_half -> fix-ups

LLVM miscompiles IR that is not in the form, with no diagnostic. So the form's verifier runs once on
every path: at the end of `structurize`, or in `second_half` for any other text. A function that our
form cannot express is either an error or falls back to LLVM's passes.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from itertools import groupby

from ..api import Source, convert_to_text, validate_translation
from ..binding import codegen, llvm
from ..binding.codegen import Limits, Machine, OutputKind
from ..ir import Function, Module, StructurizeError, StructurizeWarning
from ..ir.errors import UnsupportedError
from ..ir.module_header import get_declared_triple, remove_target_directives
from ..ir.target import append_features, set_triple
from ..ir.triple import Triple, parse_triple
from ..pipeline.driver import Driver, open_module, start_input_verification, wait_for_verification
from ..pipeline.parser import Step, parse_pipeline
from .target import FileType as FileType
from .target import Target

INTERMEDIATE_FILENAME = "<after LLVM's early passes>"
"""The filename of an error whose line number refers to the output of `first_half`."""


class _StructuredIR(str):
    """IR that is verified for the `second_half` of `owner`. Any edit returns an ordinary `str`."""

    owner: tuple[str, Machine]
    """The target's name, and the machine."""


def emit_warning(output: str) -> None:
    """Issue LLVM's captured `output` as a `StructurizeWarning`."""
    # LLVM repeats a warning for each function.
    message = "\n".join([line for line, _ in groupby(output.splitlines())])
    warnings.warn(message, StructurizeWarning, stacklevel=2)


class CodegenPipeline:
    """The code generator of `target` for `machine`. It is stateless, so threads may share it.

    Every method raises `StructurizeError`. `on_message` receives LLVM's output from a successful
    run. With `merge_loops`, the pass `merge-loops` precedes every pipeline of `structurize`. With
    `validate`, a function whose structured form is not proved to refine it is an error.
    """

    def __init__(
        self,
        target: Target,
        machine: Machine,
        limits: Limits | None = None,
        on_message: Callable[[str], object] = emit_warning,
        *,
        merge_loops: bool = False,
        validate: bool = False,
    ) -> None:
        _check_llvmlite(target)
        codegen.check_options(machine.options)
        self.target = target
        self.machine = codegen.normalize_machine(machine)
        self.limits = limits or Limits()
        self.on_message = on_message
        self.merge_loops = merge_loops
        self.validate = validate

    def compile(self, ir: Source, filetype: FileType = "obj", passes: str | None = None) -> bytes:
        """Return the output for `ir`. `passes` replaces the target's default pipeline."""
        return self.second_half(self.structurize(self.first_half(ir), passes), filetype)

    def first_half(self, ir: Source, llvm_passes: tuple[str, ...] = ()) -> str:
        """Run the codegen stage before structurization on `ir`, and return the legalized IR.

        `llvm_passes` run first, as in `optimize`.
        """
        module = open_module(convert_to_text(ir))
        text = append_features(module.text, self.machine.features)
        machine = self._extend_machine_options(f"-stop-before={self.target.stop_before}")
        try:
            text = self._run_llvm(text, machine, "text", llvm_passes).decode()
        except StructurizeError:
            # Invalid input is the likely cause, and the verifier's diagnostic has a source
            # location.
            wait_for_verification(module, start_input_verification(module))
            raise
        return self.target.legalize(text, module)

    def structurize(
        self, text: str, passes: str | None = None, overrides: Mapping[str, str] | None = None
    ) -> str:
        """Run `passes` and the form's verifier on `text`, the result of `first_half`.

        `overrides` maps a function's name to a pipeline that replaces `passes` for it.
        """
        passes = self.target.passes if passes is None else passes
        pipelines = overrides or {}
        for pipeline in dict.fromkeys([passes, *pipelines.values()]):
            parse_pipeline(pipeline)  # It must be valid even if no function uses it.
        return self.structurize_each(text, lambda function: pipelines.get(function.name, passes))

    def structurize_each(self, text: str, select_passes: Callable[[Function], str]) -> str:
        """Return `structurize(text)`, with the pipeline `select_passes(function)` for each
        function. `select_passes` must not modify the function."""
        try:
            return self._run_passes(text, select_passes)
        except (AssertionError, LookupError, ValueError):
            # An edit may have made `text` invalid, and LLVM has the better diagnostic for that.
            module = open_module(text)
            wait_for_verification(module, start_input_verification(module))
            raise

    def _run_passes(self, text: str, select_passes: Callable[[Function], str]) -> str:
        get_driver = cache(self._create_driver)
        module = Module(self.target.lower_terminators(text))
        edits: dict[int, tuple[int, str]] = {}
        fallback_names = self.target.find_fallback_functions(self.machine, module)
        for definition in [
            d for d in module.definitions if module.get_function_name(d) not in fallback_names
        ]:
            try:
                function = module.parse_function(definition)
                edits |= get_driver(select_passes(function)).runner.run(function).edits
            except StructurizeError as error:
                error.filename = INTERMEDIATE_FILENAME
                is_unsupported = isinstance(error, UnsupportedError)
                if not (
                    is_unsupported and self.target.can_fall_back(module.parse_function(definition))
                ):
                    raise
                self.on_message(f"warning: {error.message}; falling back to LLVM's structurizer\n")
                fallback_names.add(module.get_function_name(definition))
        text = self.target.restore_terminators(module.format_with_edits(edits))
        if fallback_names:
            text = self.target.run_fallback(text, fallback_names, self.llvm_structurize)
        return self._mark_structured(text)

    def second_half(self, text: str, filetype: FileType = "obj") -> bytes:
        """Run the codegen stage after structurization on `text`, which must be in the target's
        form.

        The form is verified, unless `text` is the unedited result of `structurize` or
        `llvm_structurize`.
        """
        if not (isinstance(text, _StructuredIR) and text.owner == (self.target.name, self.machine)):
            text = self._verify_form(text)
        return self.generate_code(text, filetype)

    def generate_code(self, text: str, filetype: FileType) -> bytes:
        """Return `second_half(text, filetype)` for a `text` whose form the caller has verified."""
        if filetype not in ("obj", "asm"):
            raise StructurizeError(f"filetype must be 'obj' or 'asm', not {filetype!r}")
        if filetype == "obj":
            return self.target.emit_object(text, self.machine, self._emit_output)
        return self._emit_output(text, filetype)

    def _emit_output(self, text: str, filetype: FileType) -> bytes:
        machine = self._extend_machine_options(f"-start-after={self.target.start_after}")
        output = self._run_llvm(text, machine, "object" if filetype == "obj" else "assembly")
        return self.target.apply_fixups(output, filetype)

    def optimize(self, text: str, passes: tuple[str, ...]) -> str:
        """Run LLVM's IR `passes` on `text`. Each is named as in llvmlite's `add_NAME_pass`."""
        return self._run_llvm(text, self.machine, "optimized", passes).decode()

    def llvm_structurize(self, text: str) -> str:
        """Run LLVM's structurizer on `text`, the result of `first_half`, for comparison."""
        start, stop = self.target.stop_before, self.target.start_after
        machine = self._extend_machine_options(f"-start-before={start}", f"-stop-after={stop}")
        structured = self._run_llvm(text, machine, "text").decode()
        for result in validate_translation(text, structured) if self.validate else []:
            if not result.is_proved:
                raise StructurizeError(
                    f"in function @{result.function}: LLVM's structurizer: {result.describe()}"
                )
        return self._mark_structured(structured)

    def _mark_structured(self, text: str) -> str:
        structured = _StructuredIR(text)
        structured.owner = self.target.name, self.machine
        return structured

    def _verify_form(self, text: str) -> str:
        """Raise `StructurizeError` unless `text` is valid IR in the target's form.

        Return it after the required passes. LLVM structurizes the functions that the form cannot
        express.
        """
        text_with_triple = set_triple(text, self.machine.triple)
        if text_with_triple.count("\n") > text.count("\n"):
            text_with_triple = text_with_triple.replace(
                "\n", " ", 1
            )  # Errors keep the caller's line numbers.
        module = open_module(text_with_triple)
        wait_for_verification(module, start_input_verification(module))
        strict = Driver(self._parse_verifier(())).runner
        lenient = Driver(self._parse_verifier(self.target.form_options)).runner
        fallback_names = self.target.find_fallback_functions(self.machine, module)
        for definition in [
            d for d in module.definitions if module.get_function_name(d) not in fallback_names
        ]:
            function = module.parse_function(definition)
            self.target.prepare_verification(function)
            with suppress(StructurizeError):
                strict.run(function)
                continue
            try:
                lenient.run(function)
            except StructurizeError:
                if not (
                    self.target.can_fall_back(module.parse_function(definition))
                    and self._is_unsupported(function)
                ):
                    raise
                fallback_names.add(function.name)
        required_driver = Driver(
            parse_pipeline(self.target.required_passes), verify=False, validate=self.validate
        )
        text = required_driver.run(text, is_verified=True)
        if not fallback_names:
            return text
        return self.target.run_fallback(
            self.optimize(text, ()), fallback_names, self.llvm_structurize
        )

    def _is_unsupported(self, function: Function) -> bool:
        """Return whether the default passes cannot express `function`, which they may modify."""
        try:
            self._create_driver(self.target.passes).runner.run(function)
        except UnsupportedError:
            return True
        return False

    def _parse_verifier(self, options: Iterable[str]) -> list[Step]:
        return parse_pipeline(";".join([self.target.verifier.removesuffix(">"), *options]) + ">")

    def _create_driver(self, passes: str) -> Driver:
        """Return the driver for `passes`, then the target's final and required passes and
        verifier."""
        steps = parse_pipeline("merge-loops" if self.merge_loops else "") + parse_pipeline(passes)
        enabled_options = {name for step in steps for name, value in step.options.items() if value}
        options = [
            name for name in self.target.form_options if name.replace("-", "_") in enabled_options
        ]
        steps += parse_pipeline(self.target.get_final_passes(self.machine))
        steps += parse_pipeline(self.target.required_passes) + self._parse_verifier(options)
        # `second_half` runs LLVM's verifier.
        return Driver(steps, verify=False, validate=self.validate)

    def _extend_machine_options(self, *options: str) -> Machine:
        return self.machine._replace(options=(*self.machine.options, *options))

    def _run_llvm(
        self, text: str, machine: Machine, product: OutputKind, passes: tuple[str, ...] = ()
    ) -> bytes:
        # As for `llc`, the machine's triple and data layout replace the module's.
        text = remove_target_directives(text)
        try:
            output = codegen.generate_code(text, machine, product, self.limits, passes)
        except llvm.InvalidIRError as error:
            raise StructurizeError(f"LLVM rejects the IR: {str(error).strip()}") from None
        if output.captured_output:
            self.on_message(output.captured_output)
        return output.data


def select_triple(text: str, requested: str | None = None, default: str = "") -> Triple:
    """Return the first of `requested`, the module's triple and `default` that names a target."""
    triples = map(parse_triple, (requested or "", get_declared_triple(text), default))
    return next((triple for triple in triples if triple.name), Triple())


def _check_llvmlite(target: Target) -> None:
    """Raise `StructurizeError` unless llvmlite is installed and is new enough for `target`."""
    try:
        from llvmlite import __version__ as version
    except ImportError:
        raise StructurizeError("llvmlite is not installed") from None
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < target.min_llvmlite_version:
        required_version = ".".join(map(str, target.min_llvmlite_version))
        raise StructurizeError(
            f"{target.name} needs llvmlite {required_version} or later, not {version}"
        )
