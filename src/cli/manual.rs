//! `regatta manual`: man pages and shell completions, from the declarations of the commands.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, Command};
use clap_complete::Shell;

use crate::toolchain::files;

/// Where each shell looks, under a `share` directory.
const COMPLETIONS: [(Shell, &str, &str); 3] = [
    (Shell::Bash, "bash-completion/completions", "regatta"),
    (Shell::Fish, "fish/vendor_completions.d", "regatta.fish"),
    (Shell::Zsh, "zsh/vendor-completions", "_regatta"),
];

/// Write the man pages, and completions for bash, fish and zsh
#[derive(Args)]
pub struct Manual {
    /// A `share` directory, such as ~/.local/share
    directory: PathBuf,
}

impl Manual {
    pub fn run(self, mut command: Command) -> Result<()> {
        let pages = self.directory.join("man/man1");
        files::create_directory(&pages)?;
        clap_mangen::generate_to(command.clone(), &pages)
            .with_context(|| format!("cannot write in {}", pages.display()))?;
        COMPLETIONS.into_iter().try_for_each(|(shell, place, name)| {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command, "regatta", &mut script);
            files::write_in(&self.directory.join(place), name, &script)
        })
    }
}
