"""LLVM 23's parser and printer, through the C API of the library that lavapipe is installed with.

The library runs in a child process, isolated from llvmlite's LLVM.
"""

import ctypes
import json
import os
import subprocess
import sys
from pathlib import Path


def reprint_modules(texts):
    """Return each of `texts` as LLVM 23 prints it, or None for one that it does not parse."""
    from harness.drivers.tools import report_missing

    prefix = Path(os.environ.get("VK_DRIVER_FILES", "/")).parent / "../../.."
    library = next(prefix.glob("lib/libLLVM.so.2[3-9]*"), None) or report_missing("libLLVM 23")
    command = [sys.executable, __file__, str(library)]
    return json.loads(subprocess.check_output(command, input=json.dumps(texts), text=True))


def _reprint_module(llvm, text):
    pointer, source = ctypes.c_void_p, text.encode()
    context = pointer(llvm.LLVMContextCreate())
    buffer = llvm.LLVMCreateMemoryBufferWithMemoryRangeCopy(
        source, ctypes.c_size_t(len(source)), b""
    )
    module, message = pointer(), ctypes.c_char_p()
    if llvm.LLVMParseIRInContext(
        context, pointer(buffer), ctypes.byref(module), ctypes.byref(message)
    ):
        return None
    return llvm.LLVMPrintModuleToString(module).decode()


def _main():
    llvm = ctypes.CDLL(sys.argv[1])
    llvm.LLVMContextCreate.restype = ctypes.c_void_p
    llvm.LLVMCreateMemoryBufferWithMemoryRangeCopy.restype = ctypes.c_void_p
    llvm.LLVMPrintModuleToString.restype = ctypes.c_char_p
    json.dump([_reprint_module(llvm, text) for text in json.load(sys.stdin)], sys.stdout)


if __name__ == "__main__":
    _main()
