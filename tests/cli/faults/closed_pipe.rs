//! A reader such as `head` that has exited before the command prints.

use super::{Contents, WRITES, remove, with_run};
use crate::scratch::Scratch;

/// The exit status of a command whose stdout, stderr or both are pipes with no reader.
fn status_with_closed(scratch: &Scratch, [stdout, stderr]: [bool; 2], line: &str) -> Option<i32> {
    let closed = || std::io::pipe().unwrap().1;
    let mut command = scratch.command(line);
    if stdout {
        command.stdout(closed());
    }
    if stderr {
        command.stderr(closed());
    }
    let output = command.output().unwrap();
    if !stdout && output.status.success() && line.ends_with("--json") {
        serde_json::from_slice::<serde_json::Value>(&output.stdout).expect(line);
    }
    output.status.code()
}

#[test]
fn the_exit_status_is_that_of_the_work() {
    let scratch = with_run();
    let lines = [
        ("list", 0),
        ("inspect index.csv", 0),
        ("convert images/0.nii.gz warned.npy --force", 0),
        ("train index.csv --steps 1 --set width=2 --force -o out", 0),
        ("inspect absent.nii.gz", 1),
        ("inspect --absent", 2),
    ];
    for closed in [[true, false], [false, true], [true, true]] {
        for (line, status) in lines {
            for line in [line.to_owned(), format!("{line} --json")] {
                assert_eq!(status_with_closed(&scratch, closed, &line), Some(status), "{line} {closed:?}");
            }
        }
        assert_eq!(status_with_closed(&scratch, closed, "--help"), Some(0));
    }
}

#[test]
fn each_write_is_finished() {
    let scratch = with_run();
    let names = || Vec::from_iter(Contents::of(&scratch, "out").0.into_keys());
    for line in WRITES {
        assert_eq!(status_with_closed(&scratch, [true, true], line), Some(0), "{line}");
        let written = names();
        remove(&scratch, "out");
        scratch.json(line);
        assert_eq!(written, names());
        remove(&scratch, "out");
    }
}
