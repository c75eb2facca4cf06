//! `cargo xtask bench`: runs the benchmark scripts in `xtask/bench`, and the benchmarks among the Rust tests.

use anyhow::Result;
use clap::ValueEnum;
use xshell::{Shell, cmd};

use crate::cargo::RELEASE_WORKSPACE;
use crate::python::Environment;

/// Makes glibc keep freed memory in the process. Without this, page faults cost PyTorch 40% of a large step.
const KEEP_FREED_MEMORY: [(&str, &str); 2] = [("MALLOC_MMAP_MAX_", "0"), ("MALLOC_TRIM_THRESHOLD_", "40000000000")];

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Suite {
    /// Each augmentation against the fastest other library, from Python
    Augment,
    /// A batch on two threads against one, and the peak memory of a large volume
    Scaling,
    /// Reading and writing against SimpleITK, nibabel and pydicom
    Files,
    /// Inverses of warps against MONAI
    Invert,
    /// A training step against PyTorch
    Step,
    /// Whole-slice and sliding-window inference against PyTorch
    Predict,
    /// Every command and Python call, on tiny, typical and ten times larger inputs
    Sizes,
    /// lungaug's DCT and simplex noise against the rustdct and noise crates
    Paths,
}

impl Suite {
    /// The suite's script in `xtask/bench`, unless it is written in Rust.
    fn script(self) -> Option<&'static str> {
        match self {
            Self::Augment => Some("augment.py"),
            Self::Scaling => Some("scaling.py"),
            Self::Files => Some("files.py"),
            Self::Invert => Some("invert.py"),
            Self::Step => Some("step.py"),
            Self::Predict => Some("predict.py"),
            Self::Sizes => Some("sizes.py"),
            Self::Paths => None,
        }
    }

    fn uses_pytorch(self) -> bool {
        matches!(self, Self::Augment | Self::Invert | Self::Step | Self::Predict)
    }
}

#[derive(clap::Args)]
pub struct Bench {
    /// The benchmark suite to run [default: all]
    suite: Option<Suite>,
    /// Arguments for the suite's script, such as --help
    #[arg(last = true, requires = "suite")]
    arguments: Vec<String>,
}

impl Bench {
    pub fn run(self, shell: &Shell) -> Result<()> {
        let suites = match self.suite {
            Some(suite) => vec![suite],
            None => Suite::value_variants().to_vec(),
        };
        if suites.contains(&Suite::Paths) {
            cmd!(shell, "cargo test {RELEASE_WORKSPACE...} --lib speed_of -- --ignored --nocapture --quiet").run()?;
        }
        if suites.iter().all(|suite| suite.script().is_none()) {
            return Ok(());
        }
        let environment = Environment::with_requirements(shell, "xtask/bench/requirements.txt")?;
        environment.install_wheel()?;

        // A script that fails does not stop the later ones.
        let mut outcome = Ok(());
        for suite in suites {
            let Some(script) = suite.script() else { continue };
            let mut command = environment
                .python()
                .args(["-W", "ignore", &format!("xtask/bench/{script}")])
                .args(&self.arguments)
                .env("NO_ALBUMENTATIONS_UPDATE", "1")
                .env_remove("OPENBLAS_CORETYPE")
                .env_remove("OPENBLAS_L2_SIZE");
            if suite.uses_pytorch() {
                command = command.envs(KEEP_FREED_MEMORY);
            }
            outcome = outcome.and(command.run());
        }
        Ok(outcome?)
    }
}
