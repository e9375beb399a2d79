; Names may hold any character, and MIR quotes them in two different ways.

define i32 @"a b'c: <d>, #e"(i32 %x) noinline {
  %y = sub i32 %x, 1
  ret i32 %y
}

define i32 @"\01\C3\A9t\C3\A9"(i32 %x) noinline {
  %y = call i32 @"a b'c: <d>, #e"(i32 %x)
  ret i32 %y
}

define i32 @main(i32 %count) {
  %status = call i32 @"\01\C3\A9t\C3\A9"(i32 %count)
  ret i32 %status
}
