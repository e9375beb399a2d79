//! Random mistakes in allocated MIR, of the kinds that an allocator might make.

use std::ops::Range;

use fastrand::Rng;

use crate::pick;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Damage {
    /// One operand gets a register that another instruction has in the same place.
    Register,
    /// The same for each mention of that register in a few lines.
    LiveRange,
    Slot,
    Deletion,
    /// An instruction trades places with the next.
    Order,
    /// A copy, spill or reload comes again, a little later.
    Repetition,
    /// Two operands trade places.
    Operands,
}

const ALL: [Damage; 7] = {
    use Damage::*;
    [Register, LiveRange, Slot, Deletion, Order, Repetition, Operands]
};

/// The changed text, unless the draw has changed nothing.
pub fn inflict(mir: &str, rng: &mut Rng) -> Option<(Damage, String)> {
    let mut lines = Vec::from_iter(mir.lines().map(String::from));
    let body = mir.lines().position(|line| line.starts_with("name:"))?;
    let is_instruction = |&index: &usize| {
        let text = lines[index].strip_prefix("    ").unwrap_or_default();
        text.contains('$')
            && !text.starts_with([' ', ';'])
            && !text.starts_with("liveins")
            && !text.contains("DBG_")
    };
    let places = Vec::from_iter((body..lines.len()).filter(is_instruction));
    let is_inserted = |line: &str| line.contains("COPY") || line.contains("%stack.");
    let damage = *pick(rng, &ALL);
    let wants_inserted = matches!(damage, Damage::Slot | Damage::Repetition) || rng.bool();
    let suitable = places.iter().copied().filter(|&at| !wants_inserted || is_inserted(&lines[at]));
    let at = rng.choice(Vec::from_iter(suitable))?;
    let run = (at..).take_while(|index| places.binary_search(index).is_ok()).count();
    let (line, end) = (lines[at].clone(), at + 1 + rng.usize(..run.min(8)));
    match damage {
        Damage::Register | Damage::LiveRange => {
            let own = mentions(&line, "$");
            let place = rng.choice(0..own.len())?;
            let alike =
                places.iter().map(|&it| &lines[it]).filter(|it| opcode(it) == opcode(&line));
            let other = rng.choice(Vec::from_iter(alike))?;
            let new = other[mentions(other, "$").get(place)?.clone()].to_owned();
            match damage {
                Damage::Register => lines[at].replace_range(own[place].clone(), &new),
                _ => lines[at..end]
                    .iter_mut()
                    .for_each(|it| rename(it, &line[own[place].clone()], &new)),
            }
        }
        Damage::Slot => {
            let near = places.iter().filter(|it| it.abs_diff(at) < 100).map(|&it| &lines[it]);
            let slots =
                near.filter_map(|it| Some(it[mentions(it, "%stack.").first()?.clone()].to_owned()));
            let new = rng.choice(Vec::from_iter(slots))?;
            rename(&mut lines[at], &line[mentions(&line, "%stack.").first()?.clone()], &new);
        }
        Damage::Deletion => drop(lines.remove(at)),
        Damage::Order => lines[at..at + run.min(2)].reverse(),
        Damage::Repetition => lines.insert(end, line),
        Damage::Operands => {
            let own = mentions(&line, "$");
            let second = rng.choice(1..own.len())?;
            let [a, b] = [&own[second - 1], &own[second]];
            lines[at].replace_range(b.clone(), &line[a.clone()]);
            lines[at].replace_range(a.clone(), &line[b.clone()]);
        }
    }
    Some((damage, lines.join("\n") + "\n")).filter(|(_, text)| text != mir)
}

/// Each name that starts with `sigil`, up to the implicit operands.
fn mentions(line: &str, sigil: &str) -> Vec<Range<usize>> {
    let explicit = line.split(" implicit").next().unwrap_or_default();
    names(explicit, sigil).filter(|name| &line[name.clone()] != "$noreg").collect()
}

fn names(line: &str, sigil: &str) -> impl Iterator<Item = Range<usize>> {
    line.match_indices(sigil).map(move |(start, _)| {
        let rest = &line[start + sigil.len()..];
        let length =
            rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(rest.len());
        start..start + sigil.len() + length
    })
}

fn rename(line: &mut String, old: &str, new: &str) {
    let found = Vec::from_iter(names(line, old).filter(|name| name.len() == old.len()));
    found.into_iter().rev().for_each(|name| line.replace_range(name, new));
}

fn opcode(line: &str) -> Option<&str> {
    line.split(' ').find(|word| word.starts_with(|c: char| c.is_ascii_uppercase()))
}
