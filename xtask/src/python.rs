use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Cmd, Shell, cmd};

/// A virtual environment under `target`.
pub struct Environment<'a> {
    shell: &'a Shell,
    python: PathBuf,
}

impl<'a> Environment<'a> {
    /// Creates it if need be, with the interpreter that `PYTHON` names or `python3`, and installs `requirements`.
    pub fn with(shell: &'a Shell, requirements: &str) -> Result<Self> {
        let folder = shell.current_dir().join("target/venv");
        let environment =
            Self { shell, python: folder.join(if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" }) };
        if !environment.python.exists() {
            let system = shell.var("PYTHON").unwrap_or("python3".into());
            cmd!(shell, "{system} -m venv {folder}")
                .run()
                .context("Python 3.11 or later is needed, with its venv module")?;
        }
        environment.python().args(["-m", "pip", "install", "--quiet", "--requirement", requirements]).run()?;
        Ok(environment)
    }

    /// The environment's interpreter, with its scripts first on the path.
    pub fn python(&self) -> Cmd<'a> {
        let inherited = self.shell.var_os("PATH").unwrap_or_default();
        let folders = self.python.parent().map(PathBuf::from).into_iter().chain(std::env::split_paths(&inherited));
        self.shell.cmd(&self.python).env("PATH", std::env::join_paths(folders).unwrap_or(inherited.clone()))
    }

    pub fn install_wheel(&self) -> Result<()> {
        self.shell.remove_path("target/wheels")?;
        self.python().args(["-m", "maturin", "build", "--release", "--out", "target/wheels"]).run()?;
        let wheels = self.shell.read_dir("target/wheels")?;
        Ok(self
            .python()
            .args(["-m", "pip", "install", "--quiet", "--force-reinstall", "--no-deps"])
            .args(wheels)
            .run()?)
    }
}
