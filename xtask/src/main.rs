//! `cargo xtask`: the workspace's tests, checks, generated files and benchmarks.

mod bench;
mod cargo;
mod cuda;
mod dependencies;
mod lint;
mod package;
mod python;
mod reproduce;
mod scaffold;
mod slurm;
mod testing;
mod workspace;

use std::path::Path;

use clap::Parser;
use xshell::Shell;

/// Development tasks of the lungaug workspace
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run the Rust tests, a smoke test of `reproduce`, and the Python tests on a freshly built wheel
    Test {
        /// Skip the Python tests, and the installation of their packages
        #[arg(long)]
        rust_only: bool,
    },
    /// Run rustfmt, clippy, rustdoc, ruff and mypy, check the crates' dependency order, and check that each crate
    /// builds alone with its default features off
    Lint,
    /// Regenerate the catalogue of augmentations with its pictures, the Python stubs and the test snapshots
    Generate,
    /// Create an augmentation crate from a working template, and link it into the facade
    NewAugmentation {
        /// The augmentation's name in a pipeline, such as beam_hardening
        name: String,
    },
    /// Test the tutorial on adding an augmentation, in a copy of the workspace
    NewAugmentationTest,
    /// Build the crates' packages, the sdist and the wheel, and test installing the CLI from git and from the wheel
    Package,
    /// Benchmark lungaug against PyTorch, MONAI, OpenCV and other libraries
    Bench(bench::Bench),
    /// Reproduce a paper's experiment, on a data set or on synthetic scans
    Reproduce(reproduce::Reproduce),
    /// Start a single-node Slurm cluster, test `--slurm` on it, and stop it
    SlurmTest,
    /// Compile, link and lint the CUDA build, which needs no GPU
    CudaCheck,
    /// Archive the CUDA build with a script that tests and benchmarks it on a GPU host
    GpuBundle,
}

fn main() -> anyhow::Result<()> {
    let task = Task::parse();
    let shell = Shell::new()?;
    // The variable is read at run time, since a copy of the workspace may share this binary.
    let manifest = std::env::var("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into());
    shell.change_dir(Path::new(&manifest).parent().unwrap_or(Path::new(".")));
    match task {
        Task::Test { rust_only } => testing::test(&shell, rust_only),
        Task::Lint => lint::lint(&shell),
        Task::Generate => testing::generate(&shell),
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
