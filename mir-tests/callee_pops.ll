; The callee removes its stack arguments, and the caller's frame must not shift.

define tailcc i64 @eighth(i64, i64, i64, i64, i64, i64, i64, i64 %last) noinline {
  ret i64 %last
}

define i32 @main() {
  %local = alloca i64
  store volatile i64 2, ptr %local
  %result = call tailcc i64 @eighth(i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 40)
  %kept = load volatile i64, ptr %local
  %sum = add i64 %result, %kept
  %wrong = icmp ne i64 %sum, 42
  %status = zext i1 %wrong to i32
  ret i32 %status
}
