; NOTE: llvm-structurize-update-checks writes the lines of NAME SYNTAX VALUE
; RUN: not llvm-structurize -disable-output -passes=structurize-cfg %s 2>&1 | FileCheck %s --check-prefix=NAME
; RUN: not llvm-structurize -disable-output -passes='scopenested<clone-budget=lots>' %s 2>&1 | FileCheck %s --check-prefix=VALUE
; RUN: not llvm-structurize -disable-output -passes='function(verify' %s 2>&1 | FileCheck %s --check-prefix=SYNTAX

; A bad pipeline is rejected with a caret.

define i32 @f(i32 %a) {
  ret i32 %a
}
; NAME:       llvm-structurize: <passes>:1:1: error: unknown pass 'structurize-cfg'; did you mean 'structurizecfg'?
; NAME-NEXT:  structurize-cfg
; NAME-NEXT:  ^
; VALUE:       llvm-structurize: <passes>:1:13: error: in pass 'scopenested': 'clone-budget' needs a non-negative integer, not 'lots'
; VALUE-NEXT:  scopenested<clone-budget=lots>
; VALUE-NEXT:              ^
; SYNTAX:       llvm-structurize: <passes>:1:16: error: expected ')'
; SYNTAX-NEXT:  function(verify
; SYNTAX-NEXT:                 ^
