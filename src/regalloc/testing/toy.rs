//! A small machine with each kind of aliasing that real ones have.
//!
//! | Class    | Members          | Like                                                      |
//! |----------|------------------|-----------------------------------------------------------|
//! | `wide`   | `r0`…            | x86's `RAX`                                               |
//! | `narrow` | `e0`…            | `EAX`: the part `low32`, with the same units              |
//! | `byte`   | `l0`…, `h0`, `h1`| `AL` and `AH`: the parts `low8` and `high8`               |
//! | `quad`   | `q0`…`q2`        | AArch64's `Q8`                                            |
//! | `double` | `d0`…`d2`        | `D8`: the part `low64`. A call keeps `d2`, but not `q2`   |
//! | `scalar` | `q0`…`q2`        | x86's `XMM0` with a `double` in it                        |
//!
//! Registers 0 and 2 are short, and `double` is the refuge of `narrow`.

use crate::regalloc::problem::{
    Class, Machine, MachineData, Reg, Register, RegisterClass, SubIndex, SubRegisterIndex,
};

pub fn machine(integers: usize) -> Machine {
    let mut data = MachineData::default();
    let [low32, low8, high8, low64] = [("low32", 7), ("low8", 1), ("high8", 2), ("low64", 8)]
        .map(|(name, lanes)| data.sub_indices.push(SubRegisterIndex { name: name.into(), lanes }));
    let mut add = |name: String, units: &[usize], parts: &[(SubIndex, Reg)]| {
        let units = units.iter().copied().collect();
        let is_short = name.ends_with(['0', '2']);
        data.registers.push(Register { name, units, parts: parts.to_vec(), is_short })
    };
    let [mut wide, mut narrow, mut low, mut high, mut quad, mut double] = [const { Vec::new() }; 6];
    for i in 0..integers {
        let units = [3 * i, 3 * i + 1, 3 * i + 2];
        low.push(add(format!("l{i}"), &units[..1], &[]));
        let mut parts = vec![(low8, low[i])];
        if i < 2 {
            high.push(add(format!("h{i}"), &units[1..2], &[]));
            parts.push((high8, high[i]));
        }
        narrow.push(add(format!("e{i}"), &units, &parts));
        parts.push((low32, narrow[i]));
        wide.push(add(format!("r{i}"), &units, &parts));
    }
    for i in 0..3 {
        let unit = [3 * integers + i];
        double.push(add(format!("d{i}"), &unit, &[]));
        quad.push(add(format!("q{i}"), &unit, &[(low64, double[i])]));
    }
    add("flags".into(), &[3 * integers + 3], &[]);
    for (name, order, size, swappable) in [
        ("wide", wide, 8, true),
        ("narrow", narrow, 4, true),
        ("byte", [low, high].concat(), 1, true),
        ("quad", quad.clone(), 16, false),
        ("double", double, 8, false),
        ("scalar", quad, 8, false),
    ] {
        let name = name.into();
        data.classes.push(RegisterClass {
            name,
            order,
            size,
            alignment: size,
            is_scalable: false,
            swappable,
            has_short_transfers: size < 8,
            refuge: (size == 4).then(|| Class::from_u32(4)),
        });
    }
    data.try_into().unwrap()
}

/// Whether a call keeps the register called `name`: the upper half of the integers, and `d2`.
pub fn is_preserved(name: &str, integers: usize) -> bool {
    match (&name[..1], name[1..].parse::<usize>()) {
        ("r" | "e" | "l" | "h", Ok(number)) => number >= integers.div_ceil(2),
        _ => name == "d2",
    }
}
