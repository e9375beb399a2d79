//! What some opcodes do with values, which `regatta check` must know and LLVM does not tell.

/// An instruction that sets a register or a slot to its last operand, or to a number of its own.
#[derive(Clone, Copy)]
pub struct Literal {
    /// The number, if the opcode says it.
    pub own: Option<i64>,
    /// How wide the operand is before it is extended with zeros, if it is.
    pub unsigned_bytes: Option<u8>,
    /// How many bytes it stores, if it is a store.
    pub stored_bytes: Option<u8>,
}

pub struct Values {
    /// The widest register that can be written without clearing the rest of a wider one.
    pub widest_merging_write: u8,
    /// The bytes that a value of a class has, where they are fewer than its slot's.
    pub narrow_class: fn(&str) -> Option<u32>,
    pub literal: fn(&str) -> Option<Literal>,
    /// Whether an opcode is a copy that is never deleted, and so always clears the rest.
    pub is_clearing_copy: fn(&str) -> bool,
    /// Whether an opcode spills or reloads whole registers, though LLVM does not say so.
    pub is_transfer: fn(&str) -> bool,
    /// What may follow a slot in an address that is its very start, used on every run: immediates,
    /// and `None` for no register. The longest comes first.
    pub plain_addresses: &'static [&'static [Option<i64>]],
    /// How many operands make up the address of a load that can be folded, if any can.
    pub address_operands: usize,
    /// Whether a memory form reads only the first element of the vector that it stands for.
    pub reads_first_element: fn(&str) -> bool,
}

impl Values {
    pub(super) const PLAIN: Self = Self {
        widest_merging_write: 0,
        narrow_class: |_| None,
        literal: |_| None,
        is_clearing_copy: |_| false,
        is_transfer: |_| false,
        plain_addresses: &[&[Some(0)], &[]],
        address_operands: 0,
        reads_first_element: |_| false,
    };
}
