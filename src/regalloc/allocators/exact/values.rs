//! A fragment in single-assignment form, with the copies that only rename a value taken out.
//!
//! Its values are local: one that comes from another fragment is defined by the entry.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::{PrimaryMap, SecondaryMap};
use smallvec::SmallVec;

use super::region::{Fragment, Held, Place};
use crate::regalloc::check::Content;
use crate::regalloc::problem::{Class, Inst, InstKind, Location, Problem, Remat, Step, Var, index};

index!(
    /// What a variable holds between two writes.
    Value, "value"
);

pub struct ValueData {
    pub class: Class,
    /// What gives it anywhere, if anything does.
    pub remat: Option<Remat>,
    /// The variable in whose slot it may be stored.
    pub owner: Option<Var>,
    /// Places in [`Values::kept`].
    pub writer: Option<usize>,
    pub readers: Vec<usize>,
    pub is_live_out: bool,
}

/// An instruction that the model must place.
pub struct Kept {
    pub inst: Inst,
    /// In the fragment.
    pub place: usize,
    /// For each operand: the value that it reads, and the one that it writes.
    pub operands: SmallVec<[[Option<Value>; 2]; 3]>,
}

pub struct Values {
    pub data: PrimaryMap<Value, ValueData>,
    pub kept: Vec<Kept>,
    pub entry: Vec<Held<Value>>,
    pub exit: Vec<Held<Value>>,
}

struct Numbering<'a> {
    problem: &'a Problem,
    constants: &'a SecondaryMap<Var, Option<Remat>>,
    data: PrimaryMap<Value, ValueData>,
    current: BTreeMap<Content, Value>,
}

impl Values {
    /// `steps` are the fragment's at present. A copy that they do without is dead.
    pub fn of(
        problem: &Problem,
        constants: &SecondaryMap<Var, Option<Remat>>,
        fragment: &Fragment,
        steps: &[Step],
    ) -> Self {
        let mut numbering =
            Numbering { problem, constants, data: PrimaryMap::new(), current: BTreeMap::new() };
        let mut entry = Vec::new();
        for &Held { what: content, place } in &fragment.entry {
            let value = numbering.read(content);
            match place {
                Place::Pinned(Location::Constant(remat)) => {
                    numbering.data[value].remat = Some(remat)
                }
                _ => entry.push(Held { what: value, place }),
            }
        }
        let present: BTreeSet<Inst> = steps.iter().filter_map(Step::inst).collect();
        let mut kept = Vec::new();
        for (place, &inst) in fragment.insts.iter().enumerate() {
            if !numbering.renames(inst) && present.contains(&inst) {
                kept.push(Kept { inst, place, operands: numbering.operands(inst, kept.len()) });
            }
        }
        let mut exit = Vec::new();
        for &Held { what: content, place } in &fragment.exit {
            if matches!(place, Place::Pinned(Location::Constant(_))) {
                continue;
            }
            let value = numbering.read(content);
            let data = &mut numbering.data[value];
            if let (Content::Var(var), Some(_), false) = (content, data.writer, data.is_live_out) {
                data.owner = Some(var);
            }
            data.is_live_out = true;
            exit.push(Held { what: value, place });
        }
        Self { data: numbering.data, kept, entry, exit }
    }
}

impl Numbering<'_> {
    fn new_value(&mut self, content: Content) -> Value {
        let (class, remat, owner) = match content {
            Content::Var(var) => (self.problem.vars[var].class, self.constants[var], Some(var)),
            Content::Constant(remat) => (self.problem.remats[remat].class, Some(remat), None),
        };
        let (writer, readers, is_live_out) = (None, Vec::new(), false);
        let value = self.data.push(ValueData { class, remat, owner, writer, readers, is_live_out });
        self.current.insert(content, value);
        value
    }

    fn read(&mut self, content: Content) -> Value {
        self.current.get(&content).copied().unwrap_or_else(|| self.new_value(content))
    }

    /// If `inst` only gives a variable another's value or a constant's, notes that and says so.
    fn renames(&mut self, inst: Inst) -> bool {
        let data = &self.problem.insts[inst];
        let var = |index: usize| Content::Var(data.operands[index].var);
        let (written, value) = match (self.problem.renaming(inst), data.kind) {
            (Some((to, from)), _) => (to, self.read(var(from))),
            // There no two variables may share a slot, and so they share no value.
            (None, InstKind::Constant(remat)) if self.problem.frame.returns_twice => {
                let value = self.new_value(var(0));
                self.data[value].remat = Some(remat);
                (0, value)
            }
            (None, InstKind::Constant(remat)) => (0, self.read(Content::Constant(remat))),
            (None, _) => return false,
        };
        self.current.insert(var(written), value);
        true
    }

    fn operands(&mut self, inst: Inst, place: usize) -> SmallVec<[[Option<Value>; 2]; 3]> {
        let operands = &self.problem.insts[inst].operands;
        let mut values: SmallVec<[_; 3]> = SmallVec::new();
        for operand in operands {
            let read = operand.access.reads().then(|| self.read(Content::Var(operand.var)));
            read.inspect(|&value| self.data[value].readers.push(place));
            values.push([read, None]);
        }
        for (operand, [_, written]) in
            operands.iter().zip(&mut values).filter(|(o, _)| o.access.writes())
        {
            let content = Content::Var(operand.var);
            let known =
                self.current.get(&content).filter(|&&value| self.data[value].writer == Some(place));
            let value = known.copied().unwrap_or_else(|| self.new_value(content));
            (self.data[value].writer, self.data[value].remat) = (Some(place), None);
            *written = Some(value);
        }
        values
    }
}
