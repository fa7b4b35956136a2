"""Runs the IR of a compute shader on the CPU, by llvmlite's JIT, with no code of the package.

The shader has a one-dimensional work group, and one buffer of words. Only its `llvm.spv.*` calls
and handle types are replaced: for every type of at most 64 bits an element, x86-64 and AArch64 have
SPIR-V's data layout. Lanes run one at a time, in order, from one barrier to the next.
"""

import ctypes
import ctypes.util
import functools
import re
import threading

import llvmlite.binding as llvm

_WORKGROUP_SPACE = 3
_REPLACEMENTS = (
    (r"(?m)^(target |declare .*@llvm\.spv\.|  .*call token @llvm\.experimental\.conv).*\n", ""),
    (r' \[ "convergencectrl"\(token [^)]*\) \]', ""),
    (r'target\("spirv\.[^)]*\)', "ptr"),
    (r"\bspir_func ", ""),
    (r"@llvm\.spv\.resource\.(counter)?handlefrom[\w.]+\([^)]*\)", "@cpu.handle()"),
    (r"@llvm\.spv\.resource\.getpointer[\w.]*", "@cpu.word"),
    (r"@llvm\.spv\.thread\.id(\.i32)?\(", "@cpu.thread.id("),
    (r"@llvm\.spv\.flattened\.thread\.id\.in\.group", "@cpu.local.id"),
    (r"@llvm\.spv\.group\.memory\.barrier\.with\.group\.sync", "@cpu.barrier"),
    (r"@llvm\.spv\.fdot\.v2f32", "@cpu.dot"),
    (r' syncscope\("\w+"\)', ""),
)
_RUNTIME = """
@cpu.state = global { ptr, ptr, i32, i32 } zeroinitializer
define ptr @cpu.handle() {
  %buffer = load ptr, ptr @cpu.state
  ret ptr %buffer
}
define ptr addrspace(11) @cpu.word(ptr %buffer, i32 %index) {
  %word = getelementptr i32, ptr %buffer, i32 %index
  %result = addrspacecast ptr %word to ptr addrspace(11)
  ret ptr addrspace(11) %result
}
define void @cpu.barrier() {
  %callback = load ptr, ptr getelementptr (i8, ptr @cpu.state, i32 8)
  call void %callback()
  ret void
}
define i32 @cpu.thread.id(i32 %dimension) {
  %id = load i32, ptr getelementptr (i8, ptr @cpu.state, i32 16)
  %is.x = icmp eq i32 %dimension, 0
  %result = select i1 %is.x, i32 %id, i32 0
  ret i32 %result
}
define i32 @cpu.local.id() {
  %id = load i32, ptr getelementptr (i8, ptr @cpu.state, i32 20)
  ret i32 %id
}
define float @cpu.dot(<2 x float> %left, <2 x float> %right) {
  %products = fmul <2 x float> %left, %right
  %sum = call float @llvm.vector.reduce.fadd.v2f32(float -0.0, <2 x float> %products)
  ret float %sum
}
"""
_Callback = ctypes.CFUNCTYPE(None)


class _State(ctypes.Structure):
    _fields_ = (
        ("buffer", ctypes.c_void_p),
        ("barrier", _Callback),
        ("thread_id", ctypes.c_int32),
        ("local_id", ctypes.c_int32),
    )


def run_shader(ir, words, group_count=1, level=0):
    """Return the buffer `words`, as signed words, after `group_count` work groups of `@main`.

    `level` is the optimization level of the CPU's code generator.
    """
    group_size = int(re.search(r'"hlsl\.numthreads"="(\d+),1,1"', ir)[1])
    # Not verified yet, since clang's optimizer can leave convergence tokens in invalid positions.
    with llvm.create_context() as context, llvm.parse_assembly(ir, context) as module:
        text = str(module)
    for pattern, replacement in _REPLACEMENTS:
        text = re.sub(pattern, replacement, text)
    if unsupported := re.search(r"@llvm\.spv\.[\w.]+", text):
        raise ValueError(f"the CPU has no equivalent of {unsupported[0]}")
    buffer = (ctypes.c_int32 * len(words))(*words)
    machine = _create_machine(level)
    with llvm.create_context() as context:
        module = llvm.parse_assembly(text + _RUNTIME, context)
        module.verify()
        variables = _export_variables(module, machine.target_data)
        with llvm.create_mcjit_compiler(module, machine) as engine:
            engine.finalize_object()
            private, workgroup = (
                _Snapshot([(engine.get_global_value_address(name), size) for name, size in sizes])
                for sizes in variables
            )
            state = _State.from_address(engine.get_global_value_address("cpu.state"))
            state.buffer = ctypes.addressof(buffer)
            main = _Callback(engine.get_function_address("main"))
            for group in range(group_count):
                workgroup.restore()
                _WorkGroup(main, state, private, group * group_size).run(group_size)
    return list(buffer)


@functools.cache
def _initialize_llvm():
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    for name in ("m", "gcc_s"):  # For the math functions, `powi` and conversions of `half`.
        llvm.load_library_permanently(ctypes.util.find_library(name))


def _create_machine(level):
    _initialize_llvm()
    return llvm.Target.from_default_triple().create_target_machine(opt=level, jit=True)


def _export_variables(module, target_data):
    """Give the variables of `module` external linkage.

    Return the (name, size) of each mutable private one, and of each workgroup one.
    """
    private, workgroup = [], []
    for variable in module.global_variables:
        qualifiers, keyword = re.search(r"= (.*?)\b(global|constant) ", str(variable)).groups()
        if keyword == "global" and variable.name != "cpu.state":
            variable.linkage, variable.visibility = "external", "default"
            sizes = workgroup if f"addrspace({_WORKGROUP_SPACE})" in qualifiers else private
            sizes.append((variable.name, target_data.get_abi_size(variable.global_value_type)))
    return private, workgroup


class _Snapshot:
    """The current contents of `ranges`, a list of (address, size)."""

    def __init__(self, ranges):
        self.ranges = ranges
        self.contents = [ctypes.string_at(address, size) for address, size in ranges]

    def restore(self):
        for (address, size), data in zip(self.ranges, self.contents, strict=True):
            ctypes.memmove(address, data, size)


class _WorkGroup:
    """Runs each lane as a coroutine: one thread per lane, with only one runnable at a time."""

    def __init__(self, main, state, initial_private, first_thread_id):
        self.main, self.state, self.first_thread_id = main, state, first_thread_id
        self.initial_private = initial_private
        self.has_yielded = threading.Semaphore(0)
        self.suspended = []  # For each lane that is at a barrier, the semaphore that resumes it.

    def run(self, group_size):
        self.state.barrier = _Callback(self._wait_at_barrier)
        for local_id in range(group_size):
            self._switch_to_lane(local_id, self.initial_private)
            threading.Thread(target=self._run_lane, daemon=True).start()
            self.has_yielded.acquire()
        while self.suspended:
            lanes, self.suspended = self.suspended, []
            for may_resume in lanes:
                may_resume.release()
                self.has_yielded.acquire()

    def _switch_to_lane(self, local_id, private):
        self.state.local_id, self.state.thread_id = local_id, self.first_thread_id + local_id
        private.restore()

    def _run_lane(self):
        self.main()
        self.has_yielded.release()

    def _wait_at_barrier(self):
        local_id, private = self.state.local_id, _Snapshot(self.initial_private.ranges)
        may_resume = threading.Semaphore(0)
        self.suspended.append(may_resume)
        self.has_yielded.release()
        may_resume.acquire()
        self._switch_to_lane(local_id, private)
