; Generated. The infinite loop %spin gains an exit. That is a second exit from a divergent region,
; and must not make the predicate of %if.else1 divergent.
target triple = "amdgcn-amd-amdhsa"
%pair.type = type { i32, i32 }
declare i32 @llvm.amdgcn.workitem.id.x()
define amdgpu_kernel void @k0(ptr addrspace(1) %out, i32 %base, i32 %b) "amdgpu-flat-work-group-size"="1,256" {
entry:
  %lane.id = call i32 @llvm.amdgcn.workitem.id.x()
  %lane.slot = getelementptr i32, ptr addrspace(1) %out, i32 %lane.id
  %a = add i32 %base, %lane.id
  %xor = xor i32 %a, -1583830775
  %mul = mul i32 %xor, 463395123
  %x = add i32 %mul, %b
  %lshr = lshr i32 %x, 7
  %xor1 = xor i32 %b, -803411061
  %mul1 = mul i32 %xor1, -1712920273
  %y = add i32 %mul1, %lshr
  %lshr1 = lshr i32 %y, 7
  %xor2 = xor i32 %a, 842520671
  %mul2 = mul i32 %xor2, -481392591
  %z = add i32 %mul2, %lshr1
  %xor3 = xor i32 %b, -442620393
  %mul3 = mul i32 %xor3, -1900301767
  %u = add i32 %mul3, %b
  %lshr2 = lshr i32 %u, 7
  %xor4 = xor i32 %b, 1156940469
  %mul4 = mul i32 %xor4, 2082024135
  %v = add i32 %mul4, %lshr2
  %lshr3 = lshr i32 %v, 7
  %xor5 = xor i32 %b, -1963935879
  %mul5 = mul i32 %xor5, 1183118685
  %w = add i32 %mul5, %lshr3
  br i1 true, label %if.then, label %if.else
dead:
  br i1 true, label %while.end, label %if.else
if.then:
  %w1 = sub i32 %w, %v
  store volatile i32 %w1, ptr addrspace(1) %lane.slot
  br label %if.end4
if.else:
  %cmp = icmp slt i32 %w, %u
  br i1 %cmp, label %if.then1, label %if.else1
if.then1:
  %cmp1 = icmp uge i32 %z, 1962208499
  %mul6 = mul i32 %v, -2110156575
  %key = lshr i32 %mul6, 29
  switch i32 %key, label %sw.default [
    i32 3, label %sw.bb
    i32 0, label %sw.bb1
    i32 1, label %sw.bb2
    i32 7, label %sw.bb2
  ]
sw.bb:
  %v1 = sub i32 %v, %w
  store volatile i32 %v1, ptr addrspace(1) %lane.slot
  br label %sw.epilog
sw.bb1:
  %lshr4 = lshr i32 %v, 12
  %u1 = add i32 %u, %lshr4
  store volatile i32 %u1, ptr addrspace(1) %lane.slot
  br label %sw.epilog
sw.bb2:
  %lshr5 = lshr i32 %y, 11
  %x1 = add i32 1962208499, %lshr5
  br label %sw.epilog
sw.default:
  %vector = insertelement <2 x i32> <i32 1, i32 2>, i32 %y, i32 0
  %part = extractelement <2 x i32> %vector, i32 0
  %vector1 = insertelement <2 x i32> %vector, i32 %y, i32 0
  store volatile i32 %part, ptr addrspace(1) %lane.slot
  br label %sw.epilog
sw.epilog:
  %x2 = phi i32 [ 1962208499, %sw.bb ], [ 1962208499, %sw.bb1 ], [ %x1, %sw.bb2 ], [ 1962208499, %sw.default ]
  %v2 = phi i32 [ %v1, %sw.bb ], [ %v, %sw.bb1 ], [ %v, %sw.bb2 ], [ %v, %sw.default ]
  %vector2 = phi <2 x i32> [ <i32 1, i32 2>, %sw.bb ], [ <i32 1, i32 2>, %sw.bb1 ], [ <i32 1, i32 2>, %sw.bb2 ], [ %vector1, %sw.default ]
  br i1 %cmp1, label %assert, label %if.end
assert:
  %mul7 = mul i32 %y, %y
  %and = and i32 %mul7, 3
  %cmp2 = icmp eq i32 %and, 2
  br i1 %cmp2, label %spin, label %if.then2
spin:
  %struct = phi %pair.type [ zeroinitializer, %assert ], [ %struct, %spin ], [ %struct1, %spin.arm ]
  %and1 = and i32 %w, 2048
  %cmp3 = icmp ne i32 %and1, 0
  br i1 %cmp3, label %spin.arm, label %spin
spin.arm:
  %part1 = extractvalue %pair.type %struct, 0
  %struct1 = insertvalue %pair.type %struct, i32 %y, 1
  store volatile i32 %part1, ptr addrspace(1) %lane.slot
  br label %spin
if.then2:
  %x3 = add i32 %x2, %z
  store volatile i32 %x3, ptr addrspace(1) %lane.slot
  br label %assert1
assert1:
  %mul8 = mul i32 %v2, %v2
  %and2 = and i32 %mul8, 3
  %cmp4 = icmp eq i32 %and2, 2
  br i1 %cmp4, label %trap, label %if.end
trap:
  unreachable
if.end:
  %x4 = phi i32 [ %x2, %sw.epilog ], [ %x3, %assert1 ]
  br label %if.end3
if.else1:
  %test = phi i1 [ true, %if.else ]
  br i1 false, label %if.then3, label %if.end1
if.then3:
  %z1 = add i32 %z, 1962208499
  store volatile i32 %z1, ptr addrspace(1) %lane.slot
  br label %if.end1
if.end1:
  %z2 = phi i32 [ %z, %if.else1 ], [ %z1, %if.then3 ]
  %bit = zext i1 %test to i32
  store volatile i32 %bit, ptr addrspace(1) %lane.slot
  %mul9 = mul i32 %z2, 21336639
  %key1 = lshr i32 %mul9, 30
  %bound = add i32 %key1, 1
  br label %while.cond
while.cond:
  %i = phi i32 [ 0, %if.end1 ], [ %inc, %twin ], [ %inc, %twin ]
  %x5 = phi i32 [ 1962208499, %if.end1 ], [ %x6, %twin ], [ %x6, %twin ]
  %cmp5 = icmp slt i32 %i, %bound
  br i1 %cmp5, label %while.body, label %while.end
while.body:
  %lshr6 = lshr i32 %y, 12
  %x6 = sub i32 %x5, %lshr6
  store volatile i32 %x6, ptr addrspace(1) %lane.slot
  %inc = add i32 %i, 1
  br label %twin
twin:
  %mul10 = mul i32 1165221055, 796621845
  %cmp6 = icmp ugt i32 %mul10, -2147483648
  br i1 %cmp6, label %while.cond, label %while.cond
while.end:
  br i1 false, label %if.then4, label %if.end2
if.then4:
  %bit1 = zext i1 false to i32
  store volatile i32 %bit1, ptr addrspace(1) %lane.slot
  %mul11 = mul i32 %u, 1673210829
  %key2 = lshr i32 %mul11, 30
  %bound1 = add i32 %key2, 1
  br label %self
self:
  %i1 = phi i32 [ 0, %if.then4 ], [ %inc1, %self ]
  %inc1 = add i32 %i1, 1
  %cmp7 = icmp slt i32 %inc1, %bound1
  br i1 %cmp7, label %self, label %if.end2
if.end2:
  br label %assert2
assert2:
  %mul12 = mul i32 %w, %w
  %and3 = and i32 %mul12, 3
  %cmp8 = icmp eq i32 %and3, 2
  br i1 %cmp8, label %spin1, label %if.end3
spin1:
  %uniform.test = phi i1 [ false, %assert2 ], [ true, %spin1 ], [ true, %spin.arm1 ]
  br i1 %uniform.test, label %spin.arm1, label %spin1
spin.arm1:
  br label %spin1
if.end3:
  %x7 = phi i32 [ %x4, %if.end ], [ %x5, %assert2 ]
  %vector3 = phi <2 x i32> [ %vector2, %if.end ], [ <i32 1, i32 2>, %assert2 ]
  br label %if.end4
if.end4:
  %x8 = phi i32 [ 1962208499, %if.then ], [ %x7, %if.end3 ]
  %vector4 = phi <2 x i32> [ <i32 1, i32 2>, %if.then ], [ %vector3, %if.end3 ]
  br i1 true, label %self1, label %if.end5
self1:
  %i2 = phi i32 [ 0, %if.end4 ], [ %inc2, %self1 ]
  %test1 = phi i1 [ true, %if.end4 ], [ %test1, %self1 ]
  %v3 = phi i32 [ %v, %if.end4 ], [ %v4, %self1 ]
  %v4 = sub i32 %v3, %w
  store volatile i32 %v4, ptr addrspace(1) %lane.slot
  %inc2 = add i32 %i2, 1
  %cmp9 = icmp slt i32 %inc2, 2
  br i1 %cmp9, label %self1, label %if.then5
if.then5:
  %test2 = phi i1 [ %test1, %self1 ]
  %mul13 = mul i32 %v4, 1149221193
  %v5 = xor i32 %mul13, 63
  %part2 = extractelement <2 x i32> %vector4, i32 1
  %vector5 = insertelement <2 x i32> %vector4, i32 %x8, i32 1
  store volatile i32 %part2, ptr addrspace(1) %lane.slot
  br label %if.end5
if.end5:
  %test3 = phi i1 [ true, %if.end4 ], [ %test2, %if.then5 ]
  %v6 = phi i32 [ %v, %if.end4 ], [ %v5, %if.then5 ]
  %vector6 = phi <2 x i32> [ %vector4, %if.end4 ], [ %vector5, %if.then5 ]
  %lshr7 = lshr i32 %u, 12
  %w2 = sub i32 %w, %lshr7
  store volatile i32 985068199, ptr addrspace(1) %lane.slot
  %xor6 = xor i32 %x8, %y
  %xor7 = xor i32 %xor6, 985068199
  %bit2 = zext i1 false to i32
  %xor8 = xor i32 %xor7, %bit2
  %part3 = extractvalue %pair.type zeroinitializer, 1
  %xor9 = xor i32 %xor8, %part3
  %part4 = extractelement <2 x i32> %vector6, i32 0
  %xor10 = xor i32 %xor9, %part4
  %bit3 = zext i1 %test3 to i32
  %xor11 = xor i32 %xor10, %bit3
  %xor12 = xor i32 %xor11, %u
  %xor13 = xor i32 %xor12, %v6
  %xor14 = xor i32 %xor13, %w2
  br label %tail
tail:
  %bit4 = zext i1 false to i32
  store volatile i32 %bit4, ptr addrspace(1) %lane.slot
  store volatile i32 %xor14, ptr addrspace(1) %lane.slot
  ret void
}
