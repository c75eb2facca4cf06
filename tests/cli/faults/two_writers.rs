//! Concurrent processes that write to the same folder.

use std::process::{Output, Stdio};

use lungaug::io::{Fault, FolderLock, Outputs};

use super::{Contents, refusals, remove};
use crate::scratch::Scratch;

fn at_once(scratch: &Scratch, lines: &[String]) -> Vec<Output> {
    let start = |line: &String| scratch.command(line).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let children: Vec<_> = lines.iter().map(start).collect();
    children.into_iter().map(|child| child.wait_with_output().unwrap()).collect()
}

/// Runs a line with each `N` from 1 to 3 at once. Gives the line of the only one that succeeded.
fn only_winner(scratch: &Scratch, line: &str, causes: &[&str]) -> String {
    let lines = ["1", "2", "3"].map(|number| line.replace('N', number));
    let (winners, losers): (Vec<_>, Vec<_>) =
        at_once(scratch, &lines).into_iter().zip(lines).partition(|(output, _)| output.status.success());
    for (output, line) in losers {
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(causes.iter().any(|cause| message.contains(cause)), "{line}: {message}");
    }
    assert!(winners.len() == 1 && !Contents::of(scratch, "").has_staging(), "{line}");
    winners[0].1.clone()
}

#[test]
fn of_several_with_the_same_outputs_one_writes_them_all() {
    let scratch = Scratch::new();
    for folder_exists in [false, true] {
        if folder_exists {
            std::fs::create_dir(scratch.path("out")).unwrap();
        }
        let winner = only_winner(&scratch, "phantom --slices 1 --size 32 --seed N -o out", &["already exists"]);
        scratch.json(&winner.replace("out", "alone"));
        assert_eq!(Contents::of(&scratch, "out"), Contents::of(&scratch, "alone"));
        remove(&scratch, "out");
        remove(&scratch, "alone");
    }
}

#[test]
fn several_with_their_own_outputs_share_a_new_folder() {
    let (scratch, _) = Scratch::with_scan(2);
    let names = ["a.nii", "b.nii", "c.nii", "d.nii"];
    let outputs = at_once(&scratch, &names.map(|name| format!("convert ct.nii.gz new/out/{name}")));
    assert!(outputs.iter().all(|output| output.status.success()), "{outputs:?}");
    assert_eq!(scratch.listing("new/out"), names);
}

#[test]
fn the_one_that_ends_later_replaces_nothing() {
    let (scratch, _) = Scratch::with_scan(2);
    let slow = Outputs::new(&scratch.path("out"), false, []).unwrap();
    for name in ["a.txt", "ct_record.json"] {
        slow.bytes(name, "slow").unwrap();
    }
    scratch.json("augment ct.nii.gz -a flip -o out");
    let first = Contents::of(&scratch, "out");
    assert!(matches!(slow.commit().unwrap_err().fault, Fault::Exists));
    assert_eq!(Contents::of(&scratch, "out"), first);
}

#[test]
fn of_several_trainings_one_gets_the_folder() {
    let scratch = Scratch::with_cohort();
    let line = "train index.csv --steps 5 --set width=2 --seed N -o out";
    let winner =
        only_winner(&scratch, line, &["another process is writing", "an unfinished training", "already exists"]);
    scratch.json(&winner.replace("out", "alone"));
    assert_eq!(scratch.listing("out"), scratch.listing("alone"));
    assert!(scratch.bytes("out/weights.safetensors") == scratch.bytes("alone/weights.safetensors"));

    let _training = FolderLock::take(&scratch.path("out")).unwrap();
    assert!(refusals(&scratch, ["train index.csv --force -o out"]).contains("out: another process is writing to it"));
}

#[test]
fn of_several_studies_one_gets_the_folder() {
    let scratch = Scratch::with_cohort();
    let line = "compare index.csv -a flip --seeds 1 --steps N --set width=2 -o out";
    let winner = only_winner(&scratch, line, &["it holds a study with other settings"]);
    assert_eq!((scratch.json(&winner)["trained"].as_u64(), scratch.listing("out/runs").len()), (Some(0), 2));
}

#[test]
fn a_study_stops_at_a_run_that_another_process_trains() {
    let scratch = Scratch::with_cohort();
    let line = "compare index.csv -a flip --seeds 1 --steps 1 --set width=2 -o out";
    scratch.json(line);
    let run = format!("out/runs/{}", scratch.listing("out/runs")[0]);
    std::fs::remove_file(scratch.path(&run).join("scores.json")).unwrap();
    let _training = FolderLock::take(&scratch.path(&run)).unwrap();
    let message = refusals(&scratch, [line]);
    assert!(message.contains(&format!("error: {run}: another process is writing to it")), "{message}");
}
