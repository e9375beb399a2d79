//! From a file, which anyone may have edited, to valid problems.

use std::sync::Arc;

use anyhow::Result;
use cranelift_entity::EntityRef;
use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::schema::{self, FORMAT, VERSION};
use crate::json::{Source, Step};
use crate::regalloc::analysis::constants::validate_constants;
use crate::regalloc::problem::{
    Access, BlockData, Class, ClobberSet, Clobbers, EdgeData, Effects, FixedOperand, Frame, Goal,
    InstData, InstKind, Invalid, Machine, MachineData, Operand, OperandSet, OperationData, Output,
    Port, Problem, Reg, RegMask, Register, RegisterClass, RematData, ShortForm, Sizes, StateAccess,
    SubIndex, SubRegisterIndex, Timing, Transfers, UnitSet, VarData,
};

// A machine's tables grow with the product of its registers and classes.
const MAX_MACHINES: usize = 256;
const MAX_REGISTERS: usize = 4096;
const MAX_CLASSES: usize = 256;

/// Parses and validates `text`. Errors begin with `file` and the line at fault.
pub fn read(text: &str, file: &str) -> Result<Vec<Problem>> {
    let source = Source::new(file, text.as_bytes());
    let located = |Flaw { path, cause }| source.error_at(path.into_iter().rev(), cause);
    let parsed: schema::File = source.parse().map_err(|error| {
        // A file of another kind or version fails in some detail, which is not the cause.
        match source.parse().map(Identity::check) {
            Ok(Err(flaw)) => located(flaw),
            _ if error.line() == 1 && !source.json.trim_ascii_start().starts_with(b"{") => {
                located(not_a_problem_file())
            }
            _ => source.parse_error(&error),
        }
    })?;
    problems(&parsed).map_err(located)
}

/// A fault, and the way to the record that has it, innermost step first.
struct Flaw {
    path: Vec<Step<'static>>,
    cause: String,
}

type Checked<T> = Result<T, Flaw>;

impl From<String> for Flaw {
    fn from(cause: String) -> Self {
        Self { path: Vec::new(), cause }
    }
}

impl Flaw {
    fn within(mut self, list: &'static str, index: usize) -> Self {
        self.path.extend([Step::Item(index), Step::Field(list)]);
        self
    }
}

/// Converts each record of the list called `name`.
fn each<'r, R, T, C: FromIterator<T>>(
    name: &'static str,
    records: &'r [R],
    mut convert: impl FnMut(&'r R) -> Checked<T>,
) -> Checked<C> {
    let convert = |(index, record)| convert(record).map_err(|flaw| flaw.within(name, index));
    records.iter().enumerate().map(convert).collect()
}

/// The fields that say what kind of file this is.
#[derive(Deserialize)]
struct Identity {
    format: Option<String>,
    version: Option<u32>,
}

impl Identity {
    fn check(self) -> Checked<()> {
        match self.version {
            _ if self.format.as_deref() != Some(FORMAT) => Err(not_a_problem_file()),
            Some(version) if version != VERSION => Err(Flaw {
                path: vec![Step::Field("version")],
                cause: format!(
                    "the file has format version {version}, but this Regatta reads version {VERSION}"
                ),
            }),
            _ => Ok(()),
        }
    }
}

fn not_a_problem_file() -> Flaw {
    Flaw::from(format!(
        "this is not a problem file, which is a JSON object whose `format` is `{FORMAT}`\n  \
         help: make one with `regatta alloc --save-problems FILE`"
    ))
}

fn problems(file: &schema::File) -> Checked<Vec<Problem>> {
    Identity { format: Some(file.format.clone()), version: Some(file.version) }.check()?;
    at_most(MAX_MACHINES, "machines", &file.machines)?;
    let machines: Vec<MachineReader> = each("machines", &file.machines, MachineReader::new)?;
    each("functions", &file.functions, |function| {
        let read = || machines[place("machine", function.machine, machines.len())?].read(function);
        read().map_err(|Flaw { path, cause }| Flaw {
            path,
            cause: format!("in function `{}`: {cause}", function.name),
        })
    })
}

/// The names of one kind of record, each standing for its place in the list.
struct Names<'f> {
    kind: &'static str,
    places: FxHashMap<&'f str, usize>,
}

impl<'f> Names<'f> {
    fn of<R>(
        kind: &'static str,
        list: &'static str,
        records: &'f [R],
        name: fn(&R) -> &str,
    ) -> Checked<Self> {
        let mut places = FxHashMap::default();
        each::<_, _, ()>(list, records, |record| {
            match places.insert(name(record), places.len()) {
                Some(_) => Err(format!("there is already a {kind} `{}`", name(record)).into()),
                None => Ok(()),
            }
        })?;
        Ok(Self { kind, places })
    }

    fn get<E: EntityRef>(&self, name: &str) -> Checked<E> {
        let place = self.places.get(name);
        Ok(E::new(*place.ok_or_else(|| format!("the machine has no {} `{name}`", self.kind))?))
    }

    fn all(&self, names: &[String]) -> Checked<Vec<Reg>> {
        names.iter().map(|name| self.get(name)).collect()
    }
}

/// One machine, and the names by which its functions refer to it.
struct MachineReader<'f> {
    machine: Arc<Machine>,
    registers: Names<'f>,
    classes: Names<'f>,
    sub_indices: Names<'f>,
    sets: Vec<Vec<Reg>>,
}

/// Sets of the machine, in the order in which one function numbers them as [`Clobbers`].
type ClobberSets = IndexSet<usize>;

impl<'f> MachineReader<'f> {
    fn new(record: &'f schema::Machine) -> Checked<Self> {
        at_most(MAX_REGISTERS, "registers", &record.registers)?;
        at_most(MAX_CLASSES, "classes", &record.classes)?;
        let registers = Names::of("register", "registers", &record.registers, |r| &r.name)?;
        let classes = Names::of("class", "classes", &record.classes, |class| &class.name)?;
        let sub_indices =
            Names::of("sub-register index", "sub_indices", &record.sub_indices, |s| &s.name)?;
        let register = |schema::Register { name, units, parts, short }: &_| {
            let part = |(sub, part): &(String, String)| -> Checked<(SubIndex, Reg)> {
                Ok((sub_indices.get(sub)?, registers.get(part)?))
            };
            let parts = parts.iter().map(part).collect::<Checked<_>>()?;
            Ok(Register { name: name.clone(), units: unit_set(units)?, parts, is_short: *short })
        };
        let class = |&schema::Class {
                         ref name,
                         size,
                         alignment,
                         swappable,
                         scalable,
                         short_transfers,
                         ref refuge,
                         ref order,
                     }| {
            let order = registers.all(order)?;
            let refuge = refuge.as_deref().map(|name| classes.get(name)).transpose()?;
            Ok(RegisterClass {
                name: name.clone(),
                order,
                size,
                alignment,
                swappable,
                is_scalable: scalable,
                has_short_transfers: short_transfers,
                refuge,
            })
        };
        let sub_index = |schema::SubIndex { name, lanes }: &_| SubRegisterIndex {
            name: name.clone(),
            lanes: *lanes,
        };
        let sizes = |&schema::Sizes {
                         copy,
                         transfer,
                         folded,
                         constant,
                         jump,
                         save,
                         lists_saves,
                         long,
                         moves_are_short,
                     }| Sizes {
            copy,
            transfer,
            folded,
            constant,
            jump,
            save,
            lists_saves,
            long,
            moves_are_short,
        };
        let data = MachineData {
            sizes: record.sizes.as_ref().map_or(Sizes::USUAL, sizes),
            registers: each("registers", &record.registers, register)?,
            classes: each("classes", &record.classes, class)?,
            sub_indices: record.sub_indices.iter().map(sub_index).collect(),
        };
        let machine = Arc::new(Machine::try_from(data).map_err(|invalid| invalid.reason)?);
        let sets = each("sets", &record.sets, |set| registers.all(&set.registers))?;
        Ok(Self { machine, registers, classes, sub_indices, sets })
    }

    fn read(&self, function: &schema::Function) -> Checked<Problem> {
        let mut problem = Problem::new(&function.name, Arc::clone(&self.machine));
        let callee_saved = function.callee_saved.map(|set| self.set(set)).transpose()?;
        let scratch = function.frame_scratch.map(|set| self.set(set)).transpose()?;
        let links = function.outliner_links.map(|set| self.set(set)).transpose()?;
        problem.frame = Frame {
            outliner_links: links.unwrap_or_default().to_vec(),
            scratch: scratch.unwrap_or_default().to_vec(),
            callee_saved: callee_saved.unwrap_or_default().to_vec(),
            returns_twice: function.returns_twice,
        };
        problem.goal = if function.for_size { Goal::Size } else { Goal::Speed };
        problem.vars = each("variables", &function.variables, |(label, class)| {
            Ok(VarData { class: self.classes.get(class)?, label: *label })
        })?;
        problem.remats = each("recipes", &function.recipes, |remat| self.remat(remat))?;

        let mut clobber_sets = ClobberSets::new();
        problem.blocks = each("blocks", &function.blocks, |block| {
            let start = problem.insts.len() as u32;
            each::<_, _, ()>("instructions", &block.instructions, |instruction| {
                let data = self.instruction(&problem, instruction, &mut clobber_sets)?;
                problem.insts.push(data);
                Ok(())
            })?;
            let (insts, frequency) =
                (start..problem.insts.len() as u32, frequency(block.frequency)?);
            Ok(BlockData { insts, frequency, label: block.label, ..BlockData::default() })
        })?;
        each::<_, _, ()>("edges", &function.edges, |edge| {
            let block = |index| place("block", index, function.blocks.len()).map(EntityRef::new);
            problem.add_edge(EdgeData {
                from: block(edge.from)?,
                to: block(edge.to)?,
                frequency: frequency(edge.frequency)?,
                splittable: !edge.unsplittable,
                exclusive: edge.exclusive,
                clobbers: self.clobbers(edge.clobbers, &mut clobber_sets)?,
            });
            Ok(())
        })?;
        for set in clobber_sets {
            let mut registers = self.sets[set].clone();
            registers.sort();
            problem.clobber_sets.push(ClobberSet { registers });
        }
        let timing = function.timing.as_ref().map(|timing| self.timing(timing)).transpose();
        problem.timing = timing.map_err(|mut flaw| {
            flaw.path.push(Step::Field("timing"));
            flaw
        })?;
        let validity = problem.validate().and_then(|()| validate_constants(&problem));
        validity.map_err(|invalid| locate(&problem, invalid))?;
        Ok(problem)
    }

    fn timing(&self, timing: &schema::Timing) -> Checked<Timing> {
        let known = |index| place("operation", index, timing.operations.len()).map(EntityRef::new);
        let output = |(latency, path)| Output { latency, path };
        let port = |(own, bypasses): &(_, Vec<_>)| Port {
            output: output(*own),
            bypasses: bypasses.clone(),
        };
        let operation =
            |schema::Operation { slots, occupies, output: own, ports, first_write_back }: &_| {
                OperationData {
                    slots: *slots,
                    occupies: occupies.clone(),
                    output: output(*own),
                    ports: ports.iter().map(port).collect(),
                    first_write_back: *first_write_back,
                }
            };
        let pair = |&(ref class, spill, reload): &(String, _, _)| {
            Ok(Transfers {
                class: self.classes.get(class)?,
                spill: known(spill)?,
                reload: known(reload)?,
            })
        };
        let effect = |record: &schema::Effects| {
            let &schema::Effects { barrier: is_barrier, loads, stores, apart, .. } = record;
            let lists = [
                (&record.reads, StateAccess::Read),
                (&record.writes, StateAccess::Write),
                (&record.spoils, StateAccess::Spoil),
            ];
            let state = lists
                .iter()
                .flat_map(|&(list, access)| list.iter().map(move |&piece| (piece, access)));
            let (operation, state) = (known(record.operation)?, state.collect());
            Ok(Effects { operation, is_barrier, loads, stores, apart, state })
        };
        Ok(Timing {
            issue_width: timing.issue_width,
            is_out_of_order: timing.out_of_order,
            resources: timing.resources.clone(),
            operations: timing.operations.iter().map(operation).collect(),
            effects: each("effects", &timing.effects, effect)?,
            transfers: each("transfers", &timing.transfers, pair)?,
            copy: timing.copy.map(known).transpose()?,
        })
    }

    fn remat(&self, remat: &schema::Recipe) -> Checked<RematData> {
        let &schema::Recipe {
            ref class,
            allowed,
            ref clobbered_units,
            loads,
            foldable,
            undefined,
            bytes,
        } = remat;
        let class = self.classes.get(class)?;
        let (allowed, clobbers) = (self.allowed(class, allowed)?, unit_set(clobbered_units)?);
        Ok(RematData { class, allowed, clobbers, loads, foldable, undefined, bytes })
    }

    fn instruction(
        &self,
        problem: &Problem,
        record: &schema::Instruction,
        clobber_sets: &mut ClobberSets,
    ) -> Checked<InstData> {
        let operand = |&schema::Operand { var, access, ref sub, allowed, early, tied_to }| {
            let var = EntityRef::new(place("variable", var, problem.vars.len())?);
            let sub = sub.as_deref().map(|name| self.sub_indices.get(name)).transpose()?;
            let allowed = self.allowed(problem.vars[var].class, allowed)?;
            Ok(Operand { var, access: access.into(), sub, allowed, early, tied_to })
        };
        let fixed = |&schema::FixedOperand { ref reg, access, early }| {
            Ok(FixedOperand { reg: self.registers.get(reg)?, access: access.into(), early })
        };
        Ok(InstData {
            kind: match record.kind {
                schema::Kind::Plain => InstKind::Plain,
                schema::Kind::Copy => InstKind::Copy,
                schema::Kind::Constant(remat) => {
                    let remat = place("recipe", remat, problem.remats.len())?;
                    InstKind::Constant(EntityRef::new(remat))
                }
            },
            operands: each("operands", &record.operands, operand)?,
            fixed: each("fixed", &record.fixed, fixed)?,
            clobbers: self.clobbers(record.clobbers, clobber_sets)?,
            folds: each("folds", &record.folds, |operands| operand_set(operands))?,
            commutes: record.commutes,
            terminator: record.terminator,
            in_block_prologue: record.sealed,
            exclusive: record.exclusive,
            needs_frame: record.needs_frame,
            short_form: [
                (ShortForm::SHORT_REGISTERS, record.short_form),
                (ShortForm::IN_PLACE, record.in_place),
                (ShortForm::SHORT_IN_PLACE, record.short_in_place),
                (ShortForm::EITHER_INPUT, record.either_input),
            ]
            .into_iter()
            .filter_map(|(form, has)| has.then_some(form))
            .collect(),
            merges: record.merges,
        })
    }

    fn set(&self, set: usize) -> Checked<&[Reg]> {
        Ok(&self.sets[place("set", set, self.sets.len())?])
    }

    fn clobbers(&self, set: Option<usize>, known: &mut ClobberSets) -> Checked<Option<Clobbers>> {
        let Some(set) = set else { return Ok(None) };
        Ok(Some(Clobbers::new(known.insert_full(place("set", set, self.sets.len())?).0)))
    }

    fn allowed(&self, class: Class, set: Option<usize>) -> Checked<RegMask> {
        let machine = &self.machine;
        let Some(set) = set else { return Ok(machine.all(class)) };
        let position = |&reg: &Reg| {
            machine.position(class, reg).ok_or_else(|| {
                let (reg, class) = (&machine.registers[reg].name, &machine.classes[class].name);
                Flaw::from(format!("set {set} has `{reg}`, which is not in class `{class}`"))
            })
        };
        self.set(set)?.iter().map(position).collect()
    }
}

fn locate(problem: &Problem, Invalid { inst, reason }: Invalid) -> Flaw {
    let flaw = Flaw::from(reason);
    let position = problem.blocks.values().enumerate().find_map(|(block, data)| {
        Some((block, data.insts().position(|other| Some(other) == inst)?))
    });
    match position {
        Some((block, index)) => flaw.within("instructions", index).within("blocks", block),
        None => flaw,
    }
}

/// `index`, if it is in a list of `count` things.
fn place(kind: &str, index: usize, count: usize) -> Checked<usize> {
    let missing = || format!("there is no {kind} {index}: the list has {count}, counted from 0");
    if index < count { Ok(index) } else { Err(missing().into()) }
}

fn at_most<R>(limit: usize, list: &'static str, records: &[R]) -> Checked<()> {
    let excess = || Flaw::from(format!("there are more than {limit} {list}")).within(list, limit);
    if records.len() <= limit { Ok(()) } else { Err(excess()) }
}

fn frequency(frequency: u64) -> Checked<u64> {
    let excess = || format!("a frequency is at most {}", Problem::MAX_FREQUENCY);
    if frequency <= Problem::MAX_FREQUENCY { Ok(frequency) } else { Err(excess().into()) }
}

fn unit_set(units: &[usize]) -> Checked<UnitSet> {
    match units.iter().find(|&&unit| unit >= UnitSet::CAPACITY) {
        Some(unit) => Err(format!("unit {unit} is not below {}", UnitSet::CAPACITY).into()),
        None => Ok(units.iter().copied().collect()),
    }
}

fn operand_set(operands: &[u32]) -> Checked<OperandSet> {
    let too_late = || format!("only the first {} operands can be folded", OperandSet::BITS);
    operands.iter().try_fold(0, |set, &operand| {
        Ok(set | OperandSet::checked_shl(1, operand).ok_or_else(too_late)?)
    })
}

impl From<schema::Access> for Access {
    fn from(access: schema::Access) -> Self {
        match access {
            schema::Access::Read => Self::Read,
            schema::Access::Undef => Self::Undef,
            schema::Access::Write => Self::Write,
            schema::Access::Update => Self::Update,
        }
    }
}
