; NOTE: llvm-structurize-update-checks writes the lines of CHECK
; RUN: llvm-structurize -S -verify-each -passes=hoist-common %s | FileCheck %s

; Three consecutive ifs convert %i, so it is converted once before them.

declare void @emit(i32)

define i32 @repeated(i32 %i, i1 %a, i1 %b, i1 %c) {
; CHECK-LABEL: define i32 @repeated(i32 %i, i1 %a, i1 %b, i1 %c) {
; CHECK-NEXT:  entry:
; CHECK-NEXT:    %f = uitofp i32 %i to float
; CHECK-NEXT:    br i1 %a, label %first, label %after.first
; CHECK-NEXT:  first:
; CHECK-NEXT:    %f.bits = bitcast float %f to i32
; CHECK-NEXT:    call void @emit(i32 %f.bits)
; CHECK-NEXT:    br label %after.first
; CHECK-NEXT:  after.first:
; CHECK-NEXT:    br i1 %b, label %second, label %after.second
; CHECK-NEXT:  second:
; CHECK-NEXT:    %g.bits = bitcast float %f to i32
; CHECK-NEXT:    call void @emit(i32 %g.bits)
; CHECK-NEXT:    br label %after.second
; CHECK-NEXT:  after.second:
; CHECK-NEXT:    br i1 %c, label %third, label %exit
; CHECK-NEXT:  third:
; CHECK-NEXT:    %h.bits = bitcast float %f to i32
; CHECK-NEXT:    call void @emit(i32 %h.bits)
; CHECK-NEXT:    br label %exit
; CHECK-NEXT:  exit:
; CHECK-NEXT:    ret i32 0
; CHECK-NEXT:  }
entry:
  br i1 %a, label %first, label %after.first
first:
  %f = uitofp i32 %i to float
  %f.bits = bitcast float %f to i32
  call void @emit(i32 %f.bits)
  br label %after.first
after.first:
  br i1 %b, label %second, label %after.second
second:
  %g = uitofp i32 %i to float
  %g.bits = bitcast float %g to i32
  call void @emit(i32 %g.bits)
  br label %after.second
after.second:
  br i1 %c, label %third, label %exit
third:
  %h = uitofp i32 %i to float
  %h.bits = bitcast float %h to i32
  call void @emit(i32 %h.bits)
  br label %exit
exit:
  ret i32 0
}
