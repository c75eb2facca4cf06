//! Cohorts and cross-validations that are sharded, killed, resumed or submitted to Slurm.

use std::collections::BTreeMap;
use std::path::Path;

use crate::scratch::{Scratch, kill, wait_until};

const FOLDS: &str = "train index.csv --folds 3 --steps 3 --set width=2 --set crop=16";

/// The files under a folder that are not hidden, with their bytes.
fn files(scratch: &Scratch, folder: &str) -> BTreeMap<String, Vec<u8>> {
    let mut found = BTreeMap::new();
    for name in scratch.listing(folder).into_iter().filter(|name| !name.starts_with('.')) {
        let path = format!("{folder}/{name}");
        if scratch.path(&path).is_dir() {
            found.extend(files(scratch, &path).into_iter().map(|(inner, bytes)| (format!("{name}/{inner}"), bytes)));
        } else {
            found.insert(name, scratch.bytes(&path));
        }
    }
    found
}

fn assert_same_files(scratch: &Scratch, folder: &str, expected: &str) {
    let [found, expected] = [folder, expected].map(|folder| files(scratch, folder));
    assert_eq!(Vec::from_iter(found.keys()), Vec::from_iter(expected.keys()));
    for (name, bytes) in found {
        assert!(bytes == expected[&name], "{folder}/{name}");
    }
}

#[test]
fn shards_of_a_cohort_give_the_files_of_one_worker() {
    let scratch = Scratch::with_cohort();
    scratch.json("train index.csv --disease 2 --steps 1 --set width=2 -o run");
    scratch.write_text("images/2.nii.gz", "damaged");
    for (number, command) in
        ["predict run images --probabilities", "lungs images", "quantify index.csv --model run"].iter().enumerate()
    {
        let [whole, shared] = ["whole", "shared"].map(|name| format!("{name}{number}"));
        scratch.json(&format!("{command} -o {whole}"));
        assert!(scratch.listing(&whole).iter().all(|name| !name.starts_with('.')));

        let line = format!("{command} -o {shared}");
        assert_eq!(scratch.json(&format!("{line} --shard 3/3"))["pending"], 4);
        assert!(files(&scratch, &shared).is_empty());
        assert!(scratch.failure(&format!("{line} --merge")).contains("4 of its 5 scans are not finished, such as 0"));
        let others = ["1/3", "2/3"].map(|shard| scratch.start(&format!("{line} --shard {shard}")));
        assert!(others.map(|mut child| child.wait().unwrap().success()) == [true; 2]);
        assert_same_files(&scratch, &shared, &whole);
        for late in ["--merge", "--shard 1/3"] {
            assert_eq!(scratch.json(&format!("{line} {late}"))["pending"], 0);
        }
        assert_eq!(scratch.json(&format!("{line} --shard 3/3 --force"))["pending"], 4);
    }
    assert!(scratch.failure("lungs images/0.nii.gz --shard 1/2 -o one.nii").contains("only a cohort"));
}

#[test]
fn a_finished_scan_is_reused_unless_its_files_or_the_options_have_changed() {
    let scratch = Scratch::with_cohort();
    let kept = |name: &str| scratch.path(&format!("out/.lungaug-lungs/{name}/{name}_lungs.nii.gz"));
    let modified = |path: &Path| path.metadata().unwrap().modified().unwrap();
    scratch.json("lungs images --shard 1/2 -o out");
    let first_written = modified(&kept("0"));
    std::fs::copy(scratch.path("images/1.nii.gz"), scratch.path("images/2.nii.gz")).unwrap();
    std::fs::write(kept("4"), "").unwrap();
    scratch.json("lungs images -o out");
    scratch.json("lungs images -o fresh");
    assert_same_files(&scratch, "out", "fresh");
    assert_eq!(modified(&scratch.path("out/0_lungs.nii.gz")), first_written);

    scratch.json("lungs images --shard 1/2 --spacing 9,9,9 -o other");
    scratch.json("lungs images -o other");
    assert_same_files(&scratch, "other", "fresh");
}

#[test]
fn a_killed_cohort_resumes_to_the_same_files() {
    let scratch = Scratch::new();
    scratch.json("phantom --patients 30 --slices 2 --size 64 -o set");
    let mut child = scratch.start("quantify set/images --threads 1 -o killed");
    wait_until(&mut child, || scratch.path("killed/.lungaug-quantify").exists());
    kill(child);
    assert!(files(&scratch, "killed").is_empty());
    for folder in ["killed", "unbroken"] {
        scratch.json(&format!("quantify set/images -o {folder}"));
    }
    assert_same_files(&scratch, "killed", "unbroken");
    assert_eq!(scratch.listing("killed"), scratch.listing("unbroken"));
}

#[test]
fn shards_of_a_cross_validation_give_the_scores_of_one_worker() {
    let scratch = Scratch::with_cohort();
    scratch.json(&format!("{FOLDS} -o whole"));
    let line = format!("{FOLDS} --force -o shared");
    assert_eq!(scratch.json(&format!("{line} --shard 2/3"))["pending"], 2);
    assert!(scratch.failure(&format!("{line} --merge")).contains("2 of its 3 folds are not finished, such as fold 0"));
    let others = ["1/3", "3/3"].map(|shard| scratch.start(&format!("{line} --shard {shard}")));
    assert!(others.map(|mut child| child.wait().unwrap().success()) == [true; 2]);
    assert_eq!(scratch.text("shared/scores.json"), scratch.text("whole/scores.json"));
    assert_same_files(&scratch, "shared/predictions", "whole/predictions");
    assert_eq!(scratch.json(&format!("{line} --merge"))["trained"], 0);
    assert!(scratch.failure(&format!("{FOLDS} --seed 1 --shard 1/3 -o shared")).contains("already exists"));
}

/// Stand-ins for sbatch and squeue. Job N leaves its arguments in `N.args` and its script in `N.sh`, and the file
/// `queue` lists the ids that are in the queue.
#[cfg(unix)]
fn with_mock_slurm(scratch: &Scratch, line: &str) -> serde_json::Value {
    use std::os::unix::fs::PermissionsExt;

    let sbatch = "id=$(($(ls | grep -c 'args$') + 1)); echo \"$@\" > $id.args; cat > $id.sh; echo $id | tee -a queue";
    for (name, script) in [("sbatch", sbatch), ("squeue", "cat queue")] {
        scratch.write_text(name, &format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(scratch.path(name), std::fs::Permissions::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:{}", scratch.path("").display(), std::env::var("PATH").unwrap());
    let output = scratch.command(&format!("{line} --json")).env("PATH", path).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()["slurm"].take()
}

#[cfg(unix)]
#[test]
fn slurm_gets_each_unfinished_shard_once_and_a_merge_job_without_gpus() {
    let study = "compare index.csv -a flip --seeds 1 --steps 1 --set width=2";
    for (command, result) in [("lungs images", "4_lungs.nii.gz"), (FOLDS, "run.json"), (study, "results.csv")] {
        let scratch = Scratch::with_cohort();
        let sbatch = "--sbatch=--gres=gpu:1 --sbatch -G --sbatch 1 --sbatch=--dependency=afterok:7 --sbatch=--time=5";
        let line = format!("--threads 1 {command} -o out --slurm --slurm-tasks 2 --slurm-max-running=1 {sbatch}");
        let run_job = |id: &str, task: &str| {
            let mut job = std::process::Command::new("sh");
            job.arg(scratch.path(&format!("{id}.sh"))).env("SLURM_ARRAY_TASK_ID", task).env("SLURM_CPUS_ON_NODE", "2");
            job.output().unwrap().status.success()
        };
        assert_eq!(with_mock_slurm(&scratch, &line)["tasks"], 2);
        let [array, merge] = ["1.args", "2.args"].map(|name| scratch.text(name));
        assert!(array.contains("--array=1,2%1 --gres=gpu:1 -G 1") && array.contains("--open-mode=append"), "{array}");
        assert!(merge.ends_with("--dependency=afterany:1 --time=5\n"), "{merge}");
        assert!(with_mock_slurm(&scratch, &line)["already_queued"] == true && !scratch.path("3.args").exists());

        assert!(run_job("1", "2") && !run_job("2", ""), "{command}");
        scratch.write_text("queue", "");
        assert_eq!(with_mock_slurm(&scratch, &format!("{line} --slurm-program cuda-build"))["tasks"], 1);
        assert!(scratch.text("3.sh").contains("exec cuda-build ") && !scratch.text("4.sh").contains("cuda-build"));
        assert!(run_job("1", "1") && run_job("4", "") && scratch.path("out").join(result).exists(), "{command}");
    }
}
