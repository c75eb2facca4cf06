use lungaug::models::{BenchSettings, NetworkKind, step_seconds};
use serde_json::json;

use crate::console::Console;
use crate::options::{Machine, choice};

/// Time one training step: forward pass, loss, backward pass and optimiser step
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lungaug bench --model unet --width 32 --batch 3 --size 512")]
pub struct Bench {
    /// Network architecture, with its paper's depth, loss and optimiser
    #[arg(long, default_value = "unet", value_parser = choice::<NetworkKind>())]
    model: NetworkKind,
    /// Number of feature channels at full resolution
    #[arg(long, value_name = "W", default_value_t = 32)]
    width: usize,
    /// Batch size
    #[arg(long, value_name = "B", default_value_t = 3, value_parser = clap::value_parser!(u16).range(1..))]
    batch: u16,
    /// Patch size: the height and width of each image, in pixels
    #[arg(long, value_name = "N", default_value_t = 512, value_parser = clap::value_parser!(u16).range(1..))]
    size: u16,
    #[command(flatten)]
    machine: Machine,
}

impl Bench {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let Self { model, width, batch, size, machine } = self;
        let hardware = machine.open(console)?;
        let settings = BenchSettings { model, width, batch: batch.into(), size: size.into() };
        let seconds = step_seconds(settings, &hardware).map_err(lungaug::Error::from)?;
        let device = hardware.device().to_string();
        let result = json!({
            "model": model,
            "width": width,
            "batch": batch,
            "size": size,
            "device": device,
            "executor": hardware.executor.word(),
            "precision": hardware.precision,
            "threads": rayon::current_num_threads(),
            "step_seconds": seconds,
        });
        console.result(&result, &[], || {
            format!("{:.1} ms per step ({} on {device}, {})", 1e3 * seconds, hardware.executor_label(), hardware.name)
        })
    }
}
