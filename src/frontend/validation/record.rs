//! Reads what `plugin/Record.cpp` writes for one module: records in `postcard`'s encoding, each
//! after its length in four little-endian bytes.

use std::io::Read;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::snapshot::{Machine, Snapshot};
use crate::frontend::plugin::connection::receive;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Stage {
    Before,
    /// After a round that leaves some registers to the next.
    Between,
    After,
}

#[derive(Deserialize)]
enum Record<'a> {
    /// Of the functions that follow.
    Machine(Machine),
    /// Names are bytes to LLVM.
    Function { module: &'a [u8], name: &'a [u8], stage: Stage, snapshot: Box<Snapshot> },
}

pub struct Recorded {
    pub machine: Arc<Machine>,
    pub module: String,
    pub name: String,
    pub stage: Stage,
    pub snapshot: Snapshot,
}

pub struct Records<R> {
    input: R,
    machine: Option<Arc<Machine>>,
    message: Vec<u8>,
}

impl<R: Read> Records<R> {
    pub fn new(input: R) -> Self {
        Self { input, machine: None, message: Vec::new() }
    }

    fn read(&mut self) -> Result<Option<Recorded>> {
        while receive(&mut self.input, &mut self.message)? {
            match postcard::from_bytes(&self.message)? {
                Record::Machine(machine) => self.machine = Some(Arc::new(machine)),
                Record::Function { module, name, stage, snapshot } => {
                    let machine = self.machine.clone().context("a function has no machine")?;
                    let [module, name] =
                        [module, name].map(|it| String::from_utf8_lossy(it).into_owned());
                    return Ok(Some(Recorded {
                        machine,
                        module,
                        name,
                        stage,
                        snapshot: *snapshot,
                    }));
                }
            }
        }
        Ok(None)
    }
}

impl<R: Read> Iterator for Records<R> {
    type Item = Result<Recorded>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().context("cannot read the plugin's records").transpose()
    }
}
