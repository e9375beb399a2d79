//! Register classes, declared and inferred.
//!
//! LLVM constrains a virtual register by narrowing its class, so it closes the declared classes
//! under three questions: which members have this sub-register (`gr64_with_sub_8bit`), which are
//! also in that class (`gr64_nosp_and_gr64_tc`), and which have this sub-register in that class
//! (`gr64_with_sub_32bit_in_gr32_ad`). A set is named after the first question that yields it,
//! which is why the order of asking below is not ours to choose.

use std::cmp::Reverse;

use anyhow::{Context, Result};
use cranelift_entity::EntityRef;
use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;

use super::dump::{Dump, Record, Value};
use super::indices::{IndexId, Indices};
use super::mir_name;
use super::modes::{ByMode, Modes};
use super::registers::{RegisterId, Registers};
use super::sets::Sets;
use super::sub_registers::Hierarchy;
use crate::frontend::target::description::{self, SpillSlot};

/// In bits. Classes with the same members but different sizes are different classes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Sizes {
    register: u32,
    spill: u32,
    alignment: u32,
}

struct Class {
    name: String,
    members: FixedBitSet,
    sizes: ByMode<Sizes>,
    /// Has no real register in it. Such a class takes no part in inference.
    artificial: bool,
    /// An inferred class has none until it inherits one.
    policy: Option<Policy>,
}

#[derive(Clone)]
struct Policy {
    allocatable: bool,
    /// The default order, then the alternatives.
    orders: Vec<Vec<RegisterId>>,
}

pub struct Classes<'a> {
    registers: &'a Registers,
    classes: Vec<Class>,
    known: FxHashSet<(FixedBitSet, Sizes)>,
}

impl<'a> Classes<'a> {
    pub fn read(dump: &Dump, sets: &Sets, modes: &Modes, registers: &'a Registers) -> Result<Self> {
        let mut this = Self { registers, classes: Vec::new(), known: FxHashSet::default() };
        dump.read_all("RegisterClass", |record| {
            let mut orders = vec![registers.in_set(sets, &record.field("MemberList")?)?];
            for order in record.field::<Vec<Value>>("AltOrders")? {
                orders.push(registers.in_set(sets, &order)?);
            }
            let members = this.set_of(orders[0].iter().copied());
            let sizes = modes
                .select(dump, (record, "RegInfos"), read_sizes, || implied_sizes(dump, record))?;
            let policy = Policy { allocatable: record.bit("isAllocatable")?, orders };
            this.add(record.name.to_owned(), members, sizes, Some(policy));
            Ok(())
        })?;
        Ok(this)
    }

    pub fn with_inferred(mut self, hierarchy: &Hierarchy, indices: &Indices) -> Self {
        let mut generation_end = self.classes.len();
        let mut class = 0;
        while class < self.classes.len() {
            if !self.classes[class].artificial {
                self.infer_having_parts(class, hierarchy, indices);
                self.infer_intersections(class);
                self.infer_having_parts_in(class, 0, hierarchy, indices);
                // The classes seen so far have yet to meet the generation that they gave rise to.
                if class + 1 == generation_end {
                    let first_new = std::mem::replace(&mut generation_end, self.classes.len());
                    for earlier in 0..first_new {
                        self.infer_having_parts_in(earlier, first_new, hierarchy, indices);
                    }
                }
            }
            class += 1;
        }
        self
    }

    pub fn describe(mut self, modes: &Modes) -> Vec<description::Class> {
        self.classes.sort_by_cached_key(|class| {
            (class.sizes[0], Reverse(class.members.count_ones(..)), class.name.clone())
        });
        let mut policies = Vec::with_capacity(self.classes.len());
        for class in &self.classes {
            policies.push(
                class.policy.clone().unwrap_or_else(|| inherit(class, &self.classes, &policies)),
            );
        }
        let describe = |(class, policy): (&Class, Policy)| {
            let slot =
                |sizes: &Sizes| SpillSlot { size: sizes.spill / 8, alignment: sizes.alignment / 8 };
            let (spill, spill_by_mode) =
                modes.summarise(&class.sizes.iter().map(slot).collect::<Vec<_>>());
            let mut orders = policy.orders.into_iter().map(|order| self.registers.mir_names(order));
            description::Class {
                name: mir_name(&class.name),
                allocatable: policy.allocatable,
                spill,
                spill_by_mode,
                members: orders.next().unwrap_or_default(),
                alternative_orders: orders.collect(),
            }
        };
        self.classes.iter().zip(policies).map(describe).collect()
    }

    fn infer_having_parts(&mut self, class: usize, hierarchy: &Hierarchy, indices: &Indices) {
        for index in indices.ids().filter(|&index| hierarchy.is_real(index)) {
            let members =
                self.set_of(self.parts_at(class, index, hierarchy).map(|(member, _)| member));
            self.infer(class, members, |this| {
                format!("{}_with_{}", this.classes[class].name, indices.name(index))
            });
        }
    }

    fn infer_intersections(&mut self, class: usize) {
        for other in 0..self.classes.len() {
            let members = &self.classes[class].members & &self.classes[other].members;
            let [own_slot, other_slot] = [class, other]
                .map(|class| self.classes[class].sizes[0])
                .map(|sizes| (sizes.spill, sizes.alignment));
            // The intersection takes the stricter spill slot, and that class's name comes first.
            let (first, second) =
                if other_slot > own_slot { (other, class) } else { (class, other) };
            self.infer(first, members, |this| {
                format!("{}_and_{}", this.classes[first].name, this.classes[second].name)
            });
        }
    }

    /// Asks about the parts being in each class from `first_other` on.
    fn infer_having_parts_in(
        &mut self,
        class: usize,
        first_other: usize,
        hierarchy: &Hierarchy,
        indices: &Indices,
    ) {
        for index in indices.ids().filter(|&index| hierarchy.is_real(index)) {
            let parts: Vec<_> = self.parts_at(class, index, hierarchy).collect();
            if parts.len() < self.classes[class].members.count_ones(..) {
                continue;
            }
            for other in first_other..self.classes.len() {
                let Class { members: wanted, artificial: false, .. } = &self.classes[other] else {
                    continue;
                };
                let matching = parts.iter().filter(|(_, part)| wanted.contains(part.index()));
                let members = self.set_of(matching.map(|&(member, _)| member));
                self.infer(class, members, |this| {
                    format!(
                        "{}_with_{}_in_{}",
                        this.classes[class].name,
                        indices.name(index),
                        this.classes[other].name
                    )
                });
            }
        }
    }

    /// The real members of `class` that have a sub-register at `index`, each with that part.
    fn parts_at(
        &self,
        class: usize,
        index: IndexId,
        hierarchy: &Hierarchy,
    ) -> impl Iterator<Item = (RegisterId, RegisterId)> {
        let members = self.classes[class].members.ones().map(RegisterId::new);
        members
            .filter(|&member| !self.registers[member].artificial)
            .filter_map(move |member| Some((member, *hierarchy.sub_registers(member).get(&index)?)))
    }

    /// Adds a subclass of `parent`, unless it is empty or exists.
    fn infer(&mut self, parent: usize, members: FixedBitSet, name: impl FnOnce(&Self) -> String) {
        let key = (members, self.classes[parent].sizes[0]);
        if !key.0.is_clear() && !self.known.contains(&key) {
            self.add(name(self), key.0, self.classes[parent].sizes.clone(), None);
        }
    }

    fn add(
        &mut self,
        name: String,
        members: FixedBitSet,
        sizes: ByMode<Sizes>,
        policy: Option<Policy>,
    ) {
        let artificial =
            members.ones().all(|member| self.registers[RegisterId::new(member)].artificial);
        if !artificial || policy.is_none() {
            self.known.insert((members.clone(), sizes[0]));
        }
        self.classes.push(Class { name, members, sizes, artificial, policy });
    }

    fn set_of(&self, registers: impl Iterator<Item = RegisterId>) -> FixedBitSet {
        let mut set = FixedBitSet::with_capacity(self.registers.ids().len());
        set.extend(registers.map(RegisterId::index));
        set
    }
}

/// An inferred class is allocatable if any superclass is, and orders its members as the closest
/// one does. `policies` belong to the classes that sort before it, as all its superclasses do.
fn inherit(class: &Class, sorted: &[Class], policies: &[Policy]) -> Policy {
    let superclasses =
        sorted.iter().zip(policies).filter(|(other, _)| other.is_superclass_of(class));
    let policies: Vec<&Policy> = superclasses.map(|(_, policy)| policy).collect();
    let restrict = |order: &Vec<RegisterId>| {
        order.iter().copied().filter(|register| class.members.contains(register.index())).collect()
    };
    Policy {
        allocatable: policies.iter().any(|policy| policy.allocatable),
        orders: match policies.last() {
            Some(closest) => closest.orders.iter().map(restrict).collect(),
            None => vec![class.members.ones().map(RegisterId::new).collect()],
        },
    }
}

impl Class {
    fn is_superclass_of(&self, other: &Class) -> bool {
        let (own, others) = (self.sizes[0], other.sizes[0]);
        let fits = own.register <= others.register
            && own.spill <= others.spill
            && others.alignment.checked_rem(own.alignment) == Some(0);
        !self.artificial && fits && self.members.is_superset(&other.members)
    }
}

fn read_sizes(info: &Record) -> Result<Sizes> {
    Ok(Sizes {
        register: info.field("RegSize")?,
        spill: info.field("SpillSize")?,
        alignment: info.field("SpillAlignment")?,
    })
}

/// Without `RegInfos`, a class is as wide as it says, or else as its first value type.
fn implied_sizes(dump: &Dump, class: &Record) -> Result<Sizes> {
    let size = match class.field("Size")? {
        0 => dump
            .read(class.defs("RegTypes")?.first().context("`RegTypes` is empty")?, |kind| {
                kind.field("Size")
            })?,
        size => size,
    };
    Ok(Sizes { register: size, spill: size, alignment: class.field("Alignment")? })
}
