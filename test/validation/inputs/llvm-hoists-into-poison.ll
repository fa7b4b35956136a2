; The validator proves our output, and rejects that of LLVM 22, which returns poison for a key.
define i32 @pick(i8 %key, <4 x i32> %v) {
entry:
  switch i8 %key, label %other [ i8 0, label %zero
                                 i8 1, label %one ]
zero:
  %a = extractelement <4 x i32> %v, i64 0
  br label %end
one:
  %b = extractelement <4 x i32> %v, i64 1
  br label %end
other:
  %c = extractelement <4 x i32> %v, i64 2
  br label %end
end:
  %r = phi i32 [ %a, %zero ], [ %b, %one ], [ %c, %other ]
  ret i32 %r
}
