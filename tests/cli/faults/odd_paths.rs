//! Names with spaces, accents and signs that a shell, a CSV or a header gives a meaning to.

use std::ffi::{OsStr, OsString};

use serde_json::Value;

use super::{WRITES, with_run};
use crate::scratch::Scratch;

/// Runs a line in which `name` stands for the `marker` at the start of an argument.
fn json(scratch: &Scratch, line: &str, marker: &str, name: &OsStr) -> Value {
    let argument = |word: &str| -> OsString {
        word.strip_prefix(marker).map_or(word.into(), |rest| [name, rest.as_ref()].join(OsStr::new("")))
    };
    let output = scratch.command("--json").args(line.split_whitespace().map(argument)).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

fn is_written_and_read(name: &OsStr) -> Scratch {
    let scratch = with_run();
    for line in WRITES {
        json(&scratch, line, "out", name);
        std::fs::remove_dir_all(scratch.path("").join(name)).unwrap();
    }
    let lines = [
        "convert images/4.nii.gz NAME.nii.gz",
        "inspect NAME.nii.gz",
        "train index.csv --disease 2 --steps 1 --set width=2 -o NAME",
        "evaluate NAME index.csv -o NAME/scores",
        "quantify NAME.nii.gz --model NAME -o NAME/report",
        "augment NAME.nii.gz -a flip -o NAME/copies",
    ];
    for line in lines {
        json(&scratch, line, "NAME", name);
    }
    scratch
}

#[test]
fn spaces_accents_and_signs() {
    let name = OsStr::new("Zoë's \"scan\", 50% 肺 #1; e\u{301}");
    let scratch = is_written_and_read(name);
    let json = |line| json(&scratch, line, "NAME", name);
    json("convert NAME.nii.gz NAME/scans/ct.nii");
    json("convert NAME.nii.gz NAME.mhd");
    assert_eq!(json("inspect NAME.mhd")["mean"], json("inspect NAME.nii.gz")["mean"]);
    json("inspect NAME/scans --draft listed.csv");
    json("lungs listed.csv -o lungs");
    assert_eq!(scratch.listing("lungs").len(), 1);
}

/// Archives from old systems leave such names. Only Linux allows them.
#[cfg(target_os = "linux")]
#[test]
fn accents_that_are_not_utf_8() {
    use std::os::unix::ffi::OsStrExt;

    let name = OsStr::from_bytes(b"caf\xe9");
    let scratch = is_written_and_read(name);
    assert_eq!(json(&scratch, "inspect NAME.nii.gz", "NAME", name)["path"], "caf\u{fffd}.nii.gz");
}
