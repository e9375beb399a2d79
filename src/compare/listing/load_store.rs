//! What the assembly of all load-store architectures has in common. Each is one [`LoadStore`].
//!
//! llc marks the saves of callee-saved registers as it marks spills, so they are told apart by
//! where they are: a save is the first store of such a register in the block of the prologue.

use rustc_hash::FxHashMap;

use super::{Block, Dialect, Function, Role, Syntax};

pub struct LoadStore {
    pub syntax: Syntax,
    pub stack_pointer: &'static str,
    pub is_register: fn(&str) -> bool,
    pub is_callee_saved: fn(&str) -> bool,
    pub is_store: fn(&str) -> bool,
    /// The role of an instruction that llc does not say touches a slot.
    pub role: fn(&Statement) -> Role,
    /// The value that an instruction gives its first operand, if that follows from the values of
    /// the others. The stack pointer starts at 0.
    pub evaluate: fn(&Statement, &Values) -> Option<i64>,
    /// By how many bytes a load or store moves the stack pointer as it goes.
    pub write_back: fn(&Statement) -> Option<i64>,
}

pub struct Statement<'a> {
    pub mnemonic: &'a str,
    pub operands: Vec<&'a str>,
}

/// The registers whose values are known.
pub struct Values<'a>(FxHashMap<&'a str, i64>);

impl Dialect for LoadStore {
    fn syntax(&self) -> &Syntax {
        &self.syntax
    }

    fn role(&self, text: &str, slot: Option<Role>) -> Role {
        let statement = Statement::parse(text);
        match slot {
            Some(_) => self.slot_role(&statement),
            None if statement.operands.first() == Some(&self.stack_pointer) => Role::Work,
            None => (self.role)(&statement),
        }
    }

    fn registers(&self, text: &str, role: Role) -> u64 {
        match role {
            Role::Spill | Role::Reload | Role::Save | Role::Restore => {
                self.transferred(text).len().max(1) as u64
            }
            _ => 1,
        }
    }

    fn shape(&self, text: &str) -> String {
        let Statement { mnemonic, operands } = Statement::parse(text);
        let operands = operands.into_iter().map(|operand| {
            let words = || operand.split(|c: char| !c.is_ascii_alphanumeric() && c != '$');
            if operand.contains(self.syntax.local_prefix) && !words().any(self.is_register) {
                "label".to_owned()
            } else if words().any(|word| word == self.stack_pointer) {
                "stack".to_owned()
            } else {
                words().filter(|word| !(self.is_register)(word)).collect()
            }
        });
        [mnemonic.to_owned()].into_iter().chain(operands).collect::<Vec<_>>().join(",")
    }

    fn read_frame(&self, function: &mut Function) {
        self.find_unmarked_accesses(function);
        let depths = function.blocks.iter().map(|block| self.stack_depth(block));
        let Some((prologue, bytes)) = depths.enumerate().find(|&(_, bytes)| bytes > 0) else {
            return;
        };
        function.frame_bytes = bytes;
        let saves = self.find_saves(&mut function.blocks[prologue]);
        for block in &mut function.blocks {
            let mut unrestored: Vec<&String> = saves.iter().collect();
            for reload in block.instructions.iter_mut().rev().filter(|i| i.role == Role::Reload) {
                let key = self.transfer_key(&reload.text);
                if let Some(index) = unrestored.iter().position(|&save| *save == key) {
                    unrestored.swap_remove(index);
                    reload.role = Role::Restore;
                }
            }
        }
    }
}

impl LoadStore {
    fn slot_role(&self, statement: &Statement) -> Role {
        if (self.is_store)(statement.mnemonic) { Role::Spill } else { Role::Reload }
    }

    /// The registers that a load or store moves.
    fn transferred<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let operands = Statement::parse(text).operands;
        match operands.iter().find_map(|operand| register_list(operand)) {
            Some(list) => list,
            None => operands.into_iter().take_while(|&each| (self.is_register)(each)).collect(),
        }
    }

    /// Is the same for a store and for the load that undoes it.
    fn transfer_key(&self, text: &str) -> String {
        let moves_stack = (self.write_back)(&Statement::parse(text)).is_some();
        format!("{:?}{}", self.transferred(text), if moves_stack { "" } else { address(text) })
    }

    /// An instruction in a delay slot has no comment, but has the address of one that does.
    fn find_unmarked_accesses(&self, function: &mut Function) {
        if !self.syntax.has_delay_slots {
            return;
        }
        let marked =
            function.instructions().filter(|i| matches!(i.role, Role::Spill | Role::Reload));
        let mut slots: Vec<String> = marked.map(|i| address(&i.text).to_owned()).collect();
        slots.retain(|address| address.contains(self.stack_pointer));
        slots.sort_unstable();
        for instruction in function.blocks.iter_mut().flat_map(|block| &mut block.instructions) {
            let address = address(&instruction.text);
            if slots.binary_search_by(|slot| slot.as_str().cmp(address)).is_ok() {
                instruction.role = self.slot_role(&Statement::parse(&instruction.text));
            }
        }
    }

    /// How far `block` takes the stack pointer down, by amounts that the code shows.
    fn stack_depth(&self, block: &Block) -> u64 {
        let mut values = Values([(self.stack_pointer, 0)].into_iter().collect());
        let mut lowest = 0;
        for statement in block.instructions.iter().map(|i| Statement::parse(&i.text)) {
            let top = values.of(self.stack_pointer);
            let (register, value) = match ((self.write_back)(&statement), &statement.operands[..]) {
                (Some(bytes), _) => {
                    (self.stack_pointer, top.and_then(|top| top.checked_add(bytes)))
                }
                (None, &[first, ..]) => (first, (self.evaluate)(&statement, &values)),
                (None, []) => continue,
            };
            match value {
                Some(value) => values.0.insert(register, value),
                // The stack pointer may be realigned, and then go further.
                None if register == self.stack_pointer => None,
                None => values.0.remove(register),
            };
            lowest = lowest.min(values.of(self.stack_pointer).unwrap_or(0));
        }
        lowest.unsigned_abs()
    }

    /// Returns the key of each.
    fn find_saves(&self, prologue: &mut Block) -> Vec<String> {
        let (mut saved, mut keys) = (Vec::<String>::new(), Vec::new());
        for instruction in &mut prologue.instructions {
            let registers = self.transferred(&instruction.text);
            let is_unsaved = |register: &&str| {
                (self.is_callee_saved)(register) && !saved.iter().any(|other| other == register)
            };
            if instruction.role == Role::Spill && registers.iter().any(is_unsaved) {
                instruction.role = Role::Save;
                keys.push(self.transfer_key(&instruction.text));
            }
            if instruction.role == Role::Save {
                saved.extend(registers.into_iter().map(String::from));
            }
        }
        keys
    }
}

impl<'a> Statement<'a> {
    fn parse(text: &'a str) -> Self {
        let (mnemonic, operands) = text.split_once(' ').unwrap_or((text, ""));
        Self { mnemonic, operands: split_list(operands) }
    }
}

impl Values<'_> {
    /// Of a register, or of a number as any of the architectures writes it.
    pub fn of(&self, operand: &str) -> Option<i64> {
        self.0.get(operand).copied().or_else(|| operand.trim_start_matches('#').parse().ok())
    }
}

/// The memory operand of a load or store.
fn address(text: &str) -> &str {
    let mut operands = Statement::parse(text).operands.into_iter();
    operands.find(|operand| operand.contains(['[', '('])).unwrap_or_default()
}

/// Reads `{r4, r5}`.
pub fn register_list(operand: &str) -> Option<Vec<&str>> {
    Some(split_list(operand.strip_prefix('{')?.strip_suffix('}')?))
}

/// Splits at the commas that no bracket encloses.
fn split_list(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let items = text.split(|character| {
        match character {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth -= 1,
            _ => {}
        }
        character == ',' && depth == 0
    });
    items.map(str::trim_ascii).filter(|item| !item.is_empty()).collect()
}

/// The number of a register such as `x19`, if its name starts with `prefix`.
pub fn numbered(register: &str, prefix: &str) -> Option<u8> {
    register.strip_prefix(prefix)?.parse().ok()
}
