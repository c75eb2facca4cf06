//! `cargo xtask slurm-test`: tests `compare --slurm` on a real single-node Slurm cluster on loopback.

use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use xshell::{Cmd, Shell, cmd};

use crate::cargo::binary;

const TIMEOUT: Duration = Duration::from_secs(240);
const STUDY_ARGUMENTS: &str = "cohort -a identity -a dwt+flip --seeds 2 --steps 1500 --set width=4 --set batch=2";
const INSTALL_HINT: &str = "install the packages slurmctld, slurmd, slurm-client and munge";

/// Runs a study on Slurm, kills one of its tasks, submits it again, and compares it with an uninterrupted study.
pub fn test(shell: &Shell) -> Result<()> {
    let lungaug = binary(shell)?;
    let scratch = shell.create_temp_dir()?;
    let _in_scratch = shell.push_dir(scratch.path());
    let _cluster = Cluster::start(shell, scratch.path())?;
    cmd!(shell, "{lungaug} phantom --patients 6 --slices 3 --size 96 -o cohort").ignore_stdout().run()?;
    compare(shell, &lungaug, "uninterrupted").ignore_stdout().run()?;

    let Jobs { array, tasks, merge } = submit(shell, &lungaug)?;
    ensure!(tasks == 4, "four runs became {tasks} tasks");
    wait_for("the first task's checkpoint", || Ok(first_run_has_checkpoint(shell)))?;
    cmd!(shell, "scancel --signal=KILL {array}_1").run()?;
    wait_for_empty_queue(shell)?;
    let log = shell.read_file(format!("on_slurm/slurm/{merge}_merge.log"))?;
    let reports_missing_run = log.contains("1 of its 4 runs is not finished");
    ensure!(reports_missing_run && !shell.path_exists("on_slurm/results.csv"), "the merge said: {log}");

    let Jobs { tasks, .. } = submit(shell, &lungaug)?;
    ensure!(tasks == 1, "the one killed run became {tasks} tasks");
    wait_for_empty_queue(shell)?;
    for table in ["results.csv", "results.json", "runs.csv"] {
        let expected = shell.read_file(format!("uninterrupted/{table}"))?;
        let on_slurm = shell.read_file(format!("on_slurm/{table}"))?;
        ensure!(on_slurm == expected, "{table} differs");
    }
    println!("The study on Slurm, with one task killed and resumed, gave the tables of an uninterrupted one.");
    Ok(())
}

/// What `compare --slurm --json` prints under `slurm`.
#[derive(Deserialize)]
struct Jobs {
    array: String,
    tasks: usize,
    merge: String,
}

fn compare<'a>(shell: &'a Shell, lungaug: &Path, output: &str) -> Cmd<'a> {
    cmd!(shell, "{lungaug} compare -o {output}").args(STUDY_ARGUMENTS.split(' '))
}

fn submit(shell: &Shell, lungaug: &Path) -> Result<Jobs> {
    let printed = compare(shell, lungaug, "on_slurm").args(["--slurm", "--json"]).read()?;
    let mut json: serde_json::Value = serde_json::from_str(&printed)?;
    serde_json::from_value(json["slurm"].take()).with_context(|| format!("no jobs were submitted: {printed}"))
}

fn first_run_has_checkpoint(shell: &Shell) -> bool {
    let runs = shell.read_dir("on_slurm/runs").unwrap_or_default();
    let mut first_run = runs.iter().filter(|run| run.to_string_lossy().contains("/identity-size4-seed0"));
    first_run.any(|run| run.join("checkpoint.safetensors").exists())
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
