; llc prints globals first, and LLVM 19 then confuses the address of a named block with that of a
; numbered one. Its own passes name blocks, so C with computed gotos can come to this.
; REFUSED BY TEXT: which block is which
@numbered = global ptr blockaddress(@main, %2)

define i32 @main() {
  %1 = load volatile ptr, ptr @named
  indirectbr ptr %1, [label %2, label %right]
2:
  ret i32 1
right:
  ret i32 0
}

@named = global ptr blockaddress(@main, %right)
