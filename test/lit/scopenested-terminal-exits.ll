; NOTE: llvm-structurize-update-checks writes the lines of FLAT NESTED
; RUN: llvm-structurize -disable-output -passes='scopenested,print<scopenest>' %s 2>&1 | FileCheck %s --check-prefix=FLAT
; RUN: llvm-structurize -disable-output -passes='scopenested<no-terminal-exits>,print<scopenest>' %s 2>&1 | FileCheck %s --check-prefix=NESTED

; An early exit does not nest the code after it, except with no-terminal-exits.

declare void @emit(i32)

define i32 @guards(i1 %c, i1 %d) {
entry:
  br i1 %c, label %fail, label %next
next:
  call void @emit(i32 1)
  br i1 %d, label %fail, label %work
work:
  call void @emit(i32 2)
  ret i32 0
fail:
  ret i32 -1
}
; FLAT:       ScopeNestInfo:
; FLAT-NEXT:  @TopLevel_Begin
; FLAT-NEXT:      entry
; FLAT-NEXT:      @If_Begin
; FLAT-NEXT:          fail.copy
; FLAT-NEXT:      @If_End
; FLAT-NEXT:      dx.EndIfScope
; FLAT-NEXT:      next
; FLAT-NEXT:      @If_Begin
; FLAT-NEXT:          fail
; FLAT-NEXT:      @If_End
; FLAT-NEXT:      dx.EndIfScope.1
; FLAT-NEXT:      work
; FLAT-NEXT:  @TopLevel_End
; NESTED:       ScopeNestInfo:
; NESTED-NEXT:  @TopLevel_Begin
; NESTED-NEXT:      entry
; NESTED-NEXT:      @If_Begin
; NESTED-NEXT:      @If_Else
; NESTED-NEXT:          next
; NESTED-NEXT:          @If_Begin
; NESTED-NEXT:          @If_Else
; NESTED-NEXT:              work
; NESTED-NEXT:          @If_End
; NESTED-NEXT:          dx.EndIfScope
; NESTED-NEXT:      @If_End
; NESTED-NEXT:      dx.EndIfScope.1
; NESTED-NEXT:      fail
; NESTED-NEXT:  @TopLevel_End
