//! Shapes in C++, where each call ends a block and may unwind to a landing pad.

use std::io::{Result, Write};

use super::{OPAQUE, operands, with_live_values};

const CHECK: &str = r"struct S { S(); ~S(); char *p; };
struct Res { bool ok; S *m; ~Res() { if (m) del(m); } static void del(S *) noexcept; };
struct Msg { Msg(); ~Msg(); void *p; };
struct H { H(int, const char *, int, S *); ~H(); void operator=(const Msg &); void *p; };
Res cmp(const char *, const long &, const long &); long f(long, S &);
#define EQ(a, b) if (Res r = cmp(#a, a, b); r.ok); else H(1, __FILE__, __LINE__, r.m) = Msg()";

pub fn checks(out: &mut dyn Write, n: usize) -> Result<()> {
    writeln!(out, "{CHECK}\nvoid body(long x, long y) {{ S s;")?;
    for i in 0..n {
        writeln!(out, "EQ(f(x + {i}, s), y + {});", i % 7)?;
    }
    writeln!(out, "}}")
}

pub fn table(out: &mut dyn Write, n: usize) -> Result<()> {
    writeln!(out, "struct S {{ S(const char *); S(const S &); ~S(); char *p; long n, c; }};")?;
    writeln!(out, "struct E {{ S k, v; int i; }}; struct M {{ M(const E *, int); ~M(); }};")?;
    writeln!(out, "M make() {{ const E t[] = {{")?;
    for i in 0..n {
        writeln!(out, r#"{{"k{i}", "v{i}", {i}}},"#)?;
    }
    writeln!(out, "}}; return M(t, {n}); }}")
}

/// Each declaration opens a scope, so the landing pads form one chain.
pub fn scopes(out: &mut dyn Write, n: usize) -> Result<()> {
    writeln!(out, "{OPAQUE} void release(u) noexcept;")?;
    writeln!(out, "struct Guard {{ u held; ~Guard() {{ release(held); }} }};")?;
    writeln!(out, "void f(u x) {{ Guard g0{{x}};")?;
    for i in 1..=n {
        writeln!(out, "Guard g{i}{{ext(g{}.held)}};", i - 1)?;
    }
    writeln!(out, "}}")
}

pub fn handlers(out: &mut dyn Write, n: usize) -> Result<()> {
    writeln!(out, "{OPAQUE} template <int> struct Error {{ u code; }};\nu f(u v0) {{")?;
    for i in 1..=n {
        writeln!(out, "u v{i} = ext(v{}); try {{ put(v{i});", i - 1)?;
    }
    for i in (1..=n).rev() {
        writeln!(out, "}} catch (Error<{}> &e) {{ v0 += ext(e.code + v{i}); }}", i % 8)?;
    }
    writeln!(out, "return v0; }}")
}

/// One landing pad, whose phis have an input for each call.
pub fn unwind(out: &mut dyn Write, n: usize) -> Result<()> {
    with_live_values(out, |out, random| {
        writeln!(out, "try {{")?;
        for _ in 0..n {
            let [x, y] = operands(random);
            writeln!(out, "v{x} = ext(v{x} + v{y});")?;
        }
        writeln!(out, "}} catch (...) {{ put(0); }}")
    })
}
