//! Faults in a command's environment: full disks, killed processes, concurrent writers and unusual paths.

mod closed_pipe;
mod full_disk;
mod inputs_as_outputs;
mod killed;
mod odd_paths;
mod read_only;
mod stored_files;
mod two_writers;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Command, Output};

use crate::scratch::{Scratch, kill, wait_until};

/// One command for each kind of output, except the slower demo. All write into `out`.
const WRITES: [&str; 13] = [
    "augment images/0.nii.gz --mask labels/0.nii.gz -a dwt --copies 2 -o out",
    "augment index.csv -a flip -o out",
    "convert images/0.nii.gz out/ct.mhd",
    "preview images/0.nii.gz -a flip -o out/sheet.png",
    "inspect images --draft out/draft.csv",
    "predict run images/4.nii.gz -o out/found.nii.gz",
    "predict run index.csv --probabilities -o out",
    "lungs images/4.nii.gz -o out/lungs.nii.gz",
    "quantify images/4.nii.gz --model run -o out",
    "evaluate run index.csv -o out",
    "train index.csv --steps 2 --set width=2 -o out/new/run",
    "compare index.csv -a flip --seeds 1 --steps 2 --set width=2 -o out",
    "phantom --patients 3 --slices 1 --size 32 -o out",
];
const DEMO: &str = "demo --seconds 1 -o out";
const CHECKPOINT: &str = "unfinished/checkpoint.safetensors";

/// A folder with the data set and the run that [`WRITES`] read.
fn with_run() -> Scratch {
    let scratch = Scratch::with_cohort();
    scratch.json("train index.csv --disease 2 --steps 1 --set width=2 -o run");
    scratch
}

/// Like [`with_run`], plus [`CHECKPOINT`]: that of a killed training, copied into a clean folder.
fn with_checkpoint() -> Scratch {
    let scratch = with_run();
    let mut training = scratch.start("train index.csv --steps 1000000 --set width=2 -o killed");
    wait_until(&mut training, || scratch.path("killed/checkpoint.safetensors").exists());
    kill(training);
    std::fs::create_dir(scratch.path("unfinished")).unwrap();
    std::fs::copy(scratch.path("killed/checkpoint.safetensors"), scratch.path(CHECKPOINT)).unwrap();
    remove(&scratch, "killed");
    scratch
}

/// Everything under a folder, hidden or not, with the bytes of each file.
#[derive(PartialEq)]
struct Contents(BTreeMap<PathBuf, Option<Vec<u8>>>);

impl Contents {
    fn of(scratch: &Scratch, folder: &str) -> Self {
        let root = scratch.path(folder);
        let mut found = BTreeMap::new();
        let mut folders = vec![root.clone()];
        while let Some(folder) = folders.pop() {
            for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
                let bytes = path.is_file().then(|| std::fs::read(&path).unwrap());
                found.insert(path.strip_prefix(&root).unwrap().to_owned(), bytes);
                folders.extend(path.is_dir().then_some(path));
            }
        }
        Self(found)
    }

    fn has_staging(&self) -> bool {
        self.0.keys().any(|path| is_staged(path))
    }

    fn visible_files(mut self) -> Self {
        self.0.retain(|path, bytes| bytes.is_some() && !is_staged(path));
        self
    }
}

impl std::fmt::Debug for Contents {
    fn fmt(&self, to: &mut std::fmt::Formatter) -> std::fmt::Result {
        to.debug_map().entries(self.0.iter().map(|(path, bytes)| (path, bytes.as_ref().map(Vec::len)))).finish()
    }
}

/// Whether a path is in the hidden folder where outputs are staged until they are complete.
fn is_staged(path: &std::path::Path) -> bool {
    path.to_string_lossy().contains(".lungaug-partial-")
}

/// Runs a command in a shell that `setup` has prepared.
fn run_after(scratch: &Scratch, setup: &str, line: &str) -> Output {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{setup}; exec \"$0\" \"$@\""), env!("CARGO_BIN_EXE_lungaug")]);
    shell.args(line.split_whitespace()).current_dir(scratch.path("")).output().unwrap()
}

/// The error of a command that must fail, and change nothing.
fn refusal(scratch: &Scratch, line: &str, run: impl FnOnce(&str) -> Output) -> String {
    let before = Contents::of(scratch, "");
    let output = run(line);
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(matches!(output.status.code(), Some(1 | 2)) && output.stdout.is_empty(), "{line}: {messages}");
    assert_eq!(Contents::of(scratch, ""), before, "{line}");
    format!("$ lungaug {line}\n{}", &messages[messages.find("error: ").expect(line)..])
}

fn refusals<'a>(scratch: &Scratch, lines: impl IntoIterator<Item = &'a str>) -> String {
    lines.into_iter().map(|line| refusal(scratch, line, |line| scratch.run(line))).collect()
}

fn remove(scratch: &Scratch, folder: &str) {
    std::fs::remove_dir_all(scratch.path(folder)).unwrap();
}
