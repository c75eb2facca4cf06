//! A limit on the size of files stands in for a full disk: writes fail, and it takes no privilege.

use super::{CHECKPOINT, DEMO, WRITES, refusal, remove, run_after, with_checkpoint, with_run};
use crate::scratch::Scratch;

/// `blocks` of 512 bytes fit in each file.
fn on_full_disk(scratch: &Scratch, blocks: usize, line: &str) -> String {
    refusal(scratch, line, |line| run_after(scratch, &format!("trap '' XFSZ; ulimit -f {blocks}"), line))
}

#[test]
fn each_write_names_its_file_and_leaves_nothing() {
    let scratch = with_run();
    // With one thread, the same file is always the first to fail.
    let lines = WRITES.into_iter().chain([DEMO, "train index.csv --steps 2 --memory 0.0001 -o out"]);
    let messages: String = lines.map(|line| on_full_disk(&scratch, 0, &format!("{line} --threads 1"))).collect();
    insta::assert_snapshot!(messages);
}

#[test]
fn what_was_to_be_replaced_is_kept() {
    let scratch = with_run();
    for line in WRITES {
        scratch.json(line);
        assert!(on_full_disk(&scratch, 0, &format!("{line} --force")).contains("free some space"), "{line}");
        remove(&scratch, "out");
    }
}

#[test]
fn files_that_still_fitted_do_not_appear() {
    let scratch = with_run();
    let message = on_full_disk(&scratch, 8, "quantify images/4.nii.gz --model run -o out");
    assert!(message.contains("out/report.html: there is no room"), "{message}");
    for ending in ["nii", "nii.gz", "nrrd", "mha", "mhd", "tif", "npy", "png --slice 1 --add 2000"] {
        let message = on_full_disk(&scratch, 1, &format!("convert images/0.nii.gz ct.{ending}"));
        assert!(message.contains("there is no room"), "{message}");
    }
}

#[test]
fn a_checkpoint_outlasts_a_failure_to_write_the_next() {
    let message = on_full_disk(&with_checkpoint(), 8, "train index.csv --resume -o unfinished");
    assert!(message.contains(&format!("{CHECKPOINT}: there is no room")), "{message}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_device_with_no_space_is_called_full() {
    let fault = lungaug::io::Fault::from(std::fs::write("/dev/full", "x").unwrap_err());
    assert_eq!(fault.to_string(), "the disk is full; free some space, or write to another disk");
    let scratch = Scratch::new();
    for line in ["list", "list --json"] {
        let message = refusal(&scratch, line, |line| run_after(&scratch, "exec >/dev/full", line));
        assert!(message.contains("the result cannot be printed: No space left on device"), "{message}");
    }
}
