; Names that a pass would choose, that are keywords, or that need their quotes.
declare i1 @more()
declare void @"define br; %x"(i32)
@text = constant [19 x i8] c"ret; /* define { \22\00"

define i32 @define(i32 %flag, i32 %x.out, i32 %merged, i1 %"a b", i32 %"0") {
Flow:
  br i1 %"a b", label %dx.LoopExit, label %br
dx.LoopExit:
  %phi = phi i32 [ %flag, %Flow ], [ %x, %"ret:" ]
  %Flow1 = call i1 @more()
  br i1 %Flow1, label %"ret:", label %dx.LoopLatch
br:
  %label = phi i32 [ %merged, %Flow ], [ %"0", %"ret:" ]
  br label %"ret:"
"ret:":
  %x = phi i32 [ %phi, %dx.LoopExit ], [ %label, %br ]
  %"é;\22" = add i32 %x, %x.out
  %-1a = add i32 %x, 1
  switch i32 %x, label %dx.EndIfScope [
    i32 1, label %br
    i32 -2, label %dx.LoopExit
    i32 3, label %"1st.ret"
  ]
dx.LoopLatch:
  ret i32 %phi
dx.EndIfScope:
  call void @"define br; %x"(i32 %"é;\22")
  call void @"define br; %x"(i32 %-1a)
  ret i32 %x
1st.ret:
  unreachable
}
