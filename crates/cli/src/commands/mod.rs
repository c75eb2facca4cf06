//! The subcommands. Each module holds one's arguments and help, and prints its result.

mod augment;
mod bench;
mod compare;
mod completions;
mod convert;
mod demo;
mod doctor;
mod evaluate;
mod export;
mod inspect;
mod list;
mod lungs;
mod phantom;
mod predict;
mod preview;
mod quantify;
mod self_check;
mod train;

use crate::console::Console;
use crate::workers::Invocation;

#[derive(clap::Subcommand)]
pub enum Command {
    Demo(demo::Demo),
    Phantom(phantom::Phantom),
    List(list::List),
    Inspect(inspect::Inspect),
    Convert(convert::Convert),
    Augment(augment::Augment),
    Preview(preview::Preview),
    Train(train::Train),
    Evaluate(evaluate::Evaluate),
    Predict(predict::Predict),
    Export(export::Export),
    Lungs(lungs::Lungs),
    Quantify(quantify::Quantify),
    Compare(compare::Compare),
    Bench(bench::Bench),
    Doctor(doctor::Doctor),
    Completions(completions::Completions),
    #[command(name = lungaug::models::CHECK_COMMAND, hide = true)]
    SelfCheck(self_check::SelfCheck),
}

impl Command {
    pub fn run(self, console: &Console, invocation: &Invocation) -> anyhow::Result<()> {
        match self {
            Self::Demo(command) => command.run(console),
            Self::Phantom(command) => command.run(console),
            Self::List(command) => command.run(console),
            Self::Inspect(command) => command.run(console),
            Self::Convert(command) => command.run(console),
            Self::Augment(command) => command.run(console),
            Self::Preview(command) => command.run(console),
            Self::Train(command) => command.run(console, invocation),
            Self::Evaluate(command) => command.run(console),
            Self::Predict(command) => command.run(console, invocation),
            Self::Export(command) => command.run(console),
            Self::Lungs(command) => command.run(console, invocation),
            Self::Quantify(command) => command.run(console, invocation),
            Self::Compare(command) => command.run(console, invocation),
            Self::Doctor(command) => command.run(console),
            Self::Bench(command) => command.run(console),
            Self::Completions(command) => command.run(console),
            Self::SelfCheck(command) => command.run(),
        }
    }
}
