; NOTE: llvm-structurize-update-checks writes the lines of CHECK
; RUN: llvm-structurize -S -verify-each -passes='spirv-structurizer<clone-budget=0;no-terminal-exits>' %s | FileCheck %s

; The switch stays, and declares its merge block. No case falls through: %high comes after it.

declare void @emit(i32)

define i32 @choose(i32 %a) {
; CHECK-LABEL: define i32 @choose(i32 %a) {
; CHECK-NEXT:  entry:
; CHECK-NEXT:    call void @llvm.spv.selection.merge.p0(ptr blockaddress(@choose, %merge1), i32 0)
; CHECK-NEXT:    switch i32 %a, label %merge1 [
; CHECK-NEXT:      i32 1, label %low
; CHECK-NEXT:      i32 2, label %low
; CHECK-NEXT:      i32 5, label %merge
; CHECK-NEXT:    ]
; CHECK-NEXT:  low:
; CHECK-NEXT:    call void @emit(i32 1)
; CHECK-NEXT:    br label %merge1
; CHECK:       merge:
; CHECK-NEXT:    br label %merge1
; CHECK:       merge1:
; CHECK-NEXT:    %flag = phi i1 [ false, %entry ], [ true, %low ], [ true, %merge ]
; CHECK-NEXT:    call void @llvm.spv.selection.merge.p0(ptr blockaddress(@choose, %done), i32 0)
; CHECK-NEXT:    br i1 %flag, label %high, label %done
; CHECK-NEXT:  high:
; CHECK-NEXT:    call void @emit(i32 2)
; CHECK-NEXT:    br label %done
; CHECK-NEXT:  done:
; CHECK-NEXT:    %r = phi i32 [ 0, %merge1 ], [ 1, %high ]
; CHECK-NEXT:    ret i32 %r
; CHECK-NEXT:  }
; CHECK:       declare void @llvm.spv.selection.merge.p0(ptr, i32 immarg)
entry:
  switch i32 %a, label %done [
    i32 1, label %low
    i32 2, label %low
    i32 5, label %high
  ]
low:
  call void @emit(i32 1)
  br label %high
high:
  call void @emit(i32 2)
  br label %done
done:
  %r = phi i32 [ 0, %entry ], [ 1, %high ]
  ret i32 %r
}
