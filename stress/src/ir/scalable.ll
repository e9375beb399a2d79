; SVE's operations, for scalable.rs. Most are inlined, so that their values are the caller's.

%V = type <vscale x 4 x i32>
%P = type <vscale x 4 x i1>

@tuples = internal global [1024 x i8] zeroinitializer, align 16

define internal %V @vector_start(i32 %seed) alwaysinline {
  %r = call %V @llvm.aarch64.sve.index.nxv4i32(i32 %seed, i32 %seed)
  ret %V %r
}

define internal i32 @vector_sum(%V %a) alwaysinline {
  %r = call i32 @llvm.vector.reduce.add.nxv4i32(%V %a)
  ret i32 %r
}

define internal %P @predicate_start(%V %a, %V %b) alwaysinline {
  %r = icmp ult %V %a, %b
  ret %P %r
}

define internal %P @predicate_mix(%V %a, %V %b, %P %p) alwaysinline {
  %q = icmp slt %V %a, %b
  %r = xor %P %p, %q
  ret %P %r
}

; The vector convention keeps z8 to z23 and p4 to p15, so this one must save them.
define internal %V @vector_call(%V %a, %V %b, %P %p) noinline {
  %seed = call i32 @vector_sum(%V %a)
  %mixed = call i32 @mix(i32 signext %seed)
  %c = call %V @vector_start(i32 %mixed)
  %r = select %P %p, %V %c, %V %b
  ret %V %r
}

define internal %V @vector_leaf(%V %a, %V %b, %P %p) noinline {
  %c = mul %V %a, %b
  %r = select %P %p, %V %c, %V %a
  ret %V %r
}

define internal %V @vector_add(%V %a, %V %b, %P %p) alwaysinline {
  %c = add %V %a, %b
  %r = select %P %p, %V %c, %V %a
  ret %V %r
}

; Destructive instructions, which LLVM may have to prefix with a move.
define internal %V @vector_multiply(%V %a, %V %b, %P %p) alwaysinline {
  %c = mul %V %a, %b
  %r = add %V %c, splat (i32 1000003)
  ret %V %r
}

define internal %V @vector_shift(%V %a, %V %b, %P %p) alwaysinline {
  %n = and %V %b, splat (i32 7)
  %c = lshr %V %a, %n
  %r = call %V @llvm.smax.nxv4i32(%V %c, %V %b)
  ret %V %r
}

; A NEON register is the first part of an SVE one.
define internal %V @vector_neon(%V %a, %V %b, %P %p) alwaysinline {
  %low = call <4 x i32> @llvm.vector.extract.v4i32.nxv4i32(%V %b, i64 0)
  %turned = shufflevector <4 x i32> %low, <4 x i32> poison, <4 x i32> <i32 1, i32 2, i32 3, i32 0>
  %r = call %V @llvm.vector.insert.nxv4i32.v4i32(%V %a, <4 x i32> %turned, i64 0)
  ret %V %r
}

define internal %V @vector_tuple2(%V %a, %V %b, %P %p) alwaysinline {
  %c = add %V %a, %b
  %d = xor %V %c, %b
  call void @llvm.aarch64.sve.st2.nxv4i32(%V %a, %V %b, %P splat (i1 true), ptr @tuples)
  %all = call {%V, %V} @llvm.aarch64.sve.ld2.sret.nxv4i32(%P %p, ptr @tuples)
  %first = extractvalue {%V, %V} %all, 0
  %last = extractvalue {%V, %V} %all, 1
  %r = sub %V %first, %last
  %s = add %V %r, %b
  ret %V %s
}

define internal %V @vector_tuple3(%V %a, %V %b, %P %p) alwaysinline {
  %c = add %V %a, %b
  %d = xor %V %c, %b
  call void @llvm.aarch64.sve.st3.nxv4i32(%V %a, %V %b, %V %c, %P splat (i1 true), ptr @tuples)
  %all = call {%V, %V, %V} @llvm.aarch64.sve.ld3.sret.nxv4i32(%P %p, ptr @tuples)
  %first = extractvalue {%V, %V, %V} %all, 0
  %last = extractvalue {%V, %V, %V} %all, 2
  %r = sub %V %first, %last
  %s = add %V %r, %b
  ret %V %s
}

define internal %V @vector_tuple4(%V %a, %V %b, %P %p) alwaysinline {
  %c = add %V %a, %b
  %d = xor %V %c, %b
  call void @llvm.aarch64.sve.st4.nxv4i32(%V %a, %V %b, %V %c, %V %d, %P splat (i1 true), ptr @tuples)
  %all = call {%V, %V, %V, %V} @llvm.aarch64.sve.ld4.sret.nxv4i32(%P %p, ptr @tuples)
  %first = extractvalue {%V, %V, %V, %V} %all, 0
  %last = extractvalue {%V, %V, %V, %V} %all, 3
  %r = sub %V %first, %last
  %s = add %V %r, %b
  ret %V %s
}
