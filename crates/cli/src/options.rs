//! Options that several commands share.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use lungaug::core::params::{ParamType, Parameter, Value};
use lungaug::models::{Device, ExecutorKind, Hardware};
use lungaug::{Augmentation, Destination, Inputs};

/// Parses an enum that `choice!` declared.
pub fn choice<T: Parameter + Clone + Send + Sync + 'static>() -> impl TypedValueParser<Value = T> {
    let ParamType::Choice(words) = T::TYPE else { unreachable!("only choices have words") };
    PossibleValuesParser::new(words).try_map(|word| T::from_value(&Value::Word(word)).ok_or("not a choice"))
}

#[derive(Args)]
pub struct Replace {
    /// Replace files that are already there
    #[arg(long)]
    force: bool,
}

impl Replace {
    pub fn at(&self, path: PathBuf) -> Destination {
        Destination { path, replace: self.force }
    }
}

#[derive(Args)]
pub struct Machine {
    /// Where the network runs
    #[arg(long, default_value = "auto", value_parser = choice::<Device>())]
    device: Device,
    /// What runs it: our kernels, or candle's own operations [default: the fastest on the device]
    #[arg(long, value_parser = choice::<ExecutorKind>())]
    executor: Option<ExecutorKind>,
}

impl Machine {
    pub fn open(&self) -> lungaug::Result<Hardware> {
        Ok(Hardware::open(self.device, self.executor)?)
    }
}

#[derive(Args)]
pub struct Copies {
    /// The image
    input: PathBuf,
    /// The pipeline, such as "dwt + flip + affine(degrees=-15..15)"; `lungaug list` shows the steps
    #[arg(short, long, value_name = "PIPELINE")]
    augmentation: String,
    /// Its label map, which moves with it
    #[arg(long, value_name = "FILE")]
    mask: Option<PathBuf>,
    /// The second image of a mix
    #[arg(long, value_name = "FILE")]
    partner: Option<PathBuf>,
    /// The partner's label map
    #[arg(long, value_name = "FILE", requires = "partner")]
    partner_mask: Option<PathBuf>,
    /// Make R copies, with the first eta, gamma or elastic shift spread evenly over them
    #[arg(long, value_name = "R")]
    copies: Option<usize>,
    /// Makes the result repeatable [default: a fresh one, which is printed]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

impl Copies {
    pub fn resolve(self) -> lungaug::Result<(Inputs, Augmentation)> {
        let Self { input, augmentation, mask, partner, partner_mask, copies, seed } = self;
        Ok((
            Inputs { image: input, mask, partner, partner_mask },
            Augmentation { pipeline: augmentation.parse()?, copies, seed },
        ))
    }
}
