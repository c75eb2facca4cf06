use lungaug::models::Check;
use lungaug::{Diagnosis, ExecutorChecks};

use crate::console::Console;
use crate::options::Machine;

/// Show the build and the devices, and check each execution backend's outputs and gradients against the CPU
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
            "some checks failed; avoid that backend with --executor, --precision or --device"
        );
        Ok(())
    }
}

fn text(diagnosis: &Diagnosis) -> String {
    let Diagnosis { version, target, simd, .. } = diagnosis;
    let cuda = if diagnosis.cuda { "with" } else { "without" };
    let mut text = format!("build    {version} for {target}, {cuda} CUDA\nSIMD     {simd}\n");
    for [device, product_name] in &diagnosis.devices {
        text += &format!("device   {device} ({product_name})\n");
    }
    for ExecutorChecks { device, executor, checks } in &diagnosis.executors {
        let heading = format!("{executor} on {device}, relative errors");
        text += &format!("\n{heading:<40}  output  gradient\n");
        text.extend(checks.iter().map(row));
    }
    text
}

fn row(check: &Check) -> String {
    let [output, gradient] = [check.output_error, check.gradient_error]
        .map(|error| error.map_or("-".into(), |error| format!("{error:.1e}")));
    let verdict = if check.passed { "ok".into() } else { format!("FAILED {}", check.failure.as_deref().unwrap_or("")) };
    format!("  {:<38}{output:>8}{gradient:>10}  {verdict}\n", check.operation)
}
