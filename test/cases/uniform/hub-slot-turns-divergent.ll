; Generated. The second cycle's hub passes a uniform value on to the divergent %test5. If the two
; share a slot, the uniform %test4 becomes divergent.
target triple = "amdgcn-amd-amdhsa"
%pair.type = type { i32, i32 }
declare i32 @llvm.amdgcn.workitem.id.x()
define amdgpu_kernel void @k0(ptr addrspace(1) %out, i32 %base, i32 %b) "amdgpu-flat-work-group-size"="1,256" {
entry:
  %lane.id = call i32 @llvm.amdgcn.workitem.id.x()
  %lane.slot = getelementptr i32, ptr addrspace(1) %out, i32 %lane.id
  %a = add i32 %base, %lane.id
  %xor = xor i32 %a, -1388617017
  %mul = mul i32 %xor, 1778757315
  %x = add i32 %mul, %b
  %lshr = lshr i32 %x, 7
  %xor1 = xor i32 %b, 1132328529
  %mul1 = mul i32 %xor1, 1790000283
  %y = add i32 %mul1, %lshr
  %lshr1 = lshr i32 %y, 7
  %xor2 = xor i32 %a, 596131009
  %mul2 = mul i32 %xor2, -103746925
  %z = add i32 %mul2, %lshr1
  %xor3 = xor i32 %b, -831701991
  %mul3 = mul i32 %xor3, -357047615
  %u = add i32 %mul3, %b
  %lshr2 = lshr i32 %u, 7
  %xor4 = xor i32 %b, -49297455
  %mul4 = mul i32 %xor4, -27065887
  %v = add i32 %mul4, %lshr2
  %lshr3 = lshr i32 %v, 7
  %xor5 = xor i32 %b, 822933749
  %mul5 = mul i32 %xor5, 1551460013
  %w = add i32 %mul5, %lshr3
  %mul6 = mul i32 %x, -1841348653
  %x1 = sub i32 %mul6, 15
  %mul7 = mul i32 %w, 2142220123
  %cmp = icmp ugt i32 %mul7, 1288490188
  br i1 %cmp, label %label, label %label4
label:
  %uniform.test = phi i1 [ %cmp, %entry ], [ %cmp1, %label1 ], [ false, %label6 ]
  %y1 = phi i32 [ %y, %entry ], [ %y3, %label1 ], [ %y10, %label6 ]
  %u1 = phi i32 [ %u, %entry ], [ %u2, %label1 ], [ %u7, %label6 ]
  %uniform.fuel = phi i32 [ 48, %entry ], [ %uniform.fuel1, %label1 ], [ %uniform.fuel7, %label6 ]
  %struct = phi %pair.type [ zeroinitializer, %entry ], [ %struct, %label1 ], [ %struct5, %label6 ]
  %z1 = phi i32 [ %z, %entry ], [ %z1, %label1 ], [ %z5, %label6 ]
  %w1 = phi i32 [ %w, %entry ], [ %w1, %label1 ], [ %w5, %label6 ]
  %mul8 = mul i32 %y1, 97851383
  %y2 = add i32 %mul8, 58
  store volatile i32 %y2, ptr addrspace(1) %lane.slot
  br i1 %uniform.test, label %label2, label %label1
label1:
  %test = phi i1 [ %uniform.test, %label ]
  %lshr4 = lshr i32 %w1, 4
  %u2 = add i32 %u1, %lshr4
  %lshr5 = lshr i32 %x1, 12
  %y3 = xor i32 %y2, %lshr5
  %uniform.fuel1 = sub i32 %uniform.fuel, 1
  %add = add i32 %u2, %uniform.fuel1
  %mul9 = mul i32 %add, -1380708527
  %lshr6 = lshr i32 %mul9, 25
  %cmp1 = icmp slt i32 %lshr6, %uniform.fuel1
  br i1 %cmp1, label %label, label %label2
label2:
  %test1 = phi i1 [ %uniform.test, %label ], [ %test, %label1 ], [ %cmp2, %label5 ]
  %uniform.test1 = phi i1 [ %uniform.test, %label ], [ %cmp1, %label1 ], [ true, %label5 ]
  %y4 = phi i32 [ %y2, %label ], [ %y3, %label1 ], [ %y8, %label5 ]
  %u3 = phi i32 [ %u1, %label ], [ %u2, %label1 ], [ %u5, %label5 ]
  %uniform.fuel2 = phi i32 [ %uniform.fuel, %label ], [ %uniform.fuel1, %label1 ], [ %uniform.fuel5, %label5 ]
  %struct1 = phi %pair.type [ %struct, %label ], [ %struct, %label1 ], [ %struct4, %label5 ]
  %z2 = phi i32 [ %z1, %label ], [ %z1, %label1 ], [ %z4, %label5 ]
  %w2 = phi i32 [ %w1, %label ], [ %w1, %label1 ], [ %w4, %label5 ]
  %struct2 = insertvalue %pair.type %struct1, i32 %z2, 1
  %y5 = add i32 %y4, %x1
  store volatile i32 %y5, ptr addrspace(1) %lane.slot
  br label %label3
dead:
  br label %label3
label3:
  %bit = zext i1 %test1 to i32
  store volatile i32 %bit, ptr addrspace(1) %lane.slot
  br i1 %uniform.test1, label %label4, label %label6
label4:
  %test2 = phi i1 [ %cmp, %entry ], [ %uniform.test1, %label3 ]
  %y6 = phi i32 [ %y, %entry ], [ %y5, %label3 ]
  %u4 = phi i32 [ %u, %entry ], [ %u3, %label3 ]
  %uniform.fuel3 = phi i32 [ 48, %entry ], [ %uniform.fuel2, %label3 ]
  %struct3 = phi %pair.type [ zeroinitializer, %entry ], [ %struct2, %label3 ]
  %flag = phi i1 [ false, %entry ], [ false, %label3 ]
  %z3 = phi i32 [ %z, %entry ], [ %z2, %label3 ]
  %w3 = phi i32 [ %w, %entry ], [ %w2, %label3 ]
  %mul10 = mul i32 %y6, 849592557
  %y7 = add i32 %mul10, 1
  store volatile i32 %y7, ptr addrspace(1) %lane.slot
  br label %label5
label5:
  %test3 = phi i1 [ %test2, %label4 ], [ %cmp4, %label8 ], [ %cmp6, %label9 ]
  %y8 = phi i32 [ %y7, %label4 ], [ %y10, %label8 ], [ %y10, %label9 ]
  %u5 = phi i32 [ %u4, %label4 ], [ %u7, %label8 ], [ %u8, %label9 ]
  %uniform.fuel4 = phi i32 [ %uniform.fuel3, %label4 ], [ %uniform.fuel8, %label8 ], [ %uniform.fuel9, %label9 ]
  %struct4 = phi %pair.type [ %struct3, %label4 ], [ %struct5, %label8 ], [ %struct5, %label9 ]
  %flag1 = phi i1 [ %flag, %label4 ], [ %flag2, %label8 ], [ %flag2, %label9 ]
  %z4 = phi i32 [ %z3, %label4 ], [ %z6, %label8 ], [ %z6, %label9 ]
  %w4 = phi i32 [ %w3, %label4 ], [ %w6, %label8 ], [ %w6, %label9 ]
  %bit1 = zext i1 %test3 to i32
  store volatile i32 %bit1, ptr addrspace(1) %lane.slot
  %uniform.fuel5 = sub i32 %uniform.fuel4, 1
  %add1 = add i32 %v, %uniform.fuel5
  %mul11 = mul i32 %add1, -293408377
  %lshr7 = lshr i32 %mul11, 25
  %cmp2 = icmp slt i32 %lshr7, %uniform.fuel5
  br i1 %cmp2, label %label2, label %label6
label6:
  %y9 = phi i32 [ %y5, %label3 ], [ %y8, %label5 ]
  %u6 = phi i32 [ %u3, %label3 ], [ %u5, %label5 ]
  %uniform.fuel6 = phi i32 [ %uniform.fuel2, %label3 ], [ %uniform.fuel5, %label5 ]
  %struct5 = phi %pair.type [ %struct2, %label3 ], [ %struct4, %label5 ]
  %flag2 = phi i1 [ false, %label3 ], [ %flag1, %label5 ]
  %z5 = phi i32 [ %z2, %label3 ], [ %z4, %label5 ]
  %w5 = phi i32 [ %w2, %label3 ], [ %w4, %label5 ]
  %y10 = add i32 %y9, %z5
  %mul12 = mul i32 %u6, -877613459
  %u7 = sub i32 %mul12, 42
  store volatile i32 %u7, ptr addrspace(1) %lane.slot
  %uniform.fuel7 = sub i32 %uniform.fuel6, 1
  %add2 = add i32 %u7, %uniform.fuel7
  %mul13 = mul i32 %add2, -1233835421
  %lshr8 = lshr i32 %mul13, 25
  %cmp3 = icmp slt i32 %lshr8, %uniform.fuel7
  br i1 %cmp3, label %label, label %label7
label7:
  %mul14 = mul i32 %z5, -1768121645
  %z6 = add i32 %mul14, 60
  store volatile i32 %z6, ptr addrspace(1) %lane.slot
  %mul15 = mul i32 %u7, -470278403
  %cmp4 = icmp ult i32 %mul15, -1288490189
  br i1 %cmp4, label %label8, label %label13
label8:
  %lshr9 = lshr i32 %u7, 6
  %w6 = sub i32 %w5, %lshr9
  store volatile i32 %w6, ptr addrspace(1) %lane.slot
  %uniform.fuel8 = sub i32 %uniform.fuel7, 1
  %add3 = add i32 %v, %uniform.fuel8
  %mul16 = mul i32 %add3, 87785147
  %lshr10 = lshr i32 %mul16, 25
  %cmp5 = icmp slt i32 %lshr10, %uniform.fuel8
  br i1 %cmp5, label %label5, label %label9
label9:
  %u8 = sub i32 %u7, %v
  %uniform.fuel9 = sub i32 %uniform.fuel8, 1
  %add4 = add i32 %v, %uniform.fuel9
  %mul17 = mul i32 %add4, -1243623351
  %lshr11 = lshr i32 %mul17, 25
  %cmp6 = icmp slt i32 %lshr11, %uniform.fuel9
  br i1 %cmp6, label %label5, label %label10
label10:
  %lshr12 = lshr i32 %w6, 4
  %u9 = xor i32 %u8, %lshr12
  store volatile i32 %u9, ptr addrspace(1) %lane.slot
  br i1 true, label %label18, label %label11
label11:
  %lshr13 = lshr i32 %u9, 5
  %v1 = sub i32 %v, %lshr13
  %cmp7 = icmp uge i32 %v1, %w6
  br i1 %cmp7, label %label12, label %label13
label12:
  %x2 = phi i32 [ %x1, %label11 ], [ %x3, %label13 ]
  %y11 = phi i32 [ %y10, %label11 ], [ %y14, %label13 ]
  %u10 = phi i32 [ %u9, %label11 ], [ %u11, %label13 ]
  %uniform.fuel10 = phi i32 [ %uniform.fuel9, %label11 ], [ %uniform.fuel12, %label13 ]
  %struct6 = phi %pair.type [ %struct5, %label11 ], [ %struct8, %label13 ]
  %vector = phi <2 x i32> [ <i32 1, i32 2>, %label11 ], [ %vector1, %label13 ]
  %z7 = phi i32 [ %z6, %label11 ], [ %z8, %label13 ]
  %w7 = phi i32 [ %w6, %label11 ], [ %w8, %label13 ]
  %v2 = phi i32 [ %v1, %label11 ], [ %v3, %label13 ]
  %struct7 = insertvalue %pair.type %struct6, i32 %x2, 0
  %lshr14 = lshr i32 %z7, 14
  %y12 = add i32 %y11, %lshr14
  store volatile i32 %y12, ptr addrspace(1) %lane.slot
  %mul18 = mul i32 %w7, -1903829133
  %cmp8 = icmp ult i32 %mul18, 1288490188
  br i1 %cmp8, label %label20, label %label13
label13:
  %x3 = phi i32 [ %x1, %label7 ], [ %x1, %label11 ], [ %x2, %label12 ], [ %x10, %label21 ]
  %y13 = phi i32 [ %y10, %label7 ], [ %y10, %label11 ], [ %y12, %label12 ], [ %y22, %label21 ]
  %u11 = phi i32 [ %u7, %label7 ], [ %u9, %label11 ], [ %u10, %label12 ], [ %u16, %label21 ]
  %uniform.fuel11 = phi i32 [ %uniform.fuel7, %label7 ], [ %uniform.fuel9, %label11 ], [ %uniform.fuel10, %label12 ], [ %uniform.fuel18, %label21 ]
  %struct8 = phi %pair.type [ %struct5, %label7 ], [ %struct5, %label11 ], [ %struct7, %label12 ], [ %struct13, %label21 ]
  %vector1 = phi <2 x i32> [ <i32 1, i32 2>, %label7 ], [ <i32 1, i32 2>, %label11 ], [ %vector, %label12 ], [ %vector8, %label21 ]
  %z8 = phi i32 [ %z6, %label7 ], [ %z6, %label11 ], [ %z7, %label12 ], [ %z13, %label21 ]
  %w8 = phi i32 [ %w5, %label7 ], [ %w6, %label11 ], [ %w7, %label12 ], [ %w15, %label21 ]
  %v3 = phi i32 [ %v, %label7 ], [ %v1, %label11 ], [ %v2, %label12 ], [ %v8, %label21 ]
  %y14 = xor i32 %y13, %z6
  %uniform.fuel12 = sub i32 %uniform.fuel11, 1
  %add5 = add i32 %w8, %uniform.fuel12
  %mul19 = mul i32 %add5, 271882319
  %lshr15 = lshr i32 %mul19, 26
  %cmp9 = icmp slt i32 %lshr15, %uniform.fuel12
  br i1 %cmp9, label %label12, label %label14
label14:
  %mul20 = mul i32 %x3, 111281353
  %x4 = xor i32 %mul20, 93
  %y15 = sub i32 %y14, %z6
  store volatile i32 %y15, ptr addrspace(1) %lane.slot
  br i1 %cmp9, label %label15, label %label16
label15:
  %x5 = phi i32 [ %x4, %label14 ], [ %x11, %label22 ]
  %y16 = phi i32 [ %y15, %label14 ], [ %y23, %label22 ]
  %u12 = phi i32 [ %u11, %label14 ], [ %u17, %label22 ]
  %uniform.fuel13 = phi i32 [ %uniform.fuel12, %label14 ], [ %uniform.fuel20, %label22 ]
  %struct9 = phi %pair.type [ %struct8, %label14 ], [ %struct14, %label22 ]
  %vector2 = phi <2 x i32> [ %vector1, %label14 ], [ %vector9, %label22 ]
  %z9 = phi i32 [ %z8, %label14 ], [ %z15, %label22 ]
  %w9 = phi i32 [ %w8, %label14 ], [ %w16, %label22 ]
  %v4 = phi i32 [ %v3, %label14 ], [ %v9, %label22 ]
  %lshr16 = lshr i32 %v4, 3
  %w10 = xor i32 %w9, %lshr16
  store volatile i32 %w10, ptr addrspace(1) %lane.slot
  %mul21 = mul i32 %v4, 1909519423
  %cmp10 = icmp ult i32 %mul21, 1288490188
  br i1 %cmp10, label %label22, label %label16
label16:
  %x6 = phi i32 [ %x4, %label14 ], [ %x5, %label15 ]
  %y17 = phi i32 [ %y15, %label14 ], [ %y16, %label15 ]
  %u13 = phi i32 [ %u11, %label14 ], [ %u12, %label15 ]
  %uniform.fuel14 = phi i32 [ %uniform.fuel12, %label14 ], [ %uniform.fuel13, %label15 ]
  %struct10 = phi %pair.type [ %struct8, %label14 ], [ %struct9, %label15 ]
  %vector3 = phi <2 x i32> [ %vector1, %label14 ], [ %vector2, %label15 ]
  %z10 = phi i32 [ %z8, %label14 ], [ %z9, %label15 ]
  %w11 = phi i32 [ %w8, %label14 ], [ %w10, %label15 ]
  %v5 = phi i32 [ %v3, %label14 ], [ %v4, %label15 ]
  %cmp11 = icmp sgt i32 %x6, %y17
  %vector4 = insertelement <2 x i32> %vector3, i32 %z10, i32 1
  %mul22 = mul i32 %u13, -694558403
  %cmp12 = icmp ult i32 %mul22, -1288490189
  br i1 %cmp12, label %label17, label %label23
label17:
  %w12 = add i32 %w11, %u13
  store volatile i32 %w12, ptr addrspace(1) %lane.slot
  br label %label18
label18:
  %x7 = phi i32 [ %x1, %label10 ], [ %x6, %label17 ]
  %y18 = phi i32 [ %y10, %label10 ], [ %y17, %label17 ]
  %u14 = phi i32 [ %u9, %label10 ], [ %u13, %label17 ]
  %uniform.fuel15 = phi i32 [ %uniform.fuel9, %label10 ], [ %uniform.fuel14, %label17 ]
  %struct11 = phi %pair.type [ %struct5, %label10 ], [ %struct10, %label17 ]
  %vector5 = phi <2 x i32> [ <i32 1, i32 2>, %label10 ], [ %vector4, %label17 ]
  %z11 = phi i32 [ %z6, %label10 ], [ %z10, %label17 ]
  %w13 = phi i32 [ %w6, %label10 ], [ %w12, %label17 ]
  %v6 = phi i32 [ %v, %label10 ], [ %v5, %label17 ]
  %x8 = sub i32 %x7, %u7
  store volatile i32 %x8, ptr addrspace(1) %lane.slot
  %mul23 = mul i32 %v6, 1493258221
  %cmp13 = icmp ult i32 %mul23, 1288490188
  br i1 %cmp13, label %label21, label %label19
label19:
  %y19 = xor i32 %y18, %x1
  %part = extractelement <2 x i32> %vector5, i32 0
  %vector6 = insertelement <2 x i32> %vector5, i32 %z11, i32 1
  store volatile i32 %part, ptr addrspace(1) %lane.slot
  %mul24 = mul i32 %v6, 682866447
  %cmp14 = icmp ugt i32 %mul24, -1288490189
  br i1 %cmp14, label %label22, label %label20
label20:
  %x9 = phi i32 [ %x2, %label12 ], [ %x8, %label19 ]
  %test4 = phi i1 [ %cmp8, %label12 ], [ %cmp13, %label19 ]
  %y20 = phi i32 [ %y12, %label12 ], [ %y19, %label19 ]
  %u15 = phi i32 [ %u10, %label12 ], [ %u14, %label19 ]
  %uniform.fuel16 = phi i32 [ %uniform.fuel10, %label12 ], [ %uniform.fuel15, %label19 ]
  %struct12 = phi %pair.type [ %struct7, %label12 ], [ %struct11, %label19 ]
  %vector7 = phi <2 x i32> [ %vector, %label12 ], [ %vector6, %label19 ]
  %z12 = phi i32 [ %z7, %label12 ], [ %z11, %label19 ]
  %w14 = phi i32 [ %w7, %label12 ], [ %w13, %label19 ]
  %v7 = phi i32 [ %v2, %label12 ], [ %v6, %label19 ]
  %lshr17 = lshr i32 %z12, 6
  %y21 = xor i32 %y20, %lshr17
  store volatile i32 %y21, ptr addrspace(1) %lane.slot
  %mul25 = mul i32 %w14, 1482414301
  %cmp15 = icmp ult i32 %mul25, -1288490189
  br i1 %cmp15, label %label21, label %exit
label21:
  %x10 = phi i32 [ %x8, %label18 ], [ %x9, %label20 ]
  %y22 = phi i32 [ %y18, %label18 ], [ %y21, %label20 ]
  %u16 = phi i32 [ %u14, %label18 ], [ %u15, %label20 ]
  %uniform.fuel17 = phi i32 [ %uniform.fuel15, %label18 ], [ %uniform.fuel16, %label20 ]
  %struct13 = phi %pair.type [ %struct11, %label18 ], [ %struct12, %label20 ]
  %vector8 = phi <2 x i32> [ %vector5, %label18 ], [ %vector7, %label20 ]
  %z13 = phi i32 [ %z11, %label18 ], [ %z12, %label20 ]
  %w15 = phi i32 [ %w13, %label18 ], [ %w14, %label20 ]
  %v8 = phi i32 [ %v6, %label18 ], [ %v7, %label20 ]
  %bit2 = zext i1 true to i32
  %mul26 = mul i32 %x10, 2094790837
  %cmp16 = icmp ugt i32 %mul26, -2147483648
  store volatile i32 %bit2, ptr addrspace(1) %lane.slot
  %uniform.fuel18 = sub i32 %uniform.fuel17, 1
  %add6 = add i32 %w15, %uniform.fuel18
  %mul27 = mul i32 %add6, 26840805
  %lshr18 = lshr i32 %mul27, 25
  %cmp17 = icmp slt i32 %lshr18, %uniform.fuel18
  br i1 %cmp17, label %label13, label %label22
label22:
  %x11 = phi i32 [ %x5, %label15 ], [ %x8, %label19 ], [ %x10, %label21 ]
  %test5 = phi i1 [ %cmp10, %label15 ], [ %cmp13, %label19 ], [ %cmp16, %label21 ]
  %y23 = phi i32 [ %y16, %label15 ], [ %y19, %label19 ], [ %y22, %label21 ]
  %u17 = phi i32 [ %u12, %label15 ], [ %u14, %label19 ], [ %u16, %label21 ]
  %uniform.fuel19 = phi i32 [ %uniform.fuel13, %label15 ], [ %uniform.fuel15, %label19 ], [ %uniform.fuel18, %label21 ]
  %struct14 = phi %pair.type [ %struct9, %label15 ], [ %struct11, %label19 ], [ %struct13, %label21 ]
  %vector9 = phi <2 x i32> [ %vector2, %label15 ], [ %vector6, %label19 ], [ %vector8, %label21 ]
  %z14 = phi i32 [ %z9, %label15 ], [ %z11, %label19 ], [ %z13, %label21 ]
  %w16 = phi i32 [ %w10, %label15 ], [ %w13, %label19 ], [ %w15, %label21 ]
  %v9 = phi i32 [ %v4, %label15 ], [ %v6, %label19 ], [ %v8, %label21 ]
  %mul28 = mul i32 %z14, 1568837033
  %z15 = sub i32 %mul28, 36
  store volatile i32 %z15, ptr addrspace(1) %lane.slot
  %uniform.fuel20 = sub i32 %uniform.fuel19, 1
  %add7 = add i32 %u17, %uniform.fuel20
  %mul29 = mul i32 %add7, -1845105919
  %lshr19 = lshr i32 %mul29, 25
  %cmp18 = icmp slt i32 %lshr19, %uniform.fuel20
  br i1 %cmp18, label %label15, label %label23
label23:
  %x12 = phi i32 [ %x6, %label16 ], [ %x11, %label22 ]
  %test6 = phi i1 [ %cmp11, %label16 ], [ %test5, %label22 ]
  %y24 = phi i32 [ %y17, %label16 ], [ %y23, %label22 ]
  %u18 = phi i32 [ %u13, %label16 ], [ %u17, %label22 ]
  %struct15 = phi %pair.type [ %struct10, %label16 ], [ %struct14, %label22 ]
  %vector10 = phi <2 x i32> [ %vector4, %label16 ], [ %vector9, %label22 ]
  %z16 = phi i32 [ %z10, %label16 ], [ %z15, %label22 ]
  %w17 = phi i32 [ %w11, %label16 ], [ %w16, %label22 ]
  %v10 = phi i32 [ %v5, %label16 ], [ %v9, %label22 ]
  %vector11 = insertelement <2 x i32> %vector10, i32 %z16, i32 1
  br label %exit
exit:
  %x13 = phi i32 [ %x9, %label20 ], [ %x12, %label23 ]
  %test7 = phi i1 [ %test4, %label20 ], [ %test6, %label23 ]
  %y25 = phi i32 [ %y21, %label20 ], [ %y24, %label23 ]
  %u19 = phi i32 [ %u15, %label20 ], [ %u18, %label23 ]
  %struct16 = phi %pair.type [ %struct12, %label20 ], [ %struct15, %label23 ]
  %vector12 = phi <2 x i32> [ %vector7, %label20 ], [ %vector11, %label23 ]
  %z17 = phi i32 [ %z12, %label20 ], [ %z16, %label23 ]
  %w18 = phi i32 [ %w14, %label20 ], [ %w17, %label23 ]
  %v11 = phi i32 [ %v7, %label20 ], [ %v10, %label23 ]
  %xor6 = xor i32 %x13, %y25
  %xor7 = xor i32 %xor6, %z17
  %bit3 = zext i1 %flag2 to i32
  %xor8 = xor i32 %xor7, %bit3
  %part1 = extractvalue %pair.type %struct16, 1
  %xor9 = xor i32 %xor8, %part1
  %part2 = extractelement <2 x i32> %vector12, i32 1
  %xor10 = xor i32 %xor9, %part2
  %bit4 = zext i1 %test7 to i32
  %xor11 = xor i32 %xor10, %bit4
  %xor12 = xor i32 %xor11, %u19
  %xor13 = xor i32 %xor12, %v11
  %xor14 = xor i32 %xor13, %w18
  br label %tail
tail:
  store volatile i32 %xor14, ptr addrspace(1) %lane.slot
  ret void
}
