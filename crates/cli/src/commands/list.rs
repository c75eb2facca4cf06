use lungaug::core::HasRemedy;
use lungaug::core::registry::{self, Descriptor};
use serde_json::{Value, json};

use crate::console::Console;

/// List the augmentations, or describe one and its parameters
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lungaug list dwt")]
pub struct List {
    /// Augmentation to describe [default: list them all]
    name: Option<String>,
}

impl List {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        if let Some(name) = self.name {
            let step = registry::find(&name).map_err(|error| lungaug::Error::usage(error.to_message()))?;
            let text = || format!("{} ({})\n\n{}", step.name, step.kind.word(), step.help());
            return console.result(&as_json(step), &[], text);
        }
        let all = registry::all()?;
        let line =
            |step: &&Descriptor| format!("{:<16} {:<10} {}\n", step.name, step.kind.word(), step.paragraphs()[0]);
        let json: Value = all.iter().map(|step| as_json(step)).collect();
        console.result(&json, &[], || all.iter().map(line).collect())
    }
}

fn as_json(step: &Descriptor) -> Value {
    let params = step.all_params().map(
        |param| json!({"name": param.name, "default": param.default, "accepts": param.accepts(), "help": param.help()}),
    );
    json!({
        "name": step.name,
        "kind": step.kind.word(),
        "help": step.paragraphs(),
        "parameters": params.collect::<Value>(),
        "example": step.example,
        "citation": step.citation,
    })
}
