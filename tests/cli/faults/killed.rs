//! Commands that are killed, with no chance to clean up.

use std::os::unix::process::ExitStatusExt;

use super::{Contents, DEMO, WRITES, remove, run_after, with_checkpoint, with_run};
use crate::scratch::{Scratch, kill, wait_until};

/// A write past the limit on file size ends a process as `kill -9` does, and always in the middle of that write.
fn kill_in_write(scratch: &Scratch, line: &str) {
    let before = Contents::of(scratch, "").visible_files();
    assert!(run_after(scratch, "ulimit -c 0; ulimit -f 0", line).status.signal().is_some(), "{line}");
    let after = Contents::of(scratch, "");
    assert!(after.has_staging(), "{line}");
    assert_eq!(after.visible_files(), before, "{line}");
}

fn kill_in_write_and_repeat(scratch: &Scratch, line: &str) {
    kill_in_write(scratch, line);
    scratch.json(line);
    assert!(!Contents::of(scratch, "").has_staging(), "{line}");
}

#[test]
fn each_write_changes_no_file_and_the_next_command_clears_up() {
    let scratch = with_run();
    for line in WRITES {
        kill_in_write_and_repeat(&scratch, line);
        kill_in_write_and_repeat(&scratch, &format!("{line} --force"));
        remove(&scratch, "out");
    }
}

#[test]
fn the_later_writes_of_a_training_and_of_a_study_change_no_file() {
    let scratch = with_checkpoint();
    kill_in_write(&scratch, "train index.csv --resume -o unfinished");
    // A run of one step has no checkpoint, so its first write is its last.
    kill_in_write_and_repeat(&scratch, "train index.csv --steps 1 --set width=2 --force -o unfinished");
    let study = "compare index.csv -a flip --seeds 1 --steps 1 --set width=2 -o study";
    scratch.json(study);
    kill_in_write_and_repeat(&scratch, study);
}

#[test]
fn the_demo_starts_again_in_a_folder_that_holds_only_its_staging() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("out")).unwrap();
    kill_in_write_and_repeat(&scratch, DEMO);
}

#[test]
fn staging_is_kept_while_its_process_lives_and_is_never_taken_for_data() {
    let scratch = Scratch::with_cohort();
    let mut writer = scratch.start("phantom --patients 60000 --slices 2 --size 128 -o images/more");
    let has_a_patient = |name: &String| scratch.path(&format!("images/{name}/files/lungs")).exists();
    let is_staged = || scratch.listing("images").iter().any(has_a_patient);
    wait_until(&mut writer, is_staged);
    let neighbour = scratch.run("convert images/0.nii.gz images/0.nii.gz --force");
    let was_kept = is_staged();
    kill(writer);
    assert!(was_kept && String::from_utf8_lossy(&neighbour.stderr).contains("also an input"));

    assert_eq!(scratch.json("lungs images -o lungs")["scans"].as_array().unwrap().len(), 5);
    scratch.json("convert images/0.nii.gz images/0.nii");
    assert!(!Contents::of(&scratch, "").has_staging() && !scratch.path("images/more").exists());
}

/// Its lock cannot be seen from here, so it may be in use.
#[test]
fn the_staging_of_another_host_is_left_alone() {
    let (scratch, _) = Scratch::with_scan(1);
    let staging = scratch.path(".lungaug-partial-another-host@abcdef");
    std::fs::create_dir(&staging).unwrap();
    scratch.json("convert ct.nii.gz ct.nii");
    assert!(staging.exists());
}
