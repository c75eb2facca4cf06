use anyhow::Result;
use xshell::{Shell, cmd};

use crate::checks::RUST_PACKAGES;
use crate::python::Environment;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Suite {
    /// Each augmentation against the fastest peer, from Python
    Augment,
    /// A batch on two threads against one, and the peak memory of a large volume
    Scaling,
    /// Reading and writing against SimpleITK, nibabel and pydicom
    Files,
    /// A training step against PyTorch
    Step,
    /// Inference against PyTorch
    Predict,
    /// Every command and Python call, on tiny, usual and ten times the usual inputs
    Sizes,
    /// Our DCT and simplex noise against the crates that they stand beside
    Paths,
}

#[derive(clap::Args)]
pub struct Bench {
    /// The one suite to run [default: all]
    suite: Option<Suite>,
    /// Arguments for its script, such as --help
    #[arg(last = true, requires = "suite")]
    arguments: Vec<String>,
}

impl Bench {
    pub fn run(self, shell: &Shell) -> Result<()> {
        let is_chosen = |suite| self.suite.is_none_or(|chosen| chosen == suite);
        if is_chosen(Suite::Paths) {
            cmd!(shell, "cargo test {RUST_PACKAGES...} --lib speed_of -- --ignored --nocapture --quiet").run()?;
        }
        let scripts = [
            (Suite::Augment, "augment"),
            (Suite::Scaling, "scaling"),
            (Suite::Files, "files"),
            (Suite::Step, "step"),
            (Suite::Predict, "predict"),
            (Suite::Sizes, "sizes"),
        ];
        let scripts: Vec<_> = scripts.into_iter().filter(|(suite, _)| is_chosen(*suite)).collect();
        if scripts.is_empty() {
            return Ok(());
        }
        let environment = Environment::with(shell, "xtask/bench/requirements.txt")?;
        environment.install_wheel()?;
        let run = |(suite, name): (Suite, &str)| {
            let script =
                environment.python().args(["-W", "ignore", &format!("xtask/bench/{name}.py")]).args(&self.arguments);
            let script = script
                .env("NO_ALBUMENTATIONS_UPDATE", "1")
                .env_remove("OPENBLAS_CORETYPE")
                .env_remove("OPENBLAS_L2_SIZE");
            // Freed memory stays in the process. Without this, page faults cost PyTorch 40% of a large step.
            let kept_memory = [("MALLOC_MMAP_MAX_", "0"), ("MALLOC_TRIM_THRESHOLD_", "40000000000")];
            if matches!(suite, Suite::Scaling | Suite::Files | Suite::Sizes) {
                script
            } else {
                script.envs(kept_memory)
            }
            .run()
        };
        Ok(scripts.into_iter().map(run).collect::<Vec<_>>().into_iter().collect::<Result<(), _>>()?)
    }
}
