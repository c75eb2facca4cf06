use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;

use crate::Arguments;
use crate::console::Console;

const EXAMPLES: &str = "Examples:
  lungaug completions bash > ~/.local/share/bash-completion/completions/lungaug
  lungaug completions fish > ~/.config/fish/completions/lungaug.fish";

/// Print a tab-completion script for a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Completions {
    /// Shell to generate the script for
    shell: Shell,
}

impl Completions {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        // The script is buffered, because the generator panics if it writes to a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "lungaug", &mut script);
        let script = String::from_utf8(script)?;
        console.result(&json!({"shell": self.shell.to_string(), "script": script}), &[], || script)
    }
}
