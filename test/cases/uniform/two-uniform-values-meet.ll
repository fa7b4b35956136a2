; Generated. %cmp9 and %cmp11 are uniform, and reach one hub from the two sides of %label15's
; divergent branch. If they share a phi, %test1 becomes divergent.
target triple = "amdgcn-amd-amdhsa"
%pair.type = type { i32, i32 }
declare i32 @llvm.amdgcn.workitem.id.x()
define amdgpu_kernel void @k0(ptr addrspace(1) %out, i32 %base, i32 %b) "amdgpu-flat-work-group-size"="1,256" {
entry:
  %lane.id = call i32 @llvm.amdgcn.workitem.id.x()
  %lane.slot = getelementptr i32, ptr addrspace(1) %out, i32 %lane.id
  %a = add i32 %base, %lane.id
  %xor = xor i32 %a, -1714031239
  %mul = mul i32 %xor, -649052393
  %x = add i32 %mul, %b
  %lshr = lshr i32 %x, 7
  %xor1 = xor i32 %b, -948471091
  %mul1 = mul i32 %xor1, 1797658745
  %y = add i32 %mul1, %lshr
  %lshr1 = lshr i32 %y, 7
  %xor2 = xor i32 %a, 763740657
  %mul2 = mul i32 %xor2, 1954943151
  %z = add i32 %mul2, %lshr1
  %xor3 = xor i32 %b, 511562495
  %mul3 = mul i32 %xor3, 1683065971
  %u = add i32 %mul3, %b
  %lshr2 = lshr i32 %u, 7
  %xor4 = xor i32 %b, -1558019975
  %mul4 = mul i32 %xor4, -825154665
  %v = add i32 %mul4, %lshr2
  %lshr3 = lshr i32 %v, 7
  %xor5 = xor i32 %b, -344612853
  %mul5 = mul i32 %xor5, 639205737
  %w = add i32 %mul5, %lshr3
  %struct = insertvalue %pair.type zeroinitializer, i32 %z, 0
  br i1 true, label %label5, label %label
label:
  %struct1 = insertvalue %pair.type %struct, i32 %x, 1
  %lshr4 = lshr i32 %x, 10
  %z1 = xor i32 %z, %lshr4
  store volatile i32 %z1, ptr addrspace(1) %lane.slot
  %mul6 = mul i32 %w, -1553780621
  %cmp = icmp ugt i32 %mul6, 1288490188
  br i1 %cmp, label %label1, label %label6
label1:
  %y1 = add i32 %y, %z1
  %struct2 = insertvalue %pair.type %struct1, i32 %y1, 0
  br i1 false, label %label2, label %label8
label2:
  %and = and i32 %x, 65536
  %cmp1 = icmp eq i32 %and, 0
  %y2 = xor i32 %y1, %x
  store volatile i32 %y2, ptr addrspace(1) %lane.slot
  %mul7 = mul i32 %u, -20204933
  %cmp2 = icmp ult i32 %mul7, -1288490189
  br i1 %cmp2, label %label3, label %label5
label3:
  %mul8 = mul i32 %y2, 1762257377
  %y3 = xor i32 %mul8, 56
  %bit = zext i1 true to i32
  store volatile i32 %bit, ptr addrspace(1) %lane.slot
  %mul9 = mul i32 %u, 1764243475
  %cmp3 = icmp ult i32 %mul9, 1288490188
  br i1 %cmp3, label %label9, label %label4
dead:
  %cmp4 = icmp ult i32 %u, %w
  br i1 %cmp4, label %dead, label %label9
label4:
  %mul10 = mul i32 %y3, -1087878915
  %y4 = sub i32 %mul10, 38
  %bit1 = zext i1 %cmp3 to i32
  store volatile i32 %bit1, ptr addrspace(1) %lane.slot
  br i1 %cmp1, label %label5, label %label11
label5:
  %struct3 = phi %pair.type [ %struct, %entry ], [ %struct2, %label2 ], [ %struct2, %label4 ]
  %test = phi i1 [ true, %entry ], [ true, %label2 ], [ %cmp1, %label4 ]
  %z2 = phi i32 [ %z, %entry ], [ %z1, %label2 ], [ %z1, %label4 ]
  %y5 = phi i32 [ %y, %entry ], [ %y2, %label2 ], [ %y4, %label4 ]
  %flag = phi i1 [ false, %entry ], [ %cmp1, %label2 ], [ %cmp1, %label4 ]
  %x1 = add i32 %x, %y5
  store volatile i32 %x1, ptr addrspace(1) %lane.slot
  br label %label11
label6:
  %mul11 = mul i32 %x, -1616039625
  %x2 = sub i32 %mul11, 94
  %lshr5 = lshr i32 %y, 11
  %z3 = xor i32 %z1, %lshr5
  store volatile i32 %z3, ptr addrspace(1) %lane.slot
  %mul12 = mul i32 %u, 776006237
  %cmp5 = icmp ult i32 %mul12, -1288490189
  br i1 %cmp5, label %twin, label %label13
twin:
  %part = extractelement <2 x i32> <i32 1, i32 2>, i32 1
  %vector = insertelement <2 x i32> <i32 1, i32 2>, i32 %z3, i32 1
  store volatile i32 %part, ptr addrspace(1) %lane.slot
  %mul13 = mul i32 %v, -1846949643
  %key = lshr i32 %mul13, 30
  switch i32 %key, label %label7 [
    i32 0, label %label7
  ]
label7:
  %mul14 = mul i32 %v, -1200022255
  %v1 = xor i32 %mul14, 69
  store volatile i32 %v1, ptr addrspace(1) %lane.slot
  br i1 false, label %label16, label %label8
label8:
  %struct4 = phi %pair.type [ %struct2, %label1 ], [ %struct1, %label7 ]
  %test1 = phi i1 [ true, %label1 ], [ %cmp5, %label7 ]
  %z4 = phi i32 [ %z1, %label1 ], [ %z3, %label7 ]
  %y6 = phi i32 [ %y1, %label1 ], [ %y, %label7 ]
  %x3 = phi i32 [ %x, %label1 ], [ %x2, %label7 ]
  %vector1 = phi <2 x i32> [ <i32 1, i32 2>, %label1 ], [ %vector, %label7 ]
  %z5 = sub i32 %z4, %y6
  br i1 %test1, label %label9, label %assert
assert:
  %mul15 = mul i32 %u, %u
  %and1 = and i32 %mul15, 3
  %cmp6 = icmp eq i32 %and1, 2
  br i1 %cmp6, label %trap, label %label10
trap:
  unreachable
label9:
  %struct5 = phi %pair.type [ %struct2, %label3 ], [ %struct, %dead ], [ %struct4, %label8 ]
  %z6 = phi i32 [ %z1, %label3 ], [ %z, %dead ], [ %z5, %label8 ]
  %y7 = phi i32 [ %y3, %label3 ], [ %y, %dead ], [ %y6, %label8 ]
  %flag1 = phi i1 [ %cmp1, %label3 ], [ false, %dead ], [ false, %label8 ]
  %x4 = phi i32 [ %x, %label3 ], [ %x, %dead ], [ %x3, %label8 ]
  %vector2 = phi <2 x i32> [ <i32 1, i32 2>, %label3 ], [ <i32 1, i32 2>, %dead ], [ %vector1, %label8 ]
  %bit2 = zext i1 %flag1 to i32
  store volatile i32 %bit2, ptr addrspace(1) %lane.slot
  br label %label12
label10:
  %mul16 = mul i32 %w, 1455243403
  %cmp7 = icmp ult i32 %mul16, 1288490188
  br i1 %cmp7, label %label18, label %assert1
assert1:
  %mul17 = mul i32 %w, %w
  %and2 = and i32 %mul17, 3
  %cmp8 = icmp eq i32 %and2, 2
  br i1 %cmp8, label %trap1, label %label11
trap1:
  unreachable
label11:
  %struct6 = phi %pair.type [ %struct2, %label4 ], [ %struct3, %label5 ], [ %struct4, %assert1 ]
  %test2 = phi i1 [ %cmp1, %label4 ], [ %test, %label5 ], [ true, %assert1 ]
  %z7 = phi i32 [ %z1, %label4 ], [ %z2, %label5 ], [ %z5, %assert1 ]
  %y8 = phi i32 [ %y4, %label4 ], [ %y5, %label5 ], [ %y6, %assert1 ]
  %flag2 = phi i1 [ %cmp1, %label4 ], [ %flag, %label5 ], [ false, %assert1 ]
  %x5 = phi i32 [ %x, %label4 ], [ %x1, %label5 ], [ %x3, %assert1 ]
  %vector3 = phi <2 x i32> [ <i32 1, i32 2>, %label4 ], [ <i32 1, i32 2>, %label5 ], [ %vector1, %assert1 ]
  %mul18 = mul i32 %y8, 941959103
  %y9 = xor i32 %mul18, 53
  %y10 = sub i32 %y9, %x5
  store volatile i32 %y10, ptr addrspace(1) %lane.slot
  br label %label21
label12:
  %part1 = extractvalue %pair.type %struct5, 0
  %struct7 = insertvalue %pair.type %struct5, i32 %z6, 0
  store volatile i32 %part1, ptr addrspace(1) %lane.slot
  br label %label22
label13:
  %w1 = xor i32 %w, %v
  store volatile i32 %w1, ptr addrspace(1) %lane.slot
  br i1 false, label %label14, label %label20
label14:
  %part2 = extractelement <2 x i32> <i32 1, i32 2>, i32 1
  %vector4 = insertelement <2 x i32> <i32 1, i32 2>, i32 -90117067, i32 1
  store volatile i32 %part2, ptr addrspace(1) %lane.slot
  %mul19 = mul i32 -90117067, 1665919817
  %cmp9 = icmp ult i32 %mul19, 1288490188
  br i1 %cmp9, label %label18, label %label15
label15:
  %mul20 = mul i32 %y, 1452269629
  %cmp10 = icmp ult i32 %mul20, -1288490189
  br i1 %cmp10, label %assert2, label %label19
assert2:
  %mul21 = mul i32 %v, %v
  %and3 = and i32 %mul21, 3
  %cmp11 = icmp eq i32 %and3, 2
  br i1 %cmp11, label %trap2, label %label16
trap2:
  %lshr6 = lshr i32 %u, 7
  %w2 = xor i32 %w1, %lshr6
  store volatile i32 %w2, ptr addrspace(1) %lane.slot
  unreachable
label16:
  %z8 = phi i32 [ %z3, %label7 ], [ -494532885, %assert2 ]
  %uniform.test = phi i1 [ false, %label7 ], [ %cmp11, %assert2 ]
  %flag3 = phi i1 [ false, %label7 ], [ true, %assert2 ]
  %vector5 = phi <2 x i32> [ %vector, %label7 ], [ %vector4, %assert2 ]
  %lshr7 = lshr i32 %y, 9
  %z9 = sub i32 %z8, %lshr7
  %y11 = add i32 %y, %z9
  store volatile i32 %y11, ptr addrspace(1) %lane.slot
  br i1 %uniform.test, label %label18, label %label17
label17:
  store volatile i32 -116463989, ptr addrspace(1) %lane.slot
  br label %label24
label18:
  %struct8 = phi %pair.type [ %struct4, %label10 ], [ %struct1, %label14 ], [ %struct1, %label16 ]
  %test3 = phi i1 [ true, %label10 ], [ %cmp9, %label14 ], [ %uniform.test, %label16 ]
  %z10 = phi i32 [ %z5, %label10 ], [ -90117067, %label14 ], [ %z9, %label16 ]
  %y12 = phi i32 [ %y6, %label10 ], [ %y, %label14 ], [ %y11, %label16 ]
  %flag4 = phi i1 [ false, %label10 ], [ true, %label14 ], [ %flag3, %label16 ]
  %x6 = phi i32 [ %x3, %label10 ], [ %x2, %label14 ], [ %x2, %label16 ]
  %vector6 = phi <2 x i32> [ %vector1, %label10 ], [ %vector4, %label14 ], [ %vector5, %label16 ]
  %bit3 = zext i1 %flag4 to i32
  %cmp12 = icmp sgt i32 %x6, %y12
  store volatile i32 %bit3, ptr addrspace(1) %lane.slot
  %mul22 = mul i32 %w, -1779551969
  %cmp13 = icmp ult i32 %mul22, -1288490189
  br i1 %cmp13, label %label19, label %label21
label19:
  %struct9 = phi %pair.type [ %struct1, %label15 ], [ %struct8, %label18 ]
  %test4 = phi i1 [ %cmp9, %label15 ], [ %test3, %label18 ]
  %z11 = phi i32 [ -494532885, %label15 ], [ %z10, %label18 ]
  %y13 = phi i32 [ %y, %label15 ], [ %y12, %label18 ]
  %flag5 = phi i1 [ true, %label15 ], [ %cmp12, %label18 ]
  %x7 = phi i32 [ %x2, %label15 ], [ %x6, %label18 ]
  %vector7 = phi <2 x i32> [ %vector4, %label15 ], [ %vector6, %label18 ]
  %bit4 = zext i1 %flag5 to i32
  %cmp14 = icmp sgt i32 %z11, %x7
  store volatile i32 %bit4, ptr addrspace(1) %lane.slot
  br label %label21
label20:
  br i1 false, label %label23, label %label21
label21:
  %struct10 = phi %pair.type [ %struct6, %label11 ], [ %struct8, %label18 ], [ %struct9, %label19 ], [ %struct1, %label20 ]
  %test5 = phi i1 [ %test2, %label11 ], [ %test3, %label18 ], [ %test4, %label19 ], [ false, %label20 ]
  %z12 = phi i32 [ %z7, %label11 ], [ %z10, %label18 ], [ %z11, %label19 ], [ -90117067, %label20 ]
  %y14 = phi i32 [ %y10, %label11 ], [ %y12, %label18 ], [ %y13, %label19 ], [ %y, %label20 ]
  %flag6 = phi i1 [ %flag2, %label11 ], [ %cmp12, %label18 ], [ %cmp14, %label19 ], [ false, %label20 ]
  %x8 = phi i32 [ %x5, %label11 ], [ %x6, %label18 ], [ %x7, %label19 ], [ %x2, %label20 ]
  %vector8 = phi <2 x i32> [ %vector3, %label11 ], [ %vector6, %label18 ], [ %vector7, %label19 ], [ <i32 1, i32 2>, %label20 ]
  %part3 = extractelement <2 x i32> %vector8, i32 1
  %vector9 = insertelement <2 x i32> %vector8, i32 %y14, i32 1
  store volatile i32 %part3, ptr addrspace(1) %lane.slot
  br i1 %flag6, label %label22, label %exit
label22:
  %struct11 = phi %pair.type [ %struct7, %label12 ], [ %struct10, %label21 ]
  %z13 = phi i32 [ %z6, %label12 ], [ %z12, %label21 ]
  %y15 = phi i32 [ %y7, %label12 ], [ %y14, %label21 ]
  %flag7 = phi i1 [ true, %label12 ], [ %flag6, %label21 ]
  %x9 = phi i32 [ %x4, %label12 ], [ %x8, %label21 ]
  %vector10 = phi <2 x i32> [ %vector2, %label12 ], [ %vector9, %label21 ]
  %part4 = extractvalue %pair.type %struct11, 1
  %struct12 = insertvalue %pair.type %struct11, i32 %y15, 0
  store volatile i32 %part4, ptr addrspace(1) %lane.slot
  %mul23 = mul i32 %w, -199029871
  %cmp15 = icmp ult i32 %mul23, 1288490188
  br i1 %cmp15, label %exit, label %label23
label23:
  %struct13 = phi %pair.type [ %struct1, %label20 ], [ %struct12, %label22 ]
  %test6 = phi i1 [ false, %label20 ], [ %cmp15, %label22 ]
  %z14 = phi i32 [ -90117067, %label20 ], [ %z13, %label22 ]
  %y16 = phi i32 [ %y, %label20 ], [ %y15, %label22 ]
  %flag8 = phi i1 [ false, %label20 ], [ %flag7, %label22 ]
  %x10 = phi i32 [ %x2, %label20 ], [ %x9, %label22 ]
  %vector11 = phi <2 x i32> [ <i32 1, i32 2>, %label20 ], [ %vector10, %label22 ]
  %bit5 = zext i1 %flag8 to i32
  store volatile i32 %bit5, ptr addrspace(1) %lane.slot
  %mul24 = mul i32 %w, 462388085
  %cmp16 = icmp ult i32 %mul24, 1288490188
  br i1 %cmp16, label %exit, label %label24
label24:
  %struct14 = phi %pair.type [ %struct1, %label17 ], [ %struct13, %label23 ]
  %test7 = phi i1 [ %uniform.test, %label17 ], [ %test6, %label23 ]
  %z15 = phi i32 [ %z9, %label17 ], [ %z14, %label23 ]
  %y17 = phi i32 [ %y11, %label17 ], [ %y16, %label23 ]
  %flag9 = phi i1 [ %flag3, %label17 ], [ false, %label23 ]
  %vector12 = phi <2 x i32> [ %vector5, %label17 ], [ %vector11, %label23 ]
  %x11 = xor i32 -1068256279, %y17
  br label %exit
exit:
  %struct15 = phi %pair.type [ %struct10, %label21 ], [ %struct12, %label22 ], [ %struct13, %label23 ], [ %struct14, %label24 ]
  %test8 = phi i1 [ %test5, %label21 ], [ %cmp15, %label22 ], [ %test6, %label23 ], [ %test7, %label24 ]
  %z16 = phi i32 [ %z12, %label21 ], [ %z13, %label22 ], [ %z14, %label23 ], [ %z15, %label24 ]
  %y18 = phi i32 [ %y14, %label21 ], [ %y15, %label22 ], [ %y16, %label23 ], [ %y17, %label24 ]
  %flag10 = phi i1 [ %flag6, %label21 ], [ %flag7, %label22 ], [ false, %label23 ], [ %flag9, %label24 ]
  %x12 = phi i32 [ %x8, %label21 ], [ %x9, %label22 ], [ %x10, %label23 ], [ %x11, %label24 ]
  %vector13 = phi <2 x i32> [ %vector9, %label21 ], [ %vector10, %label22 ], [ %vector11, %label23 ], [ %vector12, %label24 ]
  %xor6 = xor i32 %x12, %y18
  %xor7 = xor i32 %xor6, %z16
  %bit6 = zext i1 %flag10 to i32
  %xor8 = xor i32 %xor7, %bit6
  %part5 = extractvalue %pair.type %struct15, 1
  %xor9 = xor i32 %xor8, %part5
  %part6 = extractelement <2 x i32> %vector13, i32 1
  %xor10 = xor i32 %xor9, %part6
  %bit7 = zext i1 %test8 to i32
  %xor11 = xor i32 %xor10, %bit7
  %xor12 = xor i32 %xor11, %u
  %xor13 = xor i32 %xor12, %v
  %xor14 = xor i32 %xor13, %w
  br label %tail
tail:
  store volatile i32 %xor14, ptr addrspace(1) %lane.slot
  ret void
}
