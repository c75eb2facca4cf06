use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;

use crate::Arguments;
use crate::console::Console;

const EXAMPLES: &str = "Examples:
  lungaug completions bash > ~/.local/share/bash-completion/completions/lungaug
  lungaug completions fish > ~/.config/fish/completions/lungaug.fish";

/// Print a script that completes commands and options in a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        // Not straight to stdout, where the generator would panic on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "lungaug", &mut script);
        let script = String::from_utf8(script)?;
        console.result(&json!({"shell": self.shell.to_string(), "script": script}), &[], || script)
    }
}
