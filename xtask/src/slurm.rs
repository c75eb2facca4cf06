//! `cargo xtask slurm-test`: tests `--slurm` on a real single-node Slurm cluster on loopback.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use xshell::{Cmd, Shell, cmd};

use crate::cargo::binary;

const TIMEOUT: Duration = Duration::from_secs(240);
const INSTALL_HINT: &str = "install the packages slurmctld, slurmd, slurm-client and munge";

/// A command whose work Slurm shares out.
struct Case {
    name: &'static str,
    /// Its arguments, without the output.
    line: &'static str,
    /// The tasks of its first submission.
    tasks: usize,
    /// The first task is killed once this folder holds an entry whose name starts so, with this file in it.
    midway: [&'static str; 3],
    /// The files that must equal those of an uninterrupted command.
    results: &'static [&'static str],
}

const CASES: [Case; 3] = [
    Case {
        name: "study",
        line: "compare set -a identity -a dwt+flip --seeds 2 --steps 1500 --set width=4 --set batch=2",
        tasks: 4,
        midway: ["runs", "identity-size4-seed0", "checkpoint.safetensors"],
        results: &["results.csv", "results.json", "runs.csv"],
    },
    Case {
        name: "cross-validation",
        line: "train set --folds 3 --steps 1500 --set width=4 --set batch=2",
        tasks: 3,
        midway: ["", "fold-0", "checkpoint.safetensors"],
        results: &["scores.json", "cases.csv", "fold-0/weights.safetensors"],
    },
    Case {
        name: "cohort",
        line: "quantify scans/images",
        tasks: 10,
        midway: [".lungaug-quantify", "phantom01", ".record.json"],
        results: &["summary.json", "regions.csv", "report.html"],
    },
];

pub fn test(shell: &Shell) -> Result<()> {
    let lungaug = binary(shell)?;
    let scratch = shell.create_temp_dir()?;
    let _in_scratch = shell.push_dir(scratch.path());
    let _cluster = Cluster::start(shell, scratch.path())?;
    cmd!(shell, "{lungaug} phantom --patients 6 --slices 3 --size 96 -o set").ignore_stdout().run()?;
    cmd!(shell, "{lungaug} phantom --patients 200 --slices 4 --size 128 -o scans").ignore_stdout().run()?;
    for case in &CASES {
        case.check(shell, &lungaug).with_context(|| format!("in the {}", case.name))?;
        println!("The {} on Slurm, with one task killed and resumed, gave the uninterrupted results.", case.name);
    }
    Ok(())
}

/// What `--slurm --json` prints under `slurm`.
#[derive(Deserialize)]
struct Jobs {
    array: String,
    tasks: usize,
    merge: String,
    already_queued: bool,
}

impl Case {
    /// Submits the work twice, kills one of its tasks, submits it again, and compares it with an uninterrupted command.
    fn check(&self, shell: &Shell, lungaug: &Path) -> Result<()> {
        let folder = Path::new(self.name);
        self.command(shell, lungaug, Path::new("uninterrupted")).ignore_stdout().ignore_stderr().run()?;

        // The jobs are held, so that they are still in the queue however fast they are.
        let Jobs { array, tasks, merge, .. } = self.submit(shell, lungaug, &["--sbatch=--hold"])?;
        ensure!(tasks == self.tasks, "there are {tasks} tasks");
        let queue = || cmd!(shell, "squeue --noheader --array --format=%i").quiet().read();
        let queued = queue()?;
        ensure!(self.submit(shell, lungaug, &[])?.already_queued && queue()? == queued, "it was queued twice");
        cmd!(shell, "scontrol release {array},{merge}").run()?;

        wait_for("the first task's progress", || Ok(self.is_midway(shell)))?;
        cmd!(shell, "scancel --signal=KILL {array}_1").run()?;
        wait_for_empty_queue(shell)?;
        let log = shell.read_file(folder.join(format!("slurm/{merge}_merge.log")))?;
        let has_results = shell.path_exists(folder.join(self.results[0]));
        ensure!(log.contains("not finished") && !has_results, "the merge said: {log}");

        let Jobs { tasks, .. } = self.submit(shell, lungaug, &[])?;
        ensure!(tasks == 1, "the one killed task became {tasks}");
        wait_for_empty_queue(shell)?;
        for file in self.results {
            let expected = shell.read_binary_file(Path::new("uninterrupted").join(file))?;
            ensure!(shell.read_binary_file(folder.join(file))? == expected, "{file} differs");
        }
        Ok(shell.remove_path("uninterrupted")?)
    }

    fn command<'a>(&self, shell: &'a Shell, lungaug: &Path, output: &Path) -> Cmd<'a> {
        shell.cmd(lungaug).args(self.line.split(' ')).arg("-o").arg(output)
    }

    fn submit(&self, shell: &Shell, lungaug: &Path, options: &[&str]) -> Result<Jobs> {
        let printed =
            self.command(shell, lungaug, Path::new(self.name)).args(["--slurm", "--json"]).args(options).read()?;
        let mut json: serde_json::Value = serde_json::from_str(&printed)?;
        serde_json::from_value(json["slurm"].take()).with_context(|| format!("no jobs were submitted: {printed}"))
    }

    fn is_midway(&self, shell: &Shell) -> bool {
        let [folder, start, file] = self.midway;
        let entries = shell.read_dir(Path::new(self.name).join(folder)).unwrap_or_default();
        let is_first =
            |entry: &&PathBuf| entry.file_name().is_some_and(|name| name.to_string_lossy().starts_with(start));
        entries.iter().filter(is_first).any(|entry| entry.join(file).exists())
    }
}

fn wait_for_empty_queue(shell: &Shell) -> Result<()> {
    wait_for("the jobs", || Ok(cmd!(shell, "squeue --noheader").quiet().read()?.is_empty()))
}

fn wait_for(what: &str, mut is_ready: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !is_ready()? {
        ensure!(start.elapsed() < TIMEOUT, "timed out waiting for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(())
}

/// The daemons of munge and Slurm, which are stopped when this is dropped.
struct Cluster {
    daemons: Vec<Child>,
}

impl Cluster {
    /// Starts a cluster whose files are all in `folder`, and points the shell's Slurm commands at it.
    fn start(shell: &Shell, folder: &Path) -> Result<Self> {
        let config = folder.join("slurm.conf");
        shell.write_file(&config, slurm_config(shell, folder)?)?;
        shell.set_var("SLURM_CONF", &config);

        let key = folder.join("munge.key");
        let socket = folder.join("munge.socket");
        let pid = folder.join("munge.pid");
        let seed = folder.join("munge.seed");
        cmd!(shell, "/usr/sbin/mungekey --create --keyfile {key}").quiet().run().context(INSTALL_HINT)?;
        let mut cluster = Self { daemons: Vec::new() };
        let files = [("key-file", &key), ("socket", &socket), ("pid-file", &pid), ("seed-file", &seed)];
        let file_options = files.map(|(option, path)| format!("--{option}={}", path.display()));
        cluster.spawn(cmd!(shell, "/usr/sbin/munged --foreground --force {file_options...}"))?;
        wait_for("munged", || Ok(socket.exists()))?;
        cluster.spawn(cmd!(shell, "/usr/sbin/slurmctld -D"))?;
        cluster.spawn(cmd!(shell, "/usr/sbin/slurmd -D -N node"))?;
        wait_for("the node", || {
            let state = cmd!(shell, "sinfo --noheader --format=%T").quiet().ignore_stderr().read();
            Ok(state.is_ok_and(|state| state == "idle"))
        })?;
        Ok(cluster)
    }

    fn spawn(&mut self, daemon: Cmd) -> Result<()> {
        let child = Command::from(daemon).stdout(Stdio::null()).stderr(Stdio::null()).spawn().context(INSTALL_HINT)?;
        self.daemons.push(child);
        Ok(())
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for daemon in self.daemons.iter_mut().rev() {
            // `Child::kill` sends SIGKILL, which would not let the daemon clean up.
            let _ = Command::new("kill").arg(daemon.id().to_string()).status();
            let _ = daemon.wait();
        }
    }
}

fn slurm_config(shell: &Shell, folder: &Path) -> Result<String> {
    let free_port = || anyhow::Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string());
    Ok(include_str!("../templates/slurm.conf.in")
        .replace("@folder", &folder.display().to_string())
        .replace("@host", &cmd!(shell, "hostname -s").quiet().read()?)
        .replace("@user", &cmd!(shell, "id -un").quiet().read()?)
        .replace("@controller_port", &free_port()?)
        .replace("@node_port", &free_port()?))
}
