use lungaug::models::Check;
use lungaug::{Diagnosis, ExecutorChecks};

use crate::console::Console;
use crate::options::Machine;

/// Show the build and the devices, and check every operation of both executors against the CPU
#[derive(clap::Args)]
#[command(after_help = "Example:\n  lungaug doctor --device cuda")]
pub struct Doctor {
    #[command(flatten)]
    machine: Machine,
}

impl Doctor {
    pub fn run(self, console: &Console) -> anyhow::Result<()> {
        let diagnosis = lungaug::doctor(self.machine.request())?;
        console.result(&diagnosis, &[], || text(&diagnosis))?;
        anyhow::ensure!(
            diagnosis.passed,
            "some checks failed; avoid that executor with --executor, --precision or --device"
        );
        Ok(())
    }
}

fn text(Diagnosis { version, target, cuda, simd, devices, executors, .. }: &Diagnosis) -> String {
    let row = |Check { operation, output_error, gradient_error, failure, passed }: &Check| {
        let [output, gradient] =
            [output_error, gradient_error].map(|error| error.map_or("-".into(), |error| format!("{error:.1e}")));
        let verdict = if *passed { "ok".into() } else { format!("FAILED {}", failure.as_deref().unwrap_or("")) };
        format!("  {operation:<38}{output:>8}{gradient:>10}  {verdict}\n")
    };
    let table = |ExecutorChecks { device, executor, checks }: &ExecutorChecks| {
        let heading = format!("{executor} on {device}, relative errors");
        format!("\n{heading:<40}  output  gradient\n{}", checks.iter().map(row).collect::<String>())
    };
    let devices: String = devices.iter().map(|[device, name]| format!("device   {device} ({name})\n")).collect();
    let cuda = if *cuda { "with" } else { "without" };
    format!(
        "build    {version} for {target}, {cuda} CUDA\nSIMD     {simd}\n{devices}{}",
        executors.iter().map(table).collect::<String>()
    )
}
