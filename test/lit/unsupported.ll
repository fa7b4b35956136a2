; RUN: not llvm-structurize -disable-output %s 2>&1 | FileCheck %s --check-prefix=ERROR
; RUN: llvm-structurize -disable-output -passes='structurizecfg<skip-unsupported>' %s 2>&1 | FileCheck %s --check-prefix=WARNING
; RUN: llvm-structurize -S -passes='structurizecfg<skip-unsupported>' %s | diff - %s

; An indirectbr is rejected at its line, or skipped.

; ERROR:   unsupported.ll:13:3: error: in function @jumps: {{.*}}indirectbr
; WARNING: unsupported.ll:13:3: warning: in function @jumps: {{.*}}indirectbr

define i32 @jumps(i1 %c) {
entry:
  %to = select i1 %c, ptr blockaddress(@jumps, %one), ptr blockaddress(@jumps, %two)
  indirectbr ptr %to, [ label %one, label %two ]
one:
  ret i32 1
two:
  ret i32 2
}
