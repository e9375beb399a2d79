//! Numbers a function's virtual registers densely, however the text names and declares them.

use rustc_hash::FxHashMap;

use crate::frontend::text::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub struct VirtualRegister<'a> {
    /// Without the `%`: `7` or `sum`.
    pub name: &'a str,
    /// From `registers:` or from an operand. Empty only for a register that is not used.
    pub class: &'a str,
    /// Where it is declared or first mentioned.
    pub line: u32,
    /// Whether an instruction mentions it. llc also lists the many that earlier passes removed.
    pub is_used: bool,
}

#[derive(Default)]
pub(super) struct RegisterTable<'a> {
    registers: Vec<VirtualRegister<'a>>,
    by_name: FxHashMap<&'a str, u32>,
}

impl<'a> RegisterTable<'a> {
    /// Records an entry of `registers:`.
    pub fn declare(&mut self, name: &'a str, class: &'a str, line: u32) -> Result<()> {
        if self.by_name.insert(name, self.registers.len() as u32).is_some() {
            return Err(Error::malformed(line, format!("`%{name}` is declared twice")).at(name));
        }
        self.registers.push(VirtualRegister { name, class, line, is_used: false });
        Ok(())
    }

    /// Records an operand, and returns its register's index.
    pub fn mention(&mut self, name: &'a str, class: Option<&'a str>, line: u32) -> Result<u32> {
        let index = *self.by_name.entry(name).or_insert_with(|| {
            self.registers.push(VirtualRegister { name, class: "", line, is_used: false });
            self.registers.len() as u32 - 1
        });
        let register = &mut self.registers[index as usize];
        register.is_used = true;
        match class {
            Some(class) if register.class.is_empty() => register.class = class,
            Some(class) if class != register.class => {
                let cause = format!("`%{name}` has class `{}`, not `{class}`", register.class);
                return Err(Error::malformed(line, cause).at(class));
            }
            _ => {}
        }
        Ok(index)
    }

    pub fn finish(self) -> Result<Vec<VirtualRegister<'a>>> {
        match self.registers.iter().find(|register| register.is_used && register.class.is_empty()) {
            Some(VirtualRegister { name, line, .. }) => {
                Err(Error::malformed(*line, format!("`%{name}` has no register class")).at(name))
            }
            None => Ok(self.registers),
        }
    }
}
