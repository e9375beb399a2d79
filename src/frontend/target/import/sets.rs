//! Evaluates TableGen's language of ordered sets, such as `(sub (sequence "R%u", 0, 15), SP)`, in
//! which classes, tuples and callee-saved lists name their registers.

use std::cell::{Cell, RefCell};

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::dump::{Dag, Dump, Record, Value};

/// Register names, without repeats.
pub type Set = IndexSet<String>;

/// Real sets refer to one another a few deep. This stops a cycle before the stack does.
const MAX_NESTING: usize = 64;

pub struct Sets<'a> {
    dump: &'a Dump<'a>,
    expansions: RefCell<FxHashMap<String, Set>>,
    nesting: Cell<usize>,
}

impl<'a> Sets<'a> {
    pub fn new(dump: &'a Dump) -> Self {
        Self { dump, expansions: RefCell::default(), nesting: Cell::new(0) }
    }

    pub fn evaluate(&self, expression: &Value) -> Result<Set> {
        match expression {
            Value::Def(record) => self.expand(&record.def),
            Value::List(items) => self.union(items),
            Value::Dag(dag) => self.apply(dag),
            _ => bail!("a set must be a record, a list or a dag"),
        }
    }

    /// The parts of each register that a `RegisterTuples` record defines.
    pub fn tuples(&self, record: &Record) -> Result<Vec<Vec<String>>> {
        let columns = self.evaluate_each(&record.field::<Vec<Value>>("SubRegs")?)?;
        let count = columns.iter().map(Set::len).min().unwrap_or(0);
        Ok((0..count)
            .map(|row| columns.iter().map(|column| column[row].clone()).collect())
            .collect())
    }

    /// The registers that the record `name` stands for.
    fn expand(&self, name: &str) -> Result<Set> {
        if let Some(set) = self.expansions.borrow().get(name) {
            return Ok(set.clone());
        }
        ensure!(self.nesting.get() < MAX_NESTING, "the set `{name}` is defined in terms of itself");
        let record = self.dump.record(name)?;
        self.nesting.set(self.nesting.get() + 1);
        let set = if self.dump.is_a(name, "RegisterClass") {
            self.evaluate(&record.field("MemberList")?)?
        } else if self.dump.is_a(name, "CalleeSavedRegs") {
            self.evaluate(&record.field("SaveList")?)?
        } else if self.dump.is_a(name, "RegisterTuples") {
            self.tuples(&record)?.iter().map(|parts| tuple_name(parts)).collect()
        } else {
            Set::from([name.to_owned()])
        };
        self.nesting.set(self.nesting.get() - 1);
        self.expansions.borrow_mut().insert(name.to_owned(), set.clone());
        Ok(set)
    }

    fn apply(&self, dag: &Dag) -> Result<Set> {
        use Value::{Integer, Text};

        let arguments: Vec<&Value> = dag.args.iter().map(|(value, _)| value).collect();
        let items = |set| self.evaluate(set).map(Set::into_iter);
        Ok(match (dag.operator.def.as_str(), arguments.as_slice()) {
            ("add", sets) => self.union(sets.iter().copied())?,
            ("sub", [set, removed @ ..]) => {
                &self.evaluate(set)? - &self.union(removed.iter().copied())?
            }
            ("and", [a, b]) => &self.evaluate(a)? & &self.evaluate(b)?,
            ("shl", [set, Integer(count @ 0..)]) => items(set)?.skip(*count as usize).collect(),
            ("trunc", [set, Integer(count @ 0..)]) => items(set)?.take(*count as usize).collect(),
            ("decimate", [set, Integer(stride @ 1..)]) => {
                items(set)?.step_by(*stride as usize).collect()
            }
            ("rotl", [set, Integer(count)]) => rotate_left(self.evaluate(set)?, *count),
            ("rotr", [set, Integer(count)]) => {
                rotate_left(self.evaluate(set)?, count.saturating_neg())
            }
            ("interleave", sets) => interleave(&self.evaluate_each(sets.iter().copied())?),
            ("sequence", [Text(format), Integer(from @ 0..), Integer(to @ 0..)]) => {
                self.sequence(format, *from, *to, 1)?
            }
            (
                "sequence",
                [Text(format), Integer(from @ 0..), Integer(to @ 0..), Integer(stride @ 1..)],
            ) => self.sequence(format, *from, *to, *stride as usize)?,
            (operator, _) => {
                bail!("the set operator `{operator}` is unknown or has the wrong arguments")
            }
        })
    }

    fn sequence(&self, format: &str, from: i64, to: i64, stride: usize) -> Result<Set> {
        let (prefix, suffix) = format
            .split_once("%u")
            .or_else(|| format.split_once("%d"))
            .with_context(|| format!("the sequence format `{format}` has no `%u`"))?;
        let mut set = Set::new();
        for distance in (0..=(to - from).abs()).step_by(stride) {
            let number = from + distance * (to - from).signum();
            set.extend(self.expand(&format!("{prefix}{number}{suffix}"))?);
        }
        Ok(set)
    }

    fn evaluate_each<'v>(
        &self,
        expressions: impl IntoIterator<Item = &'v Value>,
    ) -> Result<Vec<Set>> {
        expressions.into_iter().map(|expression| self.evaluate(expression)).collect()
    }

    fn union<'v>(&self, expressions: impl IntoIterator<Item = &'v Value>) -> Result<Set> {
        Ok(self.evaluate_each(expressions)?.into_iter().flatten().collect())
    }
}

pub fn tuple_name(parts: &[String]) -> String {
    parts.join("_")
}

fn rotate_left(set: Set, count: i64) -> Set {
    let mut items = Vec::from_iter(set);
    let count = count.checked_rem_euclid(items.len() as i64).unwrap_or(0);
    items.rotate_left(count as usize);
    Set::from_iter(items)
}

fn interleave(sets: &[Set]) -> Set {
    let longest = sets.iter().map(Set::len).max().unwrap_or(0);
    (0..longest)
        .flat_map(|row| sets.iter().filter_map(move |set| set.get_index(row).cloned()))
        .collect()
}
