//! The second return from `setjmp`, as an edge from every call.
//!
//! Registers come back as they were at the first return, but slots stay as they are. A variable comes
//! back too, unless it has been assigned in between, which leaves it indeterminate.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::effects::{Effect, Origin, Piece, Source};
use super::lanes::Lanes;
use super::pair::Pair;
use super::snapshot::{Flags, Instruction};
use super::storage::{Span, Storage};
use crate::frontend::lower::is_builtin_setjmp;

/// Each takes a proof of its own.
const MAX_CALLS: usize = 64;

/// With the length of each.
type Storages = IndexMap<Storage, u32, FxBuildHasher>;

/// Proves that each second return finds its values, given that `pieces` are right without them.
pub fn check(pair: &Pair, pieces: &[Piece]) -> Result<(), String> {
    if pair.after.slot_bytes.len() == pair.before.slot_bytes.len() {
        return Ok(());
    }
    let returns_twice =
        |each: &&Instruction| each.has(Flags::RETURNS_TWICE) || is_builtin_setjmp(&each.opcode);
    let calls = Vec::from_iter(pair.after.instructions().filter(returns_twice));
    if calls.len() < pair.before.setjmp_calls as usize || calls.len() > MAX_CALLS {
        return Err("it has spill slots, and calls of `setjmp` that cannot be followed".to_owned());
    }
    for call in calls {
        if Lanes::of(pair, &with_second_return(pieces, call))?.check().is_err() {
            return Err(
                "a spill slot may have changed by the second return from `setjmp`".to_owned()
            );
        }
    }
    Ok(())
}

fn with_second_return<'a>(pieces: &[Piece<'a>], setjmp: &Instruction) -> Vec<Piece<'a>> {
    let [variables, cells] = written(pieces);
    let saved = |all: &Storages, span: Span| {
        Some(Span { storage: Storage::Saved(all.get_index_of(&span.storage)? as u32), ..span })
    };
    let copy_all = |is_saving: bool| {
        let sides = [(&variables, Effect::Assign as fn(_, _) -> _), (&cells, Effect::Move)];
        let copies = sides.into_iter().flat_map(move |(all, effect)| {
            all.iter().filter_map(move |(&storage, &len)| {
                let (own, saved) =
                    (Span::first(storage, len), saved(all, Span::first(storage, len))?);
                let (to, from) = if is_saving { (saved, own) } else { (own, saved) };
                Some((effect(to, Source::Bytes(from)), Origin::default()))
            })
        });
        Vec::from_iter(copies)
    };
    let longjmp = pieces.len();
    let mut out = Vec::from_iter(std::iter::repeat_with(Piece::default).take(longjmp + 1));
    out[longjmp].effects = copy_all(false);
    for (mut at, piece) in pieces.iter().enumerate() {
        let is_one =
            |a: &Origin, b: &Origin| a.new.map(std::ptr::from_ref) == b.new.map(std::ptr::from_ref);
        for effects in piece.effects.chunk_by(|a, b| is_one(&a.1, &b.1)) {
            for &(effect, origin) in effects {
                out[at].effects.push((effect, origin));
                if let Effect::Assign(to, _) | Effect::Write(to, _) = effect {
                    out[at].effects.extend(
                        saved(&variables, to)
                            .map(|it| (Effect::Assign(it, Source::Undefined), origin)),
                    );
                }
            }
            let Some(instruction) = effects[0].1.new else { continue };
            let next = out.len();
            if std::ptr::eq(instruction, setjmp) {
                out[at].effects.extend(copy_all(true));
                out[longjmp].successors.push(next);
            } else if instruction.has(Flags::CALL)
                || instruction.opcode.starts_with("INLINEASM")
                || instruction.opcode.to_lowercase().contains("longjmp")
            {
                out[at].successors.push(longjmp);
            } else {
                continue;
            }
            out[at].successors.push(next);
            out.push(Piece::default());
            at = next;
        }
        out[at].successors.extend(&piece.successors);
    }
    out
}

/// The variables, and the cells.
fn written(pieces: &[Piece]) -> [Storages; 2] {
    let mut found = [Storages::default(), Storages::default()];
    for &(effect, _) in pieces.iter().flat_map(|piece| &piece.effects) {
        let (variable, location) = match effect {
            Effect::Assign(to, _) => (Some(to), None),
            Effect::Move(to, _) => (None, Some(to)),
            Effect::Write(value, to) => (Some(value), Some(to)),
            Effect::Read(..) | Effect::Clobber(_) => continue,
        };
        let cell = location.filter(|span| !matches!(span.storage, Storage::Slot(_)));
        for (all, span) in found.iter_mut().zip([variable, cell]) {
            if let Some(span) = span {
                let len = all.entry(span.storage).or_default();
                *len = span.end().max(*len);
            }
        }
    }
    found
}
