mod augment;
mod bench;
mod convert;
mod demo;
mod evaluate;
mod inspect;
mod list;
mod predict;
mod preview;
mod train;

use crate::console::Console;

#[derive(clap::Subcommand)]
pub enum Command {
    Demo(demo::Demo),
    List(list::List),
    Inspect(inspect::Inspect),
    Convert(convert::Convert),
    Augment(augment::Augment),
    Preview(preview::Preview),
    Train(train::Train),
    Evaluate(evaluate::Evaluate),
    Predict(predict::Predict),
    Bench(bench::Bench),
}

impl Command {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        match self {
            Self::Demo(command) => command.run(console),
            Self::List(command) => command.run(console),
            Self::Inspect(command) => command.run(console),
            Self::Convert(command) => command.run(console),
            Self::Augment(command) => command.run(console),
            Self::Preview(command) => command.run(console),
            Self::Train(command) => command.run(console),
            Self::Evaluate(command) => command.run(console),
            Self::Predict(command) => command.run(console),
            Self::Bench(command) => command.run(console),
        }
    }
}
