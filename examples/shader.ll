; A Vulkan compute shader. Each of eight lanes replaces its word of the buffer by the number of
; Collatz steps from that word to 1, or by -1 if there are more than 100. The loop has two exits,
; and two entries, so it is irreducible.
target triple = "spirv-unknown-vulkan1.3-compute"

@name = private unnamed_addr constant [6 x i8] c"words\00"

define void @main() #0 {
entry:
  %buffer = call target("spirv.VulkanBuffer", [0 x i32], 12, 1)
      @llvm.spv.resource.handlefrombinding(i32 0, i32 0, i32 1, i32 0, ptr @name)
  %lane = call i32 @llvm.spv.thread.id.i32(i32 0)
  %word = call ptr addrspace(11) @llvm.spv.resource.getpointer(
      target("spirv.VulkanBuffer", [0 x i32], 12, 1) %buffer, i32 %lane)
  %start = load i32, ptr addrspace(11) %word
  %start.bit = and i32 %start, 1
  %start.odd = icmp ne i32 %start.bit, 0
  br i1 %start.odd, label %odd, label %even

odd:
  %n = phi i32 [ %start, %entry ], [ %half, %again ]
  %steps = phi i32 [ 0, %entry ], [ %halved, %again ]
  %thrice = mul i32 %n, 3
  %up = add i32 %thrice, 1
  %raised = add i32 %steps, 1
  %is.one = icmp eq i32 %n, 1
  br i1 %is.one, label %done, label %even

even:
  %m = phi i32 [ %start, %entry ], [ %up, %odd ], [ %half, %again ]
  %count = phi i32 [ 0, %entry ], [ %raised, %odd ], [ %halved, %again ]
  %half = lshr i32 %m, 1
  %halved = add i32 %count, 1
  %too.many = icmp ugt i32 %halved, 100
  br i1 %too.many, label %done, label %again

again:
  %half.bit = and i32 %half, 1
  %half.odd = icmp ne i32 %half.bit, 0
  br i1 %half.odd, label %odd, label %even

done:
  %result = phi i32 [ %steps, %odd ], [ -1, %even ]
  store i32 %result, ptr addrspace(11) %word
  ret void
}

attributes #0 = { "hlsl.numthreads"="8,1,1" "hlsl.shader"="compute" }
