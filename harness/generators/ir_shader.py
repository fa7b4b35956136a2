"""Wraps the body of a hand-written test in a compute shader with one buffer of words."""

BUFFER = 'target("spirv.VulkanBuffer", [0 x i32], 12, 1)'
WORDS_PER_LANE = 16


def format_handle(name, type_, binding, count=1, index=0):
    """Return the instruction that defines `name` as the handle at `binding` of set 0."""
    arguments = f"i32 0, i32 {binding}, i32 {count}, i32 {index}, ptr @resource.name"
    return f"{name} = call {type_} @llvm.spv.resource.handlefrombinding({arguments})"


def wrap_body(body, declarations="", lane_count=1):
    """Return a shader whose `main` runs `body` and returns.

    `body` may use `%lane`, the pointer `%words` to the buffer, the pointer `%own` to the lane's
    `WORDS_PER_LANE` words, and `%x`, `%y` and `%z`, the first three of those. `GLOBAL`
    is replaced by the buffer's pointer type.
    """
    text = f"""@resource.name = private constant [2 x i8] c"R\\00"
{declarations}
define void @main() convergent "hlsl.numthreads"="{lane_count},1,1" "hlsl.shader"="compute" {{
entry:
  {format_handle("%buffer", BUFFER, 0)}
  %lane = call i32 @llvm.spv.thread.id.i32(i32 0)
  %words = call GLOBAL @llvm.spv.resource.getpointer({BUFFER} %buffer, i32 0)
  %own = getelementptr [{WORDS_PER_LANE} x i32], GLOBAL %words, i32 %lane
  %own.y = getelementptr i32, GLOBAL %own, i32 1
  %own.z = getelementptr i32, GLOBAL %own, i32 2
  %x = load i32, GLOBAL %own
  %y = load i32, GLOBAL %own.y
  %z = load i32, GLOBAL %own.z
  {body}
  ret void
}}
"""
    return text.replace("GLOBAL", "ptr addrspace(11)")


def create_buffer(inputs):
    """Return the words for lanes whose first words are the tuples in `inputs`."""
    return [word for lane in inputs for word in (*lane, *[0] * (WORDS_PER_LANE - len(lane)))]
