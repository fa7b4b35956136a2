; RUN: llvm-structurize -S -structurizecfg %s | FileCheck %s

; The back edge is the latch's false side, and the loop's hint is on that latch.

declare void @emit(i32)

define i32 @search(i32 %a, i32 %b) {
; CHECK:     br i1 %{{[^,]+}}, label %{{[^,]+}}, label %head, !llvm.loop !0
; CHECK-NOT: !llvm.loop
entry:
  %last = and i32 %b, 7
  br label %head
head:
  %i = phi i32 [ 0, %entry ], [ %next, %step ]
  %hit = icmp eq i32 %i, %a
  br i1 %hit, label %found, label %step
step:
  %next = add i32 %i, 1
  %more = icmp ult i32 %i, %last
  br i1 %more, label %head, label %done, !llvm.loop !0
found:
  call void @emit(i32 %i)
  br label %done
done:
  %r = phi i32 [ %i, %found ], [ -1, %step ]
  ret i32 %r
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.unroll.disable"}
