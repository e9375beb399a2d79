; A stack map records where values are, in a form that Regatta does not write.
; FLAGS: --clang-flag=-no-pie
; REFUSED BY TEXT: stack maps

define i32 @main(i32 %count) {
  call void (i64, i32, ...) @llvm.experimental.stackmap(i64 1, i32 0, i32 %count)
  ret i32 0
}
