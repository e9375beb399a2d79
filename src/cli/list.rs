//! `regatta list`.

use std::io::{self, Write};

use anyhow::Result;
use clap::Args;

use crate::regalloc::allocators;

/// List the allocators, one a line, name first
#[derive(Args)]
pub struct List;

impl List {
    pub fn run(self) -> Result<()> {
        let mut out = io::stdout().lock();
        for allocator in allocators::all() {
            let default =
                if allocator.name == allocators::DEFAULT.name { " [default]" } else { "" };
            writeln!(out, "{:<12} {}{default}", allocator.name, allocator.summary)?;
        }
        Ok(())
    }
}
