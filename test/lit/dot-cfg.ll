; RUN: rm -rf %t && mkdir %t && cd %t
; RUN: llvm-structurize -disable-output -passes='scopenested,dot-cfg<only>' %s 2>&1 | FileCheck %s --check-prefix=SAID
; RUN: FileCheck %s --input-file .pick.dot

; The graph is written to the working directory, with its branch kinds.

; SAID:      Writing '.pick.dot'...
; CHECK:     digraph
; CHECK-DAG: entry\n[IfBegin]
; CHECK-DAG: [IfEnd]

declare void @emit(i32)

define i32 @pick(i1 %c) {
entry:
  br i1 %c, label %then, label %else
then:
  call void @emit(i32 1)
  br label %join
else:
  call void @emit(i32 2)
  br label %join
join:
  %r = phi i32 [ 10, %then ], [ 20, %else ]
  ret i32 %r
}
