; NOTE: llvm-structurize-update-checks writes the lines of CHECK
; RUN: echo kept > %t.ll
; RUN: not llvm-structurize -S %s -o %t.ll 2>&1 | FileCheck %s
; RUN: echo kept | diff - %t.ll

; The error shows the line, and the output file is unchanged.

define i32 @f(i32 %a) {
entry:
  ret i32 %missing
}
; CHECK:       llvm-structurize: {{.*}}/error-invalid-ir.ll:{{[0-9]+}}:11: error: use of undefined value '%missing'
; CHECK-NEXT:    ret i32 %missing
; CHECK-NEXT:            ^
