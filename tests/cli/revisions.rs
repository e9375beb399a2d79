//! What is gained in finished code by revising a function, and by keeping its frame small.

use itertools::Itertools;

use crate::sandbox::Sandbox;

/// The bytes of stack that the one function of `source` takes.
fn frame_bytes(source: &str, flags: &str) -> u32 {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", source);
    sandbox.succeed(&format!("regatta cc --strict {flags} -O2 -fstack-usage -c a.c -o a.o"));
    sandbox.read("a.su").split('\t').nth(1).unwrap().parse().unwrap()
}

#[test]
fn addresses_that_llvm_hoists_take_no_slots() {
    let merge =
        |i| format!("if (has[{i}]) {{ if (to[{i}]) drop(to[{i}]); to[{i}] = copy(&to[{i}]); }}");
    let source = format!(
        "char *copy(char **); void drop(char *);
        void merge(char **to, const int *has, long count) {{ while (count--) {{ {} }} }}",
        (1..250).map(merge).join("\n")
    );
    assert!(frame_bytes(&source, "--effort 1") > 1900);
    assert!(frame_bytes(&source, "") <= 96);
}

#[test]
fn slots_are_shared_however_many_there_are() {
    const VALUES: u32 = 600;
    let each = |line: &dyn Fn(u32) -> String| (0..VALUES).map(line).join("\n");
    let (loads, stores) = (each(&|i| format!("long v{i} = *p;")), each(&|i| format!("*p = v{i};")));
    let source =
        format!("void f(volatile long *p) {{ {} }}", format!("{{ {loads} {stores} }}").repeat(3));
    assert!(frame_bytes(&source, "") <= 8 * VALUES);
}

#[test]
fn an_index_from_another_block_is_not_extended_again() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.c",
        "unsigned last(const unsigned *next, unsigned limit) {
            unsigned at = *next, before;
            do before = at, at = next[at]; while (at > limit);
            return before + at;
        }",
    );
    let moves = |flags| {
        sandbox.succeed(&format!("regatta cc --strict {flags} -O2 -S a.c -o a.s"));
        sandbox.read("a.s").matches("movl\t%").count()
    };
    assert!(moves("") < moves("--effort 1"), "{}", sandbox.read("a.s"));
}

#[test]
fn arguments_on_the_stack_are_not_copied_to_slots() {
    let source = format!(
        "long next(long);
        long f(long n {}) {{ long s = 0; while (n--) {{ long j = next(n); {} }} return s; }}",
        repeat(", long *p#", 24),
        repeat("s = (s ^ p#[j]) + n;", 24)
    );
    assert!(frame_bytes(&source, "--target=riscv64-linux-gnu") <= 112);
}

/// The instructions of the one function of `source`.
fn instructions(source: &str, flags: &str) -> Vec<String> {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", source);
    sandbox.succeed(&format!("regatta cc --strict {flags} -O2 -S a.c -o a.s"));
    let is_instruction = |line: &&str| line.starts_with(|first: char| first.is_ascii_lowercase());
    sandbox
        .read("a.s")
        .lines()
        .filter_map(|line| line.strip_prefix('\t'))
        .filter(is_instruction)
        .map(str::to_owned)
        .collect()
}

/// How many of those contain `text`: without revisions, and with them.
fn count(source: &str, flags: &str, text: &str) -> (usize, usize) {
    ["--effort 1", ""]
        .map(|effort| {
            instructions(source, &format!("{effort} {flags}"))
                .iter()
                .filter(|line| line.contains(text))
                .count()
        })
        .into()
}

fn repeat(text: &str, times: usize) -> String {
    (0..times).map(|i| text.replace('#', &i.to_string())).join(" ")
}

#[test]
fn sums_that_start_at_zero_in_any_case_take_no_slots() {
    let source = format!(
        "#define SUM __builtin_ia32_crc32di
        long f(long *p, long *q, long *r, long first, long n) {{
            long x = 1, y = 0, z = 0;
            switch (first) do {{ {} x ^= y + z, y = z = 0; default:; }} while (--n > 0);
            return x;
        }}",
        repeat("case 64 - #: x = SUM(x, p[#]), y = SUM(y, q[#]), z = SUM(z, r[#]);", 64)
    );
    assert!(matches!(count(&source, "-msse4.2", "(%rsp)"), (20.., 0)));
}

#[test]
fn a_sum_that_one_path_needs_is_not_kept_as_its_terms() {
    let source = format!(
        "void f(long *restrict p, long *restrict out, int wanted) {{ long s = 0; {} *out = 1; if (wanted) out[9] = s; }}",
        repeat("s += p[16 * #];", 48)
    );
    assert!(matches!(count(&source, "", "(%rsp)"), (20.., 0)));
    assert_eq!(count(&source, "", "push").1, 0);
}

#[test]
fn the_factor_that_is_in_the_fixed_register_stays_there() {
    for product in ["a * b", "b * a"] {
        let source = format!(
            "typedef unsigned long u;
            u f(u *high, u unused, u a, u b) {{ __uint128_t m = (__uint128_t){product}; *high = m >> 64; return m; }}"
        );
        assert_eq!(instructions(&source, "-mbmi2").len(), 3, "{product}");
    }
}

#[test]
fn a_tuple_is_accumulated_in_place() {
    let source = "#include <arm_neon.h>
        void f(float *out, const float *a, long n) {
            float32x4x4_t sums = {0};
            for (long i = 0; i < n; i++)
                for (int j = 0; j < 4; j++) sums.val[j] += vld1q_f32(a + 16 * i + 4 * j);
            vst1q_f32_x4(out, sums);
        }";
    assert!(matches!(
        count(source, "--target=aarch64-linux-gnu -ffreestanding", "mov\tv"),
        (1.., 0)
    ));
}

#[test]
fn masks_wait_in_general_registers() {
    let source = format!(
        "#include <immintrin.h>
        void f(__m512i *v, __m512i *keys, long n) {{ {} for (; n--; v++) {{ __m512i x = *v; {} *v = x; }} }}",
        repeat(r#"__mmask16 m# = _mm512_cmpgt_epi32_mask(keys[#], *v); __asm__("" : "+k"(m#));"#, 10),
        repeat("x = _mm512_mask_add_epi32(x, m#, x, _mm512_rol_epi32(x, # + 1));", 10)
    );
    assert!(matches!(count(&source, "-march=skylake-avx512", "(%rsp)"), (1.., 0)));
}

#[test]
fn a_double_that_has_been_through_fabs_takes_eight_bytes() {
    let source = format!(
        "double next(double);
        double f(double s) {{ {} {} return s; }}",
        repeat("double a# = __builtin_fabs(next(#));", 20),
        repeat("s = next(s - a#);", 20)
    );
    assert!(frame_bytes(&source, "--effort 1 -fno-slp-vectorize") >= 20 * 16);
    assert!(frame_bytes(&source, "-fno-slp-vectorize") <= 184);
}

#[test]
fn a_conversion_inherits_no_lanes_from_another_register() {
    let sandbox = Sandbox::new();
    sandbox.write("a.c", "void f(float *p, double a, double b, double c) { p[0] = b; p[2] = c; }");
    sandbox.succeed("regatta cc --strict -O2 -S a.c -o a.s");
    let code = sandbox.read("a.s");
    let conversions = code.lines().filter_map(|line| line.strip_prefix("\tcvtsd2ss\t"));
    let in_place = conversions.map(|operands| operands.split(", ").all_equal());
    assert_eq!(Vec::from_iter(in_place), [true; 2], "{code}");
}
