; Debug records that name numbered values, in and after a loop.
declare i1 @more()

define i32 @f(i32 %0) !dbg !3 {
  br label %5, !dbg !6

2:
    #dbg_value(i32 %9, !5, !DIExpression(), !6)
  %3 = add i32 %9, 1, !dbg !6
    #dbg_value(!DIArgList(i32 %3, i32 %6), !5, !DIExpression(DW_OP_LLVM_arg, 0, DW_OP_LLVM_arg, 1, DW_OP_plus), !6)
  ret i32 %3, !dbg !6

4:
  ret i32 0, !dbg !6

5:
  %6 = phi i32 [ %0, %1 ], [ %9, %8 ], !dbg !6
    #dbg_value(i32 %6, !5, !DIExpression(), !6)
  %7 = call i1 @more(), !dbg !6
  br i1 %7, label %8, label %4, !dbg !6

8:
  %9 = mul i32 %6, 3, !dbg !6
  %10 = icmp eq i32 %9, 7, !dbg !6
    #dbg_value(i1 %10, !5, !DIExpression(), !6)
  br i1 %10, label %5, label %2, !dbg !6
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "a.c", directory: "/")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", file: !1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DISubroutineType(types: !{})
!5 = !DILocalVariable(name: "x", scope: !3, file: !1, type: !7)
!6 = !DILocation(line: 1, scope: !3)
!7 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
