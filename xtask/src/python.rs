//! Python virtual environments, and the wheel that is built and installed in them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Cmd, Shell, cmd};

/// The pinned packages of the Python tests and linters.
pub const TEST_REQUIREMENTS: &str = "xtask/requirements.txt";

/// A virtual environment.
pub struct Environment<'a> {
    shell: &'a Shell,
    /// The folder of its executables.
    scripts: PathBuf,
}

impl<'a> Environment<'a> {
    /// The environment in `folder`. If there is none, the interpreter in `PYTHON`, or `python3`, creates it.
    pub fn create(shell: &'a Shell, folder: &Path) -> Result<Self> {
        let scripts = folder.join(if cfg!(windows) { "Scripts" } else { "bin" });
        if !scripts.join("python").with_extension(std::env::consts::EXE_EXTENSION).exists() {
            let system = shell.var("PYTHON").unwrap_or("python3".into());
            cmd!(shell, "{system} -m venv {folder}")
                .run()
                .context("Python 3.11 or later is needed, with its venv module")?;
        }
        Ok(Self { shell, scripts })
    }

    /// The environment under `target`, with the packages of a requirements file installed.
    pub fn with_requirements(shell: &'a Shell, requirements: &str) -> Result<Self> {
        let environment = Self::create(shell, &shell.current_dir().join("target/venv"))?;
        environment.pip_install().args(["--requirement", requirements]).run()?;
        Ok(environment)
    }

    /// An environment in `folder` with one tool, at the version that the tests pin.
    pub fn with_tool(shell: &'a Shell, folder: &Path, tool: &str) -> Result<Self> {
        let environment = Self::create(shell, folder)?;
        environment.pip_install().args([tool, "--constraint", TEST_REQUIREMENTS]).run()?;
        Ok(environment)
    }

    /// A command for one of the environment's executables, with the environment first on `PATH`.
    pub fn script(&self, name: &str) -> Cmd<'a> {
        let inherited = self.shell.var_os("PATH").unwrap_or_default();
        let folders = [self.scripts.clone()].into_iter().chain(std::env::split_paths(&inherited));
        let path = std::env::join_paths(folders).unwrap_or(inherited.clone());
        self.shell.cmd(self.scripts.join(name)).env("PATH", path)
    }

    pub fn python(&self) -> Cmd<'a> {
        self.script("python")
    }

    /// Compiling PyTorch to bytecode would take minutes, and most of it is never imported.
    pub fn pip_install(&self) -> Cmd<'a> {
        self.python().args(["-m", "pip", "install", "--quiet", "--no-compile"])
    }

    /// Builds the wheel with these extra options for maturin, and returns its path.
    pub fn build_wheel(&self, options: &[&str]) -> Result<PathBuf> {
        self.shell.remove_path("target/wheels")?;
        self.python().args(["-m", "maturin", "build", "--release", "--out", "target/wheels"]).args(options).run()?;
        let mut built = self.shell.read_dir("target/wheels")?.into_iter();
        built
            .find(|file| file.extension().is_some_and(|extension| extension == "whl"))
            .context("maturin wrote no wheel")
    }

    /// Builds the wheel and installs it, replacing any earlier build.
    pub fn install_wheel(&self) -> Result<()> {
        let wheel = self.build_wheel(&[])?;
        Ok(self.pip_install().args(["--force-reinstall", "--no-deps"]).arg(wheel).run()?)
    }
}
