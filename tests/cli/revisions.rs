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
    let each = |text: &str| (0..24).map(|i| text.replace('#', &i.to_string())).join("");
    let source = format!(
        "long next(long);
        long f(long n {}) {{ long s = 0; while (n--) {{ long j = next(n); {} }} return s; }}",
        each(", long *p#"),
        each("s = (s ^ p#[j]) + n;")
    );
    assert!(frame_bytes(&source, "--target=riscv64-linux-gnu") <= 112);
}
