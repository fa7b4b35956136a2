; NOTE: llvm-structurize-update-checks writes the lines of CHECK
; RUN: llvm-structurize -S -verify-each -passes='lower-switch' %s | FileCheck %s

; Adjacent cases with one target are one range.

declare void @emit(i32)

define i32 @choose(i32 %a) {
; CHECK-LABEL: define i32 @choose(i32 %a) {
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %Pivot = icmp slt i32 %a, 5
; CHECK-NEXT:    br i1 %Pivot, label %LeafBlock, label %LeafBlock1
; CHECK:       LeafBlock:
; CHECK-NEXT:    %offset = sub i32 %a, 1
; CHECK-NEXT:    %SwitchLeaf = icmp ule i32 %offset, 1
; CHECK-NEXT:    br i1 %SwitchLeaf, label %low, label %done
; CHECK:       LeafBlock1:
; CHECK-NEXT:    %SwitchLeaf1 = icmp eq i32 %a, 5
; CHECK-NEXT:    br i1 %SwitchLeaf1, label %high, label %done
; CHECK-NEXT:  low:
; CHECK-NEXT:    call void @emit(i32 1)
; CHECK-NEXT:    br label %high
; CHECK-NEXT:  high:
; CHECK-NEXT:    call void @emit(i32 2)
; CHECK-NEXT:    br label %done
; CHECK-NEXT:  done:
; CHECK-NEXT:    %r = phi i32 [ 0, %LeafBlock ], [ 0, %LeafBlock1 ], [ 1, %high ]
; CHECK-NEXT:    ret i32 %r
; CHECK-NEXT:  }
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
