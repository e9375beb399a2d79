//! Shapes in C that grow in blocks, edges or instructions, while their live values stay as many.

use std::io::{Result, Write};

use fastrand::Rng;

use super::{LIVE_VALUES, OPAQUE, list, operands, random, with_live_values};

pub fn interpreter(out: &mut dyn Write, n: usize) -> Result<()> {
    with_live_values(out, |out, random| {
        writeln!(
            out,
            "static void *const ops[] = {{ {} }};",
            list(n + 1, |i| format!("&&op_{i}"))
        )?;
        writeln!(out, "goto *ops[*a++];")?;
        for i in 0..n {
            writeln!(out, "op_{i}: {} goto *ops[*a++];", step(random))?;
        }
        writeln!(out, "op_{n}:")
    })
}

pub fn lexer(out: &mut dyn Write, n: usize) -> Result<()> {
    let mut random = random();
    writeln!(out, "{OPAQUE}\nu f(const unsigned char *p) {{ u c, hash = 0, line = 0;")?;
    for i in 0..n {
        let [low, high] = [(); 2].map(|()| random.usize(..n));
        writeln!(out, "state_{i}: c = *p++; hash = hash * 33 + {i};")?;
        writeln!(out, "  if (c < {}) goto state_{low};", random.u8(32..64))?;
        writeln!(out, "  if (c > {}) {{ line++; goto state_{high}; }}", random.u8(96..128))?;
        if i % 8 == 0 {
            writeln!(out, "  hash = ext(hash + line);")?;
        }
    }
    writeln!(out, "return hash + line; }}")
}

pub fn exits(out: &mut dyn Write, n: usize) -> Result<()> {
    with_live_values(out, |out, random| {
        (0..n).try_for_each(|i| {
            let [x, y] = operands(random);
            writeln!(out, "if (ext({i}) == v{x}) {{ a[{i}] = v{y}; return; }}")
        })
    })
}

pub fn passes(out: &mut dyn Write, n: usize) -> Result<()> {
    with_live_values(out, |out, random| {
        (0..n).try_for_each(|i| {
            let [x] = operands(random);
            writeln!(out, "for (u *p = a + {i}; *p; p++) {{ v{x} ^= *p; {} }}", step(random))
        })
    })
}

pub fn merges(out: &mut dyn Write, n: usize) -> Result<()> {
    with_live_values(out, |out, random| {
        writeln!(out, "while (*a) switch (*a++) {{")?;
        for i in 1..=n {
            let [x, y] = operands(random);
            let swap = format!("u t = v{x}; v{x} = v{y}; v{y} = t + {i};");
            writeln!(out, "case {i}: {{ {swap} {} break; }}", step(random))?;
        }
        writeln!(out, "}}")
    })
}

pub fn rounds(out: &mut dyn Write, n: usize) -> Result<()> {
    with_live_values(out, |out, random| {
        (0..n).try_for_each(|i| {
            let [w, x, y, z] = [0, 1, 9, 14].map(|offset| (i + offset) % LIVE_VALUES);
            let rotated = format!("__builtin_rotateleft64(v{x}, {})", random.u8(1..64));
            writeln!(out, "v{w} += {rotated} + (v{y} ^ v{z}) + {:#x}ul;", random.u64(..))
        })
    })
}

pub fn selects(out: &mut dyn Write, n: usize) -> Result<()> {
    with_live_values(out, |out, random| {
        (0..n).try_for_each(|i| {
            let [w, x, y, z] = operands(random);
            writeln!(out, "v{w} += v{x} < a[{i}] ? v{y} : v{z};")?;
            writeln!(out, "v{y} += __builtin_add_overflow(v{x}, v{w}, &v{x});")
        })
    })
}

/// The templates are empty, and the constraints common to all targets.
pub fn assembly(out: &mut dyn Write, n: usize) -> Result<()> {
    with_live_values(out, |out, random| {
        (0..n).try_for_each(|i| {
            let [w, x, y] = operands(random);
            let operands = format!(r#""+r"(v{w}), "=&r"(a[{i}]) : "r"(v{x}), "rm"(v{y})"#);
            writeln!(out, r#"__asm__ volatile("" : {operands} : "cc");"#)
        })
    })
}

pub fn setjmp(out: &mut dyn Write, n: usize) -> Result<()> {
    writeln!(out, "#include <setjmp.h>\nextern jmp_buf env;")?;
    with_live_values(out, |out, random| {
        (0..n).try_for_each(|i| {
            let [x, y] = operands(random);
            if i % 8 == 0 {
                writeln!(out, "if (setjmp(env)) put(v{y});")?;
            }
            writeln!(out, "a[{i}] = ext(v{x});")
        })
    })
}

pub fn variables(out: &mut dyn Write, n: usize) -> Result<()> {
    with_live_values(out, |out, random| {
        (0..n).try_for_each(|i| {
            let [x, y] = operands(random);
            writeln!(out, "u t{i} = v{x}; if (ext(t{i})) v{y} += ext(t{i} + {i});")
        })
    })
}

pub fn functions(out: &mut dyn Write, n: usize) -> Result<()> {
    writeln!(out, "{OPAQUE}")?;
    (0..n).try_for_each(|i| writeln!(out, "u f{i}(u *a) {{ return a[{i}] ? ext({i}) + *a : 0; }}"))
}

/// A statement that changes one of the live values, now and then through a call.
fn step(random: &mut Rng) -> String {
    let ([x, y, z], constant) = (operands(random), random.u16(..));
    match random.u8(..4) {
        0 => format!("v{x} = ext(v{y} + {constant});"),
        _ => format!("v{x} += v{y} * (v{z} ^ {constant});"),
    }
}
