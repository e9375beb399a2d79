//! From problems to a file.
//!
//! The core's records are taken apart field by field, so that a new field does not compile until
//! the format has a place for it.

use std::collections::BTreeSet;
use std::io;

use cranelift_entity::EntityRef;
use indexmap::IndexSet;
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use super::schema;
use crate::regalloc::problem::{
    Access, BlockData, Class, ClobberSet, EdgeData, Effects, FixedOperand, Frame, Goal, InstData,
    InstKind, Machine, MachineData, Operand, OperandSet, OperationData, Output, Port, Problem, Reg,
    RegMask, Register, RegisterClass, RematData, ShortForm, Sizes, StateAccess, SubRegisterIndex,
    Timing, Transfers, VarData,
};

/// The file for `problems`, which must be valid.
pub fn write(problems: &[&Problem]) -> Vec<u8> {
    let mut machines: Vec<MachineWriter> = Vec::new();
    let mut places = Vec::new();
    for problem in problems {
        let known = machines.iter().position(|writer| **writer.machine == **problem.machine);
        let place = known.unwrap_or_else(|| {
            machines.push(MachineWriter::new(&problem.machine));
            machines.len() - 1
        });
        let fixed = problem.insts.values().flat_map(|inst| &inst.fixed).map(|fixed| fixed.reg);
        let Frame { callee_saved, scratch, outliner_links, .. } = &problem.frame;
        let of_frame = callee_saved.iter().chain(scratch).chain(outliner_links);
        machines[place].keep(fixed.chain(of_frame.copied()));
        places.push(place);
    }
    let functions = (problems.iter().zip(places))
        .map(|(problem, place)| machines[place].function(problem, place))
        .collect();
    let file = schema::File {
        format: schema::FORMAT.to_owned(),
        version: schema::VERSION,
        machines: machines.iter().map(MachineWriter::finish).collect(),
        functions,
    };
    let mut json = Vec::new();
    let mut serializer = Serializer::with_formatter(&mut json, RecordPerLine::default());
    file.serialize(&mut serializer).expect("the schema has no maps, and memory does not fail");
    json.push(b'\n');
    json
}

/// Gathers what the functions of one machine need of it.
struct MachineWriter<'p> {
    machine: &'p Machine,
    /// The registers that a class holds or a function names, and their parts. Most of a real
    /// target's are neither.
    kept: BTreeSet<Reg>,
    sets: IndexSet<Vec<Reg>>,
}

impl<'p> MachineWriter<'p> {
    fn new(machine: &'p Machine) -> Self {
        let mut this = Self { machine, kept: BTreeSet::new(), sets: IndexSet::new() };
        this.keep(machine.classes.values().flat_map(|class| &class.order).copied());
        this
    }

    fn keep(&mut self, registers: impl Iterator<Item = Reg>) {
        let mut pending: Vec<Reg> = registers.collect();
        while let Some(reg) = pending.pop() {
            if self.kept.insert(reg) {
                pending.extend(self.machine.registers[reg].parts.iter().map(|&(_, part)| part));
            }
        }
    }

    fn function(&mut self, problem: &Problem, machine: usize) -> schema::Function {
        let Problem {
            name,
            machine: _,
            vars,
            blocks,
            edges,
            insts,
            remats,
            clobber_sets,
            frame,
            goal,
            timing,
        } = problem;
        let Frame { callee_saved, scratch, outliner_links, returns_twice } = frame;
        let clobber_sets: Vec<usize> =
            clobber_sets.values().map(|ClobberSet { registers }| self.set(registers)).collect();
        let variable = |&VarData { class, label }: &VarData| (label, self.class_name(class));
        let variables = vars.values().map(variable).collect();
        let block = |data: &BlockData| {
            let &BlockData { insts: _, frequency, predecessors: _, successors: _, label } = data;
            let instruction = |inst| self.instruction(problem, &insts[inst], &clobber_sets);
            schema::Block {
                label,
                frequency,
                instructions: data.insts().map(instruction).collect(),
            }
        };
        let blocks = blocks.values().map(block).collect();
        let edge =
            |&EdgeData { from, to, frequency, splittable, clobbers, exclusive }| schema::Edge {
                from: from.index(),
                to: to.index(),
                frequency,
                unsplittable: !splittable,
                exclusive,
                clobbers: clobbers.map(|set| clobber_sets[set.index()]),
            };
        schema::Function {
            name: name.clone(),
            machine,
            callee_saved: (!callee_saved.is_empty()).then(|| self.set(callee_saved)),
            frame_scratch: (!scratch.is_empty()).then(|| self.set(scratch)),
            outliner_links: (!outliner_links.is_empty()).then(|| self.set(outliner_links)),
            returns_twice: *returns_twice,
            for_size: *goal == Goal::Size,
            variables,
            recipes: remats.values().map(|remat| self.remat(remat)).collect(),
            blocks,
            edges: edges.values().map(edge).collect(),
            timing: timing.as_ref().map(|timing| self.timing(timing)),
        }
    }

    fn timing(&self, timing: &Timing) -> schema::Timing {
        let Timing {
            issue_width,
            is_out_of_order,
            resources,
            operations,
            effects,
            transfers,
            copy,
        } = timing;
        let output = |Output { latency, path }| (latency, path);
        let port = |Port { output: own, bypasses }: &_| (output(*own), bypasses.clone());
        let operation =
            |OperationData { slots, occupies, output: own, ports, first_write_back }: &_| {
                schema::Operation {
                    slots: *slots,
                    occupies: occupies.clone(),
                    output: output(*own),
                    ports: ports.iter().map(port).collect(),
                    first_write_back: *first_write_back,
                }
            };
        let pair = |&Transfers { class, spill, reload }| {
            (self.class_name(class), spill.index(), reload.index())
        };
        let effect = |&Effects { operation, is_barrier, loads, stores, apart, ref state }| {
            let [reads, writes, spoils] =
                [StateAccess::Read, StateAccess::Write, StateAccess::Spoil]
                    .map(|access| state.iter().filter(|s| s.1 == access).map(|s| s.0).collect());
            let (operation, barrier) = (operation.index(), is_barrier);
            schema::Effects { operation, barrier, loads, stores, apart, reads, writes, spoils }
        };
        schema::Timing {
            issue_width: *issue_width,
            out_of_order: *is_out_of_order,
            resources: resources.clone(),
            operations: operations.values().map(operation).collect(),
            transfers: transfers.iter().map(pair).collect(),
            effects: effects.values().map(effect).collect(),
            copy: copy.map(EntityRef::index),
        }
    }

    fn remat(&mut self, data: &RematData) -> schema::Recipe {
        let &RematData { class, allowed, clobbers, loads, foldable, undefined, bytes } = data;
        schema::Recipe {
            class: self.class_name(class),
            allowed: self.narrowing(class, allowed),
            clobbered_units: clobbers.iter().collect(),
            loads,
            foldable,
            undefined,
            bytes,
        }
    }

    fn instruction(
        &mut self,
        problem: &Problem,
        data: &InstData,
        clobber_sets: &[usize],
    ) -> schema::Instruction {
        let &InstData {
            kind,
            ref operands,
            ref fixed,
            clobbers,
            ref folds,
            commutes,
            terminator,
            in_block_prologue,
            exclusive,
            needs_frame,
            short_form,
            merges,
        } = data;
        let machine = self.machine;
        let operand = |&Operand { var, access, sub, allowed, early, tied_to }| schema::Operand {
            var: var.index(),
            access: access.into(),
            sub: sub.map(|sub| machine.sub_indices[sub].name.clone()),
            allowed: self.narrowing(problem.vars[var].class, allowed),
            early,
            tied_to,
        };
        let fixed_operand = |&FixedOperand { reg, access, early }| schema::FixedOperand {
            reg: machine.registers[reg].name.clone(),
            access: access.into(),
            early,
        };
        let members =
            |set: &OperandSet| (0..OperandSet::BITS).filter(|i| set >> i & 1 != 0).collect();
        schema::Instruction {
            kind: match kind {
                InstKind::Plain => schema::Kind::Plain,
                InstKind::Copy => schema::Kind::Copy,
                InstKind::Constant(remat) => schema::Kind::Constant(remat.index()),
            },
            operands: operands.iter().map(operand).collect(),
            fixed: fixed.iter().map(fixed_operand).collect(),
            clobbers: clobbers.map(|set| clobber_sets[set.index()]),
            folds: folds.iter().map(members).collect(),
            commutes,
            terminator,
            sealed: in_block_prologue,
            exclusive,
            needs_frame,
            short_form: short_form.contains(ShortForm::SHORT_REGISTERS),
            in_place: short_form.contains(ShortForm::IN_PLACE),
            short_in_place: short_form.contains(ShortForm::SHORT_IN_PLACE),
            either_input: short_form.contains(ShortForm::EITHER_INPUT),
            merges,
        }
    }

    /// The set for `allowed`, unless that is all of `class`.
    fn narrowing(&mut self, class: Class, allowed: RegMask) -> Option<usize> {
        (allowed != self.machine.all(class)).then(|| {
            let members = allowed.iter().map(|position| self.machine.member(class, position));
            self.sets.insert_full(members.collect()).0
        })
    }

    fn set(&mut self, registers: &[Reg]) -> usize {
        let kept = registers.iter().copied().filter(|reg| self.kept.contains(reg));
        self.sets.insert_full(kept.collect()).0
    }

    fn class_name(&self, class: Class) -> String {
        self.machine.classes[class].name.clone()
    }

    fn finish(&self) -> schema::Machine {
        let MachineData { registers, classes, sub_indices, sizes } = &**self.machine;
        let &Sizes {
            copy,
            transfer,
            folded,
            constant,
            jump,
            save,
            lists_saves,
            long,
            moves_are_short,
        } = sizes;
        let name = |reg: Reg| registers[reg].name.clone();
        let names = |registers: &[Reg]| registers.iter().copied().map(name).collect();
        let kept = || self.kept.iter().map(|&reg| &registers[reg]);
        let used: BTreeSet<_> = kept().flat_map(|reg| &reg.parts).map(|&(sub, _)| sub).collect();
        let sub_index = |SubRegisterIndex { name, lanes }: &_| schema::SubIndex {
            name: name.clone(),
            lanes: *lanes,
        };
        let part = |&(sub, part): &(_, Reg)| (sub_index(&sub_indices[sub]).name, name(part));
        let register = |Register { name, units, parts, is_short }: &_| schema::Register {
            short: *is_short,
            name: name.clone(),
            units: units.iter().collect(),
            parts: parts.iter().map(part).collect(),
        };
        let class = |&RegisterClass {
                         ref name,
                         ref order,
                         size,
                         alignment,
                         is_scalable,
                         swappable,
                         has_short_transfers,
                         refuge,
                     }| {
            let refuge = refuge.map(|class| classes[class].name.clone());
            schema::Class {
                name: name.clone(),
                size,
                alignment,
                swappable,
                scalable: is_scalable,
                short_transfers: has_short_transfers,
                refuge,
                order: names(order),
            }
        };
        schema::Machine {
            sizes: (*sizes != Sizes::USUAL).then_some(schema::Sizes {
                copy,
                transfer,
                folded,
                constant,
                jump,
                save,
                lists_saves,
                long,
                moves_are_short,
            }),
            sub_indices: used.iter().map(|&sub| sub_index(&sub_indices[sub])).collect(),
            registers: kept().map(register).collect(),
            classes: classes.values().map(class).collect(),
            sets: self
                .sets
                .iter()
                .map(|set| schema::RegisterSet { registers: names(set) })
                .collect(),
        }
    }
}

impl From<Access> for schema::Access {
    fn from(access: Access) -> Self {
        match access {
            Access::Read => Self::Read,
            Access::Undef => Self::Undef,
            Access::Write => Self::Write,
            Access::Update => Self::Update,
        }
    }
}

/// Starts a line for each record down to an instruction, so that files diff and lines locate.
#[derive(Default)]
struct RecordPerLine {
    depth: usize,
}

impl Formatter for RecordPerLine {
    fn begin_object<W: ?Sized + io::Write>(&mut self, out: &mut W) -> io::Result<()> {
        const STARTS: [&str; 4] = ["{", "\n{", "\n {", "\n  {"];
        self.depth += 1;
        out.write_all(STARTS.get(self.depth - 1).unwrap_or(&"{").as_bytes())
    }

    fn end_object<W: ?Sized + io::Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.depth -= 1;
        out.write_all(b"}")
    }
}
