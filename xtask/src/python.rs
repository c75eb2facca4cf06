use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Cmd, Shell, cmd};

/// A virtual environment.
pub struct Environment<'a> {
    shell: &'a Shell,
    scripts: PathBuf,
}

impl<'a> Environment<'a> {
    /// Creates it if need be, with the interpreter that `PYTHON` names or `python3`.
    pub fn at(shell: &'a Shell, folder: &Path) -> Result<Self> {
        let scripts = folder.join(if cfg!(windows) { "Scripts" } else { "bin" });
        if !scripts.join("python").with_extension(std::env::consts::EXE_EXTENSION).exists() {
            let system = shell.var("PYTHON").unwrap_or("python3".into());
            cmd!(shell, "{system} -m venv {folder}")
                .run()
                .context("Python 3.11 or later is needed, with its venv module")?;
        }
        Ok(Self { shell, scripts })
    }

    /// The one under `target`, with `requirements` installed.
    pub fn with(shell: &'a Shell, requirements: &str) -> Result<Self> {
        let environment = Self::at(shell, &shell.current_dir().join("target/venv"))?;
        environment.install().args(["--requirement", requirements]).run()?;
        Ok(environment)
    }

    /// One in `folder` with a single tool of those that the tests use.
    pub fn with_only(shell: &'a Shell, folder: &Path, tool: &str) -> Result<Self> {
        let environment = Self::at(shell, folder)?;
        environment.install().args([tool, "--constraint", "xtask/requirements.txt"]).run()?;
        Ok(environment)
    }

    /// One of the environment's programs, with the others first on the path.
    pub fn script(&self, name: &str) -> Cmd<'a> {
        let inherited = self.shell.var_os("PATH").unwrap_or_default();
        let folders = [self.scripts.clone()].into_iter().chain(std::env::split_paths(&inherited));
        self.shell.cmd(self.scripts.join(name)).env("PATH", std::env::join_paths(folders).unwrap_or(inherited.clone()))
    }

    pub fn python(&self) -> Cmd<'a> {
        self.script("python")
    }

    pub fn install(&self) -> Cmd<'a> {
        self.python().args(["-m", "pip", "install", "--quiet"])
    }

    pub fn build_wheel(&self, options: &[&str]) -> Result<PathBuf> {
        self.shell.remove_path("target/wheels")?;
        self.python().args(["-m", "maturin", "build", "--release", "--out", "target/wheels"]).args(options).run()?;
        let mut built = self.shell.read_dir("target/wheels")?.into_iter();
        built.find(|file| file.extension().is_some_and(|ending| ending == "whl")).context("maturin wrote no wheel")
    }

    pub fn install_wheel(&self) -> Result<()> {
        let wheel = self.build_wheel(&[])?;
        Ok(self.install().args(["--force-reinstall", "--no-deps"]).arg(wheel).run()?)
    }
}
