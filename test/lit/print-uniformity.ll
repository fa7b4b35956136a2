; RUN: llvm-structurize -disable-output -passes='print<uniformity>' %s 2>&1 | FileCheck %s --match-full-lines

; The counter is uniform in the loop. Lanes leave at different counts, so after it, it is not.
; CHECK:      Uniformity of @count:
; CHECK-NEXT:              i32 %n
; CHECK-NEXT:   DIVERGENT: i32 %lane
; CHECK-NEXT: entry:
; CHECK-NEXT:              br label %loop
; CHECK-NEXT: loop:  ; under a divergent branch
; CHECK-NEXT:              %i = phi i32 [ %n, %entry ], [ %next, %loop ]
; CHECK-NEXT:              %next = add i32 %i, 1
; CHECK-NEXT:   DIVERGENT: %more = icmp ult i32 %next, %lane
; CHECK-NEXT:   DIVERGENT: br i1 %more, label %loop, label %done
; CHECK-NEXT: done:
; CHECK-NEXT:   DIVERGENT: %twice = add i32 %next, %next
; CHECK-NEXT:              ret i32 %twice
target triple = "amdgcn-amd-amdhsa"

define i32 @count(i32 inreg %n, i32 %lane) {
entry:
  br label %loop
loop:
  %i = phi i32 [ %n, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %lane
  br i1 %more, label %loop, label %done
done:
  %twice = add i32 %next, %next
  ret i32 %twice
}
