//! Builds and checks the CUDA backend on a machine with no GPU.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::cargo::binary;

const PACKAGES: [&str; 8] = [
    "cuda-version=13.0",
    "cuda-nvcc",
    "cuda-cudart-dev",
    "cuda-nvrtc-dev",
    "libcublas-dev",
    "libcurand-dev",
    "cuda-driver-dev",
    "cudnn",
];
/// The same packages and features for every command, so that candle's kernels are compiled once.
const SELECTION: [&str; 10] = [
    "--release",
    "--target-dir=target/cuda",
    "-p",
    "lungaug-cli",
    "-p",
    "lungaug-cuda",
    "-p",
    "lungaug-models",
    "--features",
    "lungaug-cli/cuda",
];
const MAX_BUNDLE_BYTES: u64 = 30_000_000;

/// A shell that builds with the toolkit in `LUNGAUG_CUDA`, or else with one that it installs under `target`. What it
/// runs finds the toolkit's stand-in for the driver.
fn with_toolkit(shell: &Shell) -> Result<Shell> {
    let shell = shell.clone();
    let prefix = shell.var_os("LUNGAUG_CUDA").map_or(shell.current_dir().join("target/cuda-toolkit"), PathBuf::from);
    if !prefix.join("bin/nvcc").exists() {
        let install =
            cmd!(shell, "micromamba create --yes --quiet --prefix {prefix} --channel conda-forge {PACKAGES...}");
        install
            .run()
            .context("install micromamba, or set LUNGAUG_CUDA to a conda environment with CUDA 13 and cuDNN 9")?;
    }
    let root = prefix.join("targets/x86_64-linux");
    let driver = shell.create_dir("target/cuda/driver")?;
    shell.copy_file(root.join("lib/stubs/libcuda.so"), driver.join("libcuda.so.1"))?;
    // The environment's own C++ library and compilers are newer than the system's, so only cuDNN is taken from there.
    for library in shell.read_dir(prefix.join("lib"))? {
        let name = library.file_name().unwrap_or_default();
        if name.to_string_lossy().starts_with("libcudnn") {
            cmd!(shell, "ln -sf {library} {driver}").quiet().run()?;
        }
    }
    let path = std::env::split_paths(&shell.var_os("PATH").unwrap_or_default())
        .chain([prefix.join("bin")])
        .collect::<Vec<_>>();
    let libraries = [root.join("lib"), driver, root.join("lib/stubs")];
    shell.set_var("PATH", std::env::join_paths(path)?);
    shell.set_var("LIBRARY_PATH", std::env::join_paths(&libraries)?);
    shell.set_var("LD_LIBRARY_PATH", std::env::join_paths(&libraries[..2])?);
    shell.set_var("CUDA_ROOT", &root);
    shell.set_var("CUDA_HOME", &root);
    shell.set_var("NVCC_CCBIN", shell.var("NVCC_CCBIN").unwrap_or("/usr/bin/g++".into()));
    // Code for Ampere runs on all later GPUs. Code for 90 would run on Hopper alone.
    shell.set_var("CUDA_COMPUTE_CAP", shell.var("CUDA_COMPUTE_CAP").unwrap_or("80".into()));
    Ok(shell)
}

fn build(shell: &Shell) -> Result<PathBuf> {
    cmd!(shell, "cargo build {SELECTION...}").run()?;
    Ok(shell.current_dir().join("target/cuda/release/lungaug"))
}

/// Compiles, links and lints, and runs what needs no GPU.
pub fn check(shell: &Shell) -> Result<()> {
    let shell = with_toolkit(shell)?;
    let lungaug = build(&shell)?;
    cmd!(shell, "cargo clippy {SELECTION...} --all-targets -- -D warnings").run()?;
    cmd!(shell, "cargo test {SELECTION...} --lib -- kernels::tests cudnn::").run()?;
    cmd!(shell, "{lungaug} doctor").run()?;
    let refusal = cmd!(shell, "{lungaug} bench --device cuda").ignore_status().read_stderr()?;
    ensure!(refusal.contains("CUDA is not available"), "with no driver, --device cuda said: {refusal}");
    emulate(&shell, &lungaug)
}

/// Runs the tuned executor's checks on `xtask/emulator`, which stands in for the CUDA libraries.
fn emulate(shell: &Shell, lungaug: &Path) -> Result<()> {
    let scratch = shell.create_temp_dir()?;
    let sources = shell.current_dir().join("xtask/emulator");
    let library = scratch.path().join("emulator.so");
    let folder = format!("-DFOLDER={:?}", scratch.path());
    let files = ["cudnn.cpp", "modules.cpp", "streams.cpp"].map(|name| sources.join(name));
    cmd!(shell, "g++ -std=c++20 -O2 -Wall -Werror -shared -fPIC {folder} {files...} -o {library}").run()?;
    let doctor = cmd!(shell, "{lungaug} doctor --device cuda --executor tuned");
    doctor.env("CPATH", &sources).env("LD_PRELOAD", &library).run()?;
    // Only the tests are to load the emulator, and not cargo or the compiler.
    let wrapper =
        ["env".to_owned(), format!("CPATH={}", sources.display()), format!("LD_PRELOAD={}", library.display())];
    let runner = format!("target.'cfg(unix)'.runner={wrapper:?}");
    Ok(cmd!(shell, "cargo test --config {runner} {SELECTION...} --lib executor::tests").run()?)
}

/// Archives what a GPU host with PyTorch needs to check and time the CUDA build.
pub fn bundle(shell: &Shell) -> Result<()> {
    let scratch = shell.create_temp_dir()?;
    let archive = shell.current_dir().join("target/gpu-bundle.tar.xz");
    let folder = shell.create_dir(scratch.path().join("gpu-bundle"))?;
    let sources = scratch.path().join("sources");
    // A CUDA build cannot start without a driver, so a rehearsal on the CPU needs the other.
    for (built, name) in [(build(&with_toolkit(shell)?)?, "lungaug-cuda"), (binary(shell)?, "lungaug-cpu")] {
        cmd!(shell, "strip -o {folder}/{name} {built}").run()?;
    }
    shell.create_dir(&sources)?;
    for (script, name) in [("gpu_check.py", "__main__.py"), ("step.py", "step.py"), ("common.py", "common.py")] {
        shell.copy_file(Path::new("xtask/bench").join(script), sources.join(name))?;
    }
    let python = shell.var("PYTHON").unwrap_or("python3".into());
    let root = scratch.path();
    cmd!(shell, "{python} -m zipapp {sources} --output {folder}/check.pyz").run()?;
    cmd!(shell, "tar --create --xz --file {archive} --directory {root} gpu-bundle").env("XZ_OPT", "-T0 -3").run()?;
    let bytes = archive.metadata()?.len();
    ensure!(bytes < MAX_BUNDLE_BYTES, "the bundle has {bytes} bytes");
    println!(
        "wrote {} ({:.1} MB). Unpack it, and run: python3 gpu-bundle/check.pyz",
        archive.display(),
        bytes as f64 / 1e6
    );
    Ok(())
}
