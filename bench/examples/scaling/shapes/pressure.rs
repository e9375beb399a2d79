//! Shapes in C whose live values grow in number with the function.

use std::io::{Result, Write};

use super::{OPAQUE, define_values, list, random, store_values};

pub fn wide(out: &mut dyn Write, n: usize) -> Result<()> {
    let mut random = random();
    writeln!(out, "{OPAQUE}\nvoid f(u *a) {{")?;
    for i in 0..n {
        writeln!(out, "u v{i} = ext({i}); if (v{i} & 1) put(v{});", random.usize(..=i))?;
    }
    store_values(out, n)?;
    writeln!(out, "}}")
}

pub fn registrations(out: &mut dyn Write, n: usize) -> Result<()> {
    let (mut random, constants) = (random(), n.div_ceil(4));
    writeln!(out, "void reg(void *, const char *, long, long, double, void *); void *mk(long);")?;
    for i in 0..constants {
        writeln!(out, "extern char g{i}[];")?;
    }
    writeln!(out, "void f(void *c) {{")?;
    for _ in 0..n {
        let [a, b, c, d] = [(); 4].map(|()| random.usize(..constants));
        write!(out, "{{ void *p = mk({a}L << 33); ")?;
        writeln!(out, "if (p) reg(c, g{b}, {}, {c}, {d}.5, p); }}", a % 50)?;
    }
    writeln!(out, "}}")
}

pub fn cases(out: &mut dyn Write, n: usize) -> Result<()> {
    writeln!(out, "struct node {{ int type; struct node *next; }}; void *grab(unsigned long);")?;
    writeln!(out, "void clone(const struct node *in, struct node **out) {{")?;
    writeln!(out, "for (; in; in = in->next) {{ struct node *p = 0; switch (in->type) {{")?;
    for i in 0..n {
        let (tag, size) = (1_000_000_000 + 1001 * i, 16 + 8 * (i % 40));
        write!(out, "case {tag}: p = grab({size}); ")?;
        writeln!(out, "__builtin_memset(p, 0, {size}); p->type = {tag}; break;")?;
    }
    writeln!(out, "}} *out++ = p; }} }}")
}

pub fn fields(out: &mut dyn Write, n: usize) -> Result<()> {
    writeln!(out, "struct msg {{ unsigned has[{}]; char *f[{n}]; }};", n / 32 + 1)?;
    writeln!(out, "extern char empty[]; char *copy(char *, char *, void *); void drop(char *);")?;
    writeln!(
        out,
        "void merge(struct msg *to, const struct msg *from, void *arena, long count) {{"
    )?;
    writeln!(out, "for (long j = 0; j < count; j++, from++) {{")?;
    for i in 0..n {
        write!(out, "if (from->has[{}] & {}u) {{ ", i / 32, 1_u32 << (i % 32))?;
        writeln!(out, "if (to->f[{i}] != empty) drop(to->f[{i}]);")?;
        writeln!(out, "  to->f[{i}] = copy((char *)&to->f[{i}], from->f[{i}], arena); }}")?;
    }
    writeln!(out, "}} }}")
}

pub fn fft(out: &mut dyn Write, n: usize) -> Result<()> {
    const STAGES: usize = 4;
    // Each stage halves the distance between partners.
    let (mut random, n) = (random(), n.next_multiple_of(1 << STAGES));
    writeln!(out, "void fft(const double *in, double *out) {{")?;
    for i in 0..n {
        writeln!(out, "double a0_{i} = in[{i}];")?;
    }
    for stage in 0..STAGES {
        let (next, half) = (stage + 1, n >> (stage + 1));
        for i in (0..n).filter(|i| (i / half).is_multiple_of(2)) {
            let (j, a, t) = (i + half, format!("a{stage}_{i}"), format!("t{stage}_{i}"));
            writeln!(out, "double {t} = a{stage}_{j} * {:.6},", random.f64())?;
            writeln!(out, "  a{next}_{i} = {a} + {t}, a{next}_{j} = {a} - {t};")?;
        }
    }
    for i in 0..n {
        writeln!(out, "out[{}] = a{STAGES}_{i};", i * 37 % n)?;
    }
    writeln!(out, "}}")
}

pub fn ladder(out: &mut dyn Write, n: usize) -> Result<()> {
    writeln!(out, "{OPAQUE}\nint f(void) {{")?;
    for i in 0..n {
        writeln!(out, "u v{i} = ext({i}); if (!v{i}) goto fail_{i};")?;
    }
    writeln!(out, "if (ext(0)) return 0;")?;
    for i in (0..n).rev() {
        writeln!(out, "put(v{i}); fail_{i}:")?;
    }
    writeln!(out, "return -1; }}")
}

pub fn arguments(out: &mut dyn Write, n: usize) -> Result<()> {
    writeln!(out, "{OPAQUE} void take({});\nvoid f(void) {{", list(n, |_| "u".into()))?;
    define_values(out, n)?;
    writeln!(out, "take({}); }}", list(n, |i| format!("v{i}")))
}

pub fn diamonds(out: &mut dyn Write, n: usize) -> Result<()> {
    let mut random = random();
    writeln!(out, "{OPAQUE}\nvoid f(u *a) {{ while (ext(0)) {{")?;
    for i in 0..n {
        writeln!(
            out,
            "u v{i}; if (a[{i}]) v{i} = ext({i}); else put(v{i} = a[{}]);",
            random.usize(..n)
        )?;
    }
    store_values(out, n)?;
    writeln!(out, "}} }}")
}

/// Jumps stand for the braces, on which clang's parser would run out of stack.
pub fn ifs(out: &mut dyn Write, n: usize) -> Result<()> {
    writeln!(out, "{OPAQUE}\nu f(u sum) {{")?;
    for i in 0..n {
        writeln!(out, "u v{i} = ext(sum); if (v{i} & 1) goto else_{i};")?;
    }
    for i in (0..n).rev() {
        writeln!(out, "sum = ext(sum ^ v{i}); goto end_{i}; else_{i}: put(v{i} + {i}); end_{i}:")?;
    }
    writeln!(out, "return sum; }}")
}

pub fn nest(out: &mut dyn Write, n: usize) -> Result<()> {
    writeln!(out, "{OPAQUE}\nu f(u sum) {{")?;
    for i in 0..n {
        writeln!(out, "for (u i{i} = ext(sum); i{i}; i{i} = ext(i{i})) {{ sum += i{i};")?;
    }
    writeln!(out, "{}\nreturn sum; }}", "}".repeat(n))
}

pub fn rotation(out: &mut dyn Write, n: usize) -> Result<()> {
    writeln!(out, "{OPAQUE}\nvoid f(u *a) {{")?;
    define_values(out, n)?;
    writeln!(out, "while (ext(v0)) {{ u first = v0;")?;
    for i in 1..n {
        writeln!(out, "v{} = v{i};", i - 1)?;
    }
    writeln!(out, "v{} = first; }}", n - 1)?;
    store_values(out, n)?;
    writeln!(out, "}}")
}

pub fn widths(out: &mut dyn Write, n: usize) -> Result<()> {
    const TYPES: [&str; 8] = ["char", "short", "int", "u", "__int128", "float", "double", "vector"];
    let typed = || (0..n).zip(TYPES.iter().cycle());
    writeln!(out, "{OPAQUE} typedef int vector __attribute__((vector_size(16)));")?;
    writeln!(out, "void f(vector *a) {{")?;
    for (i, name) in typed() {
        writeln!(out, "{name} v{i} = *({name} *)&a[{i}]; if (ext({i})) v{i} *= v{i}, put({i});")?;
    }
    for (i, name) in typed() {
        writeln!(out, "*({name} *)&a[{i}] += v{i};")?;
    }
    writeln!(out, "}}")
}

pub fn buffers(out: &mut dyn Write, n: usize) -> Result<()> {
    let mut random = random();
    writeln!(out, "{OPAQUE} u fill(char *, char *);\nvoid f(void) {{")?;
    for i in 0..n {
        let (size, other) = (8 + i % 64, random.usize(..=i));
        writeln!(out, "char b{i}[{size}]; if (fill(b{i}, b{other})) put((u)b{other});")?;
    }
    writeln!(out, "}}")
}
