//! Finds registers for one instruction's operands by search, as if nothing else were live.

use smallvec::SmallVec;

use super::{Access, Class, InstData, Problem, Reg, RegMask, UnitSet};

/// How many registers are tried in all before the search gives up.
const MAX_TRIES: u32 = 100_000;

/// The fixed registers that are live around an instruction.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FixedLive {
    pub before: UnitSet,
    pub after: UnitSet,
}

/// The operands that share a register: those of one variable, and whatever is tied to them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Group {
    class: Class,
    allowed: RegMask,
    /// Whether it needs the register while the instruction reads, and while it writes.
    occupies: [bool; 2],
}

/// All that decides whether an instruction fits. Equal ones fit alike.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Constraints {
    groups: SmallVec<[Group; 4]>,
    /// By operand.
    group_of: SmallVec<[usize; 4]>,
}

impl Constraints {
    pub fn of(problem: &Problem, data: &InstData, around: FixedLive) -> Self {
        let machine = &*problem.machine;
        let (mut groups, mut group_of) = (SmallVec::<[Group; 4]>::new(), SmallVec::new());
        let is_tied =
            |a: usize, b: usize| data.ties(false).any(|tie| tie == (a, b) || tie == (b, a));
        for (index, operand) in data.operands.iter().enumerate() {
            let class = problem.vars[operand.var].class;
            let mate =
                (0..index).find(|&i| data.operands[i].var == operand.var || is_tied(i, index));
            let group = mate.map_or(groups.len(), |mate| group_of[mate]);
            if mate.is_none() {
                groups.push(Group { class, allowed: operand.allowed, occupies: [false; 2] });
            }
            group_of.push(group);
            let Group { allowed, occupies: [reading, writing], .. } = &mut groups[group];
            *allowed &= operand.allowed;
            *reading |=
                operand.access.reads() || (operand.early && operand.access != Access::Undef);
            *writing |= operand.access.writes();
        }
        // A copy may share a register with its fixed end.
        if data.copy_ends().is_none() {
            let early = data.fixed_units(machine, |fixed| fixed.early);
            let taken = [around.before | early, around.after | data.fixed_writes(machine)];
            for group in &mut groups {
                for phase in (0..2).filter(|&phase| group.occupies[phase]) {
                    group.allowed -= machine.touching(group.class, taken[phase]);
                }
            }
        }
        Self { groups, group_of }
    }

    /// How many registers the most constrained operand can take.
    pub fn least_choice(&self) -> Option<usize> {
        self.groups.iter().map(|group| group.allowed.len()).min()
    }

    /// A register for each operand that has none of the `banned` units. Those that add least to the
    /// `preferred` ones are tried first.
    pub fn fit(&self, problem: &Problem, banned: UnitSet, preferred: UnitSet) -> Option<Vec<Reg>> {
        let machine = &*problem.machine;
        let choices = self.groups.iter().enumerate().map(|(index, group)| {
            let allowed = group.allowed - machine.touching(group.class, banned);
            let mut registers: Vec<Reg> = machine.members(group.class, allowed).collect();
            registers.sort_by_key(|&reg| (machine.units(reg) - preferred).iter().count());
            (index, registers)
        });
        let mut choices: Vec<_> = choices.collect();
        choices.sort_by_key(|(_, registers)| registers.len());
        let mut search =
            Search { problem, groups: &self.groups, chosen: vec![None; choices.len()], tries: 0 };
        search.extend(&choices, [UnitSet::EMPTY; 2]).then_some(())?;
        self.group_of.iter().map(|&group| search.chosen[group]).collect()
    }
}

struct Search<'a> {
    problem: &'a Problem,
    groups: &'a [Group],
    chosen: Vec<Option<Reg>>,
    tries: u32,
}

impl Search<'_> {
    fn extend(&mut self, choices: &[(usize, Vec<Reg>)], taken: [UnitSet; 2]) -> bool {
        let Some(((group, registers), rest)) = choices.split_first() else { return true };
        let occupies = self.groups[*group].occupies;
        registers.iter().any(|&reg| {
            let units = self.problem.machine.units(reg);
            let wanted = occupies.map(|is_held| if is_held { units } else { UnitSet::EMPTY });
            self.tries += 1;
            self.chosen[*group] = Some(reg);
            self.tries <= MAX_TRIES
                && (0..2).all(|phase| !wanted[phase].overlaps(taken[phase]))
                && self.extend(rest, [taken[0] | wanted[0], taken[1] | wanted[1]])
        })
    }
}
