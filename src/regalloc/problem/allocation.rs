//! The answer: new code for each block and edge.
//!
//! The types are generic over what names a register, so that an allocator can build code over
//! temporaries of its own and colour it afterwards.

use std::ops::{Index, IndexMut};

use cranelift_entity::{PrimaryMap, SecondaryMap};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::{
    Access, Block, Class, Edge, End, Frequency, Inst, InstData, InstKind, Problem, Reg,
    RegisterClass, Remat, Slot, UnitSet,
};

/// Where an operand finds or leaves its variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Location<R = Reg> {
    Register(R),
    Slot(Slot),
    /// Nowhere: the value is rematerialised where it is needed.
    Constant(Remat),
}

/// A location for each of an instruction's [`operands`](super::InstData::operands).
pub type Locations<R = Reg> = SmallVec<[Location<R>; 4]>;

/// One instruction of the allocated function. An input instruction that no step names is deleted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step<R = Reg> {
    Inst { inst: Inst, locations: Locations<R>, commuted: bool },
    Move { class: Class, to: R, from: R },
    Swap { class: Class, a: R, b: R },
    Spill { class: Class, to: Slot, from: R },
    Reload { class: Class, to: R, from: Slot },
    Recompute { remat: Remat, to: R, quiet: bool },
}

/// A place that holds steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Site {
    Block(Block),
    Edge(Edge),
}

/// Something for each site, at first the default.
#[derive(Default)]
pub struct SiteMap<T: Clone + Default> {
    blocks: SecondaryMap<Block, T>,
    edges: SecondaryMap<Edge, T>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SlotData {
    pub size: u32,
    pub alignment: u32,
    #[serde(default)]
    pub is_scalable: bool,
}

impl SlotData {
    pub fn of(&RegisterClass { size, alignment, is_scalable, .. }: &RegisterClass) -> Self {
        Self { size, alignment, is_scalable }
    }

    pub fn holds(&self, class: &RegisterClass) -> bool {
        self.size >= class.size
            && self.alignment >= class.alignment
            && self.is_scalable == class.is_scalable
    }
}

/// A function's steps. An edge that has any is split.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Code<R> {
    pub blocks: PrimaryMap<Block, Vec<Step<R>>>,
    pub edges: PrimaryMap<Edge, Vec<Step<R>>>,
    pub slots: PrimaryMap<Slot, SlotData>,
    /// A block's instructions, deleted ones too, if they are not in the input's order.
    pub order: SecondaryMap<Block, Vec<Inst>>,
}

pub type Allocation = Code<Reg>;

impl<R: Copy> Location<R> {
    pub fn register(self) -> Option<R> {
        if let Self::Register(reg) = self { Some(reg) } else { None }
    }

    pub fn slot(self) -> Option<Slot> {
        if let Self::Slot(slot) = self { Some(slot) } else { None }
    }

    fn map<S>(self, rename: impl FnOnce(R) -> S) -> Location<S> {
        match self {
            Self::Register(reg) => Location::Register(rename(reg)),
            Self::Slot(slot) => Location::Slot(slot),
            Self::Constant(remat) => Location::Constant(remat),
        }
    }
}

impl<R: Copy> Step<R> {
    /// The step that copies a value of `class`, if one step can.
    pub fn transfer(class: Class, to: Location<R>, from: Location<R>) -> Option<Self> {
        use Location::{Constant, Register, Slot};
        match (to, from) {
            (Register(to), Register(from)) => Some(Self::Move { class, to, from }),
            (Register(to), Slot(from)) => Some(Self::Reload { class, to, from }),
            (Register(to), Constant(remat)) => Some(Self::Recompute { remat, to, quiet: false }),
            (Slot(to), Register(from)) => Some(Self::Spill { class, to, from }),
            _ => None,
        }
    }

    /// The inverse of [`Step::transfer`]: the class, the destination and the source.
    pub fn as_transfer(&self, problem: &Problem) -> Option<(Class, Location<R>, Location<R>)> {
        use Location::{Constant, Register, Slot};
        match *self {
            Self::Move { class, to, from } => Some((class, Register(to), Register(from))),
            Self::Spill { class, to, from } => Some((class, Slot(to), Register(from))),
            Self::Reload { class, to, from } => Some((class, Register(to), Slot(from))),
            Self::Recompute { remat, to, .. } => {
                Some((problem.remats[remat].class, Register(to), Constant(remat)))
            }
            Self::Inst { .. } | Self::Swap { .. } => None,
        }
    }

    pub fn inst(&self) -> Option<Inst> {
        if let Self::Inst { inst, .. } = self { Some(*inst) } else { None }
    }

    /// Whether no code may be put between this step and `next`.
    pub fn is_joined_to(&self, next: &Self, problem: &Problem) -> bool {
        self.is_terminator(problem)
            || next.inst().is_some_and(|inst| problem.insts[inst].in_block_prologue)
    }

    pub fn is_terminator(&self, problem: &Problem) -> bool {
        self.inst().is_some_and(|inst| problem.insts[inst].terminator)
    }

    /// Visits each location that the step names. Fixed operands are not among them.
    #[inline]
    pub fn for_each_location(&self, problem: &Problem, mut visit: impl FnMut(Location<R>, Access)) {
        match self {
            Self::Inst { inst, locations, .. } => {
                for (operand, &location) in problem.insts[*inst].operands.iter().zip(locations) {
                    visit(location, operand.access);
                }
            }
            Self::Swap { a, b, .. } => {
                visit(Location::Register(*a), Access::Update);
                visit(Location::Register(*b), Access::Update);
            }
            _ => {
                if let Some((_, to, from)) = self.as_transfer(problem) {
                    visit(to, Access::Write);
                    visit(from, Access::Read);
                }
            }
        }
    }

    /// Whether it names a register that passes `test`.
    pub fn names_register(&self, problem: &Problem, test: impl Fn(R) -> bool) -> bool {
        self.names(problem, |location, _| location.register().is_some_and(&test))
    }

    /// Whether any location that the step names passes `test`.
    #[inline]
    pub fn names(&self, problem: &Problem, test: impl Fn(Location<R>, Access) -> bool) -> bool {
        let mut found = false;
        self.for_each_location(problem, |location, access| found |= test(location, access));
        found
    }

    pub fn map_registers<S>(&self, mut rename: impl FnMut(R) -> S) -> Step<S> {
        match *self {
            Self::Inst { inst, ref locations, commuted } => {
                let mut renamed = Locations::with_capacity(locations.len());
                locations.iter().for_each(|location| renamed.push(location.map(&mut rename)));
                Step::Inst { inst, locations: renamed, commuted }
            }
            Self::Move { class, to, from } => {
                Step::Move { class, to: rename(to), from: rename(from) }
            }
            Self::Swap { class, a, b } => Step::Swap { class, a: rename(a), b: rename(b) },
            Self::Spill { class, to, from } => Step::Spill { class, to, from: rename(from) },
            Self::Reload { class, to, from } => Step::Reload { class, to: rename(to), from },
            Self::Recompute { remat, to, quiet } => {
                Step::Recompute { remat, to: rename(to), quiet }
            }
        }
    }

    /// Renames in place, in the order of [`Self::for_each_location`].
    pub fn rename_registers(&mut self, mut rename: impl FnMut(R) -> R) {
        match self {
            Self::Inst { locations, .. } => {
                locations.iter_mut().for_each(|location| *location = location.map(&mut rename));
            }
            _ => *self = self.map_registers(rename),
        }
    }

    pub fn rename_slots(&mut self, mut rename: impl FnMut(Slot) -> Slot) {
        match self {
            Self::Inst { locations, .. } => {
                for location in locations {
                    if let Location::Slot(slot) = location {
                        *slot = rename(*slot);
                    }
                }
            }
            Self::Spill { to: slot, .. } | Self::Reload { from: slot, .. } => *slot = rename(*slot),
            Self::Move { .. } | Self::Swap { .. } | Self::Recompute { .. } => {}
        }
    }
}

impl Step {
    /// The units of the registers that it names, fixed operands aside.
    pub fn named_units(&self, problem: &Problem) -> UnitSet {
        let mut units = UnitSet::EMPTY;
        self.for_each_location(problem, |location, _| {
            units |= location.register().map_or(UnitSet::EMPTY, |reg| problem.machine.units(reg));
        });
        units
    }

    /// Whether it copies a register to itself, and so emits nothing and writes nothing.
    #[inline]
    pub fn is_identity(&self, problem: &Problem) -> bool {
        match self {
            Self::Move { to, from, .. } => to == from,
            Self::Inst { inst, locations, .. } => {
                let data = &problem.insts[*inst];
                data.kind == InstKind::Copy && copies_to_itself(problem, data, locations)
            }
            _ => false,
        }
    }
}

fn copies_to_itself(problem: &Problem, copy: &InstData, locations: &[Location]) -> bool {
    let register = |end| match end {
        End::Fixed(reg) => Some(reg),
        End::Operand(index) => {
            problem.machine.part(locations[index].register()?, copy.operands[index].sub)
        }
    };
    let ends = copy.copy_ends().and_then(|(to, from)| register(to).zip(register(from)));
    ends.is_some_and(|(to, from)| to == from)
}

impl Site {
    /// The block itself, or the one that the edge leaves.
    pub fn block(self, problem: &Problem) -> Block {
        match self {
            Self::Block(block) => block,
            Self::Edge(edge) => problem.edges[edge].from,
        }
    }

    pub fn frequency(self, problem: &Problem) -> Frequency {
        match self {
            Self::Block(block) => problem.blocks[block].frequency,
            Self::Edge(edge) => problem.edges[edge].frequency,
        }
    }
}

impl<R: Copy> Code<R> {
    /// No steps at all.
    pub fn empty(problem: &Problem) -> Self {
        Self {
            blocks: problem.blocks.keys().map(|_| Vec::new()).collect(),
            edges: problem.edges.keys().map(|_| Vec::new()).collect(),
            slots: PrimaryMap::new(),
            order: SecondaryMap::new(),
        }
    }

    /// The instructions of `block` in the order in which they run, or would if they were kept.
    pub fn insts(
        &self,
        problem: &Problem,
        block: Block,
    ) -> impl DoubleEndedIterator<Item = Inst> + use<'_, R> {
        let (order, input) = (&self.order[block], problem.blocks[block].insts());
        input.enumerate().map(|(place, inst)| order.get(place).copied().unwrap_or(inst))
    }

    /// Every block, then every edge that has steps.
    pub fn sites(&self) -> Vec<Site> {
        let split = self.edges.iter().filter(|(_, steps)| !steps.is_empty());
        self.blocks.keys().map(Site::Block).chain(split.map(|(edge, _)| Site::Edge(edge))).collect()
    }

    /// Where control goes from the end of `site`.
    pub fn successors(&self, problem: &Problem, site: Site) -> impl Iterator<Item = Site> {
        let (edges, target) = match site {
            Site::Block(block) => (&problem.blocks[block].successors[..], None),
            Site::Edge(edge) => (&[][..], Some(Site::Block(problem.edges[edge].to))),
        };
        let along = |&edge: &Edge| match self.edges[edge].is_empty() {
            true => Site::Block(problem.edges[edge].to),
            false => Site::Edge(edge),
        };
        edges.iter().map(along).chain(target)
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step<R>> {
        self.blocks.values().chain(self.edges.values()).flatten()
    }

    pub fn steps_mut(&mut self) -> impl Iterator<Item = &mut Step<R>> {
        self.blocks.values_mut().chain(self.edges.values_mut()).flatten()
    }

    /// A new slot for a value of `class`.
    pub fn add_slot(&mut self, problem: &Problem, class: Class) -> Slot {
        self.slots.push(SlotData::of(&problem.machine.classes[class]))
    }

    pub fn map_registers<S>(&self, mut rename: impl FnMut(R) -> S) -> Code<S> {
        let mut map = |steps: &Vec<Step<R>>| -> Vec<Step<S>> {
            steps.iter().map(|step| step.map_registers(&mut rename)).collect()
        };
        Code {
            blocks: self.blocks.values().map(&mut map).collect(),
            edges: self.edges.values().map(&mut map).collect(),
            slots: self.slots.clone(),
            order: self.order.clone(),
        }
    }
}

macro_rules! index_by_site {
    ([$($generics:tt)*] $container:ty => $output:ty) => {
        impl<$($generics)*> Index<Site> for $container {
            type Output = $output;

            fn index(&self, site: Site) -> &$output {
                match site {
                    Site::Block(block) => &self.blocks[block],
                    Site::Edge(edge) => &self.edges[edge],
                }
            }
        }

        impl<$($generics)*> IndexMut<Site> for $container {
            fn index_mut(&mut self, site: Site) -> &mut $output {
                match site {
                    Site::Block(block) => &mut self.blocks[block],
                    Site::Edge(edge) => &mut self.edges[edge],
                }
            }
        }
    };
}

index_by_site!([R] Code<R> => Vec<Step<R>>);
index_by_site!([T: Clone + Default] SiteMap<T> => T);
