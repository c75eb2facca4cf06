//! A one-node Slurm on loopback, to test `compare --slurm` on the real thing.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::checks::binary;

const PATIENCE: Duration = Duration::from_secs(240);
const STUDY: &str = "cohort -a identity -a dwt+flip --seeds 2 --steps 1500 --set width=4 --set batch=2";

/// The daemons, which end with it.
struct Cluster(Vec<Child>);

impl Drop for Cluster {
    fn drop(&mut self) {
        for daemon in self.0.iter_mut().rev() {
            let _ = Command::new("kill").arg(daemon.id().to_string()).status();
            let _ = daemon.wait();
        }
    }
}

fn wait_for<T>(what: &str, mut check: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let start = Instant::now();
    loop {
        if let Some(found) = check()? {
            return Ok(found);
        }
        ensure!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

impl Cluster {
    fn start(shell: &Shell, folder: &Path) -> Result<Self> {
        let free_port = || std::net::TcpListener::bind("127.0.0.1:0")?.local_addr().map(|address| address.port());
        let (host, user) = (cmd!(shell, "hostname -s").quiet().read()?, cmd!(shell, "id -un").quiet().read()?);
        let values = [
            ("@folder", folder.display().to_string()),
            ("@host", host),
            ("@user", user),
            ("@controller_port", free_port()?.to_string()),
            ("@node_port", free_port()?.to_string()),
        ];
        let template = include_str!("../templates/slurm.conf.in").to_owned();
        shell.write_file(
            folder.join("slurm.conf"),
            values.iter().fold(template, |text, (key, value)| text.replace(key, value)),
        )?;
        shell.set_var("SLURM_CONF", folder.join("slurm.conf"));

        let missing = "install the packages slurmctld, slurmd, slurm-client and munge";
        cmd!(shell, "/usr/sbin/mungekey --create --keyfile munge.key").quiet().run().context(missing)?;
        let files = ["key-file=munge.key", "socket=munge.socket", "pid-file=munge.pid", "seed-file=munge.seed"];
        let files = files.map(|file| format!("--{}", file.replace('=', &format!("={}/", folder.display()))));
        let daemons = [
            cmd!(shell, "/usr/sbin/munged --foreground --force {files...}"),
            cmd!(shell, "/usr/sbin/slurmctld -D"),
            cmd!(shell, "/usr/sbin/slurmd -D -N node"),
        ];
        let mut cluster = Self(Vec::new());
        for daemon in daemons {
            cluster.0.push(Command::from(daemon).stdout(Stdio::null()).stderr(Stdio::null()).spawn().context(missing)?);
            wait_for("munged", || Ok(folder.join("munge.socket").exists().then_some(())))?;
        }
        let state = || cmd!(shell, "sinfo --noheader --format=%T").quiet().ignore_stderr().read().unwrap_or_default();
        wait_for("the node", || Ok((state() == "idle").then_some(())))?;
        Ok(cluster)
    }
}

/// Runs a study on Slurm, kills one of its tasks, submits it again, and compares it with an unbroken one.
pub fn test(shell: &Shell) -> Result<()> {
    let (lungaug, scratch): (PathBuf, _) = (binary(shell)?, shell.create_temp_dir()?);
    let (_inside, study) = (shell.push_dir(scratch.path()), STUDY.split(' ').collect::<Vec<_>>());
    let (_cluster, study) = (Cluster::start(shell, scratch.path())?, &study);
    cmd!(shell, "{lungaug} phantom --patients 6 --slices 3 --size 96 -o cohort").ignore_stdout().run()?;
    cmd!(shell, "{lungaug} compare {study...} -o unbroken").ignore_stdout().run()?;

    let submit = || -> Result<serde_json::Value> {
        let printed = cmd!(shell, "{lungaug} compare {study...} -o on_slurm --slurm --json").read()?;
        Ok(serde_json::from_str::<serde_json::Value>(&printed)?["slurm"].take())
    };
    let drained =
        || wait_for("the jobs", || Ok(cmd!(shell, "squeue --noheader").quiet().read()?.is_empty().then_some(())));
    let jobs = submit()?;
    ensure!(jobs["tasks"] == 4, "four runs became {jobs}");
    let [array, merge] = ["array", "merge"].map(|job| jobs[job].as_str().unwrap_or_default());
    let is_training = |run: &PathBuf| {
        run.to_string_lossy().contains("/identity-size4-seed0") && run.join("checkpoint.safetensors").exists()
    };
    wait_for("the first task's checkpoint", || {
        Ok(shell.read_dir("on_slurm/runs").unwrap_or_default().into_iter().find(is_training))
    })?;
    cmd!(shell, "scancel --signal=KILL {array}_1").run()?;
    drained()?;
    let log = shell.read_file(format!("on_slurm/slurm/{merge}_merge.log"))?;
    ensure!(
        log.contains("1 of its 4 runs is not finished") && !shell.path_exists("on_slurm/results.csv"),
        "the merge said: {log}"
    );

    let jobs = submit()?;
    ensure!(jobs["tasks"] == 1, "the one killed run became {jobs}");
    drained()?;
    for table in ["results.csv", "results.json", "runs.csv"] {
        let [unbroken, on_slurm] =
            ["unbroken", "on_slurm"].map(|folder| shell.read_file(Path::new(folder).join(table)));
        ensure!(unbroken? == on_slurm?, "{table} differs");
    }
    println!("The study on Slurm, with one task killed and run again, gave the tables of an unbroken one.");
    Ok(())
}
