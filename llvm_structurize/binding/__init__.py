"""The calls to LLVM through llvmlite, isolated in worker processes that may crash safely."""
