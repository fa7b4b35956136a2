"""Values that a loop's latch reads are correct on naga's text back ends too."""

from harness.generators.ir_shader import create_buffer, wrap_body

LOOP = """br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %i.next, %latch ]
  %a = phi i32 [ 1, %entry ], [ %a.next, %latch ]
  %b = phi i32 [ 2, %entry ], [ %b.next, %latch ]
  {header}
  %more = icmp ult i32 %i, %x
  br i1 %more, label %latch, label %done
latch:
  %i.next = add i32 %i, 1
  {latch}
  br i1 %again, label %head, label %done
done:
  %last = phi i32 [ %b, %head ], [ %exit.value, %latch ]
  store i32 %a, GLOBAL %own
  store i32 %last, GLOBAL %own.z"""
LATCH = {
    "%a.next": "add i32 %a, 3",
    "%b.next": "mul i32 %b, 5",
    "%exit.value": "add i32 %x, 7",
    "%again": "icmp ne i32 %i.next, %z",
}
CASES = {
    "phis read one another": ("", {"%a.next": "add i32 %a, %b", "%b.next": "xor i32 %a, %i"}),
    "the exit test reads a phi": ("", {"%again": "icmp ult i32 %i, %z"}),
    "the exit value reads a phi": ("", {"%exit.value": "shl i32 %a, 1"}),
    "memory changes after a load": (
        "%v = load i32, GLOBAL %own.y\n%w = add i32 %v, 10\nstore i32 %w, GLOBAL %own.y",
        {"%a.next": "add i32 %a, %v"},
    ),
    "an expression whose tree is exponential": (
        "%v0 = add i32 %a, %x\n"
        + "".join(
            f"%s{n} = lshr i32 %v{n}, 3\n%v{n + 1} = add i32 %v{n}, %s{n}\n" for n in range(40)
        ),
        {"%a.next": "add i32 %v40, 1"},
    ),
    "an atomic result": (
        "%v = atomicrmw add GLOBAL %own.y, i32 10 monotonic\n%w = mul i32 %v, 3",
        {"%a.next": "add i32 %a, %w"},
    ),
}


def test_a_loop_counts_down_an_array(check_shaders):
    body = """%array = alloca [3 x i32]
  call void @llvm.memcpy(ptr %array, GLOBAL %own.y, i32 12, i1 false)
  br label %head
head:
  %i = phi i32 [ 2, %entry ], [ %i.next, %latch ]
  %more = icmp ugt i32 %i, %x
  br i1 %more, label %latch, label %done
latch:
  %element = getelementptr i32, ptr %array, i32 %i
  store i32 %i, ptr %element
  %i.next = add i32 %i, -1
  br label %head
done:
  call void @llvm.memcpy(GLOBAL %own.y, ptr %array, i32 12, i1 false)"""
    check_shaders(
        {"countdown": wrap_body(body, lane_count=2)}, create_buffer([(0, 7, 8), (1, 7, 8)])
    )


def test_each_device_agrees_with_the_cpu(check_shaders):
    shaders = {}
    for name, (header, changes) in CASES.items():
        latch = "\n".join(f"{result} = {text}" for result, text in (LATCH | changes).items())
        shaders[name] = wrap_body(LOOP.format(header=header, latch=latch), lane_count=4)
    check_shaders(shaders, create_buffer([(5, 1, 9), (9, 2, 4), (0, 3, 1), (3, 4, 3)]))
