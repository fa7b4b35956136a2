"""Pointers in initializers, vectors, structs and integers address what they do on the CPU."""

from harness.drivers.consumers import lavapipe
from harness.generators.ir_shader import create_buffer, wrap_body
from llvm_structurize.targets import compile_spirv

COPY_TO_ARRAY = """%array = alloca [8 x i32]
  call void @llvm.memcpy(ptr %array, GLOBAL %own, i32 32, i1 false)"""
DECLARATIONS = """@first = global { ptr, i32 } { ptr @last, i32 3 }
@last = global { ptr, i32 } { ptr null, i32 40 }
@bytes = constant [8 x i8] c"01234567\""""
BODIES = {
    "a linked list of globals": """br label %loop
loop:
  %node = phi ptr [ @first, %entry ], [ %next, %loop ]
  %sum = phi i32 [ %x, %entry ], [ %r, %loop ]
  %pair = load { ptr, i32 }, ptr %node
  %next = extractvalue { ptr, i32 } %pair, 0
  %value = extractvalue { ptr, i32 } %pair, 1
  %r = add i32 %sum, %value
  %more = icmp ne ptr %next, null
  br i1 %more, label %loop, label %done
done:""",
    "a vector of pointers": f"""{COPY_TO_ARRAY}
  %index = and i32 %x, 3
  %indices = insertelement <2 x i32> <i32 1, i32 2>, i32 %index, i32 0
  %pointers = getelementptr i32, ptr %array, <2 x i32> %indices
  %choice = and i32 %y, 1
  %pointer = extractelement <2 x ptr> %pointers, i32 %choice
  %r = load i32, ptr %pointer""",
    "a pointer before the start": f"""{COPY_TO_ARRAY}
  %before = getelementptr i8, ptr %array, i64 -4
  %end = getelementptr i8, ptr %array, i64 12
  br label %loop
loop:
  %pointer = phi ptr [ %end, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %r, %loop ]
  %value = load i32, ptr %pointer
  %scaled = mul i32 %sum, 3
  %r = add i32 %scaled, %value
  %next = getelementptr i8, ptr %pointer, i64 -4
  %more = icmp ugt ptr %next, %before
  br i1 %more, label %loop, label %done
done:""",
    "alignment through an integer": f"""{COPY_TO_ARRAY}
  %offset = and i32 %x, 7
  %start = getelementptr i8, ptr %array, i32 %offset
  %address = ptrtoint ptr %start to i64
  %above = add i64 %address, 3
  %aligned = and i64 %above, -4
  %pointer = inttoptr i64 %aligned to ptr
  %r = load i32, ptr %pointer""",
    "a phi of constant vectors": """%is.odd = trunc i32 %x to i1
  br i1 %is.odd, label %odd, label %join
odd:
  br label %join
join:
  %pointers = phi <2 x ptr> [ zeroinitializer, %entry ],
    [ <ptr getelementptr (i8, ptr @bytes, i32 1), ptr getelementptr (i8, ptr @bytes, i32 6)>, %odd ]
  %choice = and i32 %y, 1
  %chosen = extractelement <2 x ptr> %pointers, i32 %choice
  %pointer = select i1 %is.odd, ptr %chosen, ptr @bytes
  %byte = load i8, ptr %pointer
  %r = zext i8 %byte to i32""",
    "alignment by a mask": f"""{COPY_TO_ARRAY}
  %offset = and i32 %x, 15
  %start = getelementptr i8, ptr %array, i32 %offset
  %pointer = call ptr @llvm.ptrmask(ptr %start, i64 -4)
  %r = load i32, ptr %pointer""",
    "an offset from null": """%pointer = getelementptr { i32, [9 x i64] }, ptr null, i32 %x, i32 1, i32 %y
  %address = ptrtoint ptr %pointer to i64
  %middle = lshr i64 %address, 3
  %r = trunc i64 %middle to i32""",  # noqa: E501
}


def test_each_device_agrees_with_the_cpu(check_shaders):
    shaders = {
        name: wrap_body(f"{body}\nstore i32 %r, GLOBAL %own", DECLARATIONS, lane_count=4)
        for name, body in BODIES.items()
    }
    check_shaders(shaders, create_buffer([(5, 6, 7, 8), (-3, 1, 2, 3), (2, 17, 6, 1), (0, 2, 1)]))


def test_the_alignment_of_an_access_holds_for_an_unknown_offset(check_shaders):
    """Otherwise the store would be an atomic `and` and `or`, and the `atomicrmw` an error."""
    address = "%address = getelementptr i8, GLOBAL %own, i32 %x"
    store = wrap_body(f"{address}\nstore i32 %y, GLOBAL %address, align 4")
    update = wrap_body(f"{address}\natomicrmw add GLOBAL %address, i32 %y monotonic, align 4")
    assert b"OpAtomic" not in compile_spirv(store, filetype="asm")
    check_shaders({"store": store, "update": update}, create_buffer([(8, 5, 2)]), [lavapipe])
