//! `cargo xtask`: the workspace's tests, checks, generated files and benchmarks.

mod bench;
mod checks;
mod cuda;
mod dependencies;
mod package;
mod python;
mod reproduce;
mod scaffold;
mod slurm;

use std::path::Path;

use clap::Parser;
use xshell::Shell;

/// Tasks of the lungaug workspace
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run every test: Rust, the smoke reproduction, then Python on a freshly built wheel
    Test {
        /// Leave out the Python tests, and the packages that they install
        #[arg(long)]
        rust_only: bool,
    },
    /// Run rustfmt, the check of the crates' order, clippy, rustdoc, ruff and mypy
    Lint,
    /// Rewrite the catalogue, its pictures, the Python stubs and the snapshots from the registry
    Generate,
    /// Add a working augmentation crate, and link it into the facade
    NewAugmentation {
        /// Its name in a pipeline, such as beam_hardening
        name: String,
    },
    /// Follow the tutorial on adding an augmentation, in a copy of the workspace
    NewAugmentationTest,
    /// Build the crates' packages, the sdist and the wheel, and install the command from git and from the wheel
    Package,
    /// Time lungaug beside its peers
    Bench(bench::Bench),
    /// Reproduce a paper's comparison, on a data set or on the phantom
    Reproduce(reproduce::Reproduce),
    /// Start a one-node Slurm, test `compare --slurm` on it, and stop it
    SlurmTest,
    /// Compile, link and lint the CUDA build, with no GPU
    CudaCheck,
    /// Pack the CUDA build with a script that checks and times it on a GPU host
    GpuBundle,
}

fn main() -> anyhow::Result<()> {
    let (task, shell) = (Task::parse(), Shell::new()?);
    // Read when the task runs, since a copy of the workspace may share this binary.
    let manifest = std::env::var("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into());
    shell.change_dir(Path::new(&manifest).parent().unwrap_or(Path::new(".")));
    match task {
        Task::Test { rust_only } => checks::test(&shell, rust_only),
        Task::Lint => checks::lint(&shell),
        Task::Generate => checks::generate(&shell),
        Task::NewAugmentation { name } => scaffold::new_augmentation(&shell, &name),
        Task::NewAugmentationTest => scaffold::test(&shell),
        Task::Package => package::package(&shell),
        Task::Bench(bench) => bench.run(&shell),
        Task::Reproduce(reproduce) => reproduce.run(&shell),
        Task::SlurmTest => slurm::test(&shell),
        Task::CudaCheck => cuda::check(&shell),
        Task::GpuBundle => cuda::bundle(&shell),
    }
}
