//! A temporary folder in which the end-to-end tests write their inputs and run the real binary.

use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use lungaug::core::{Geometry, Voxels};
use lungaug::io::{DataType, Image, Values};
use lungaug::phantom::{Grid, Phantom, patient};
use serde_json::Value;

/// A folder to run commands in.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("lung aug é ").tempdir().unwrap())
    }

    /// Holds `ct.nii.gz` and `mask.nii.gz`.
    pub fn with_scan(slices: usize) -> (Self, Phantom) {
        let scratch = Self::new();
        let scan = patient(0, 1, Grid::covering(slices, 64));
        scratch.write("ct.nii.gz", &scan.image, &scan.geometry);
        scratch.write("mask.nii.gz", &scan.labels.map(f32::from), &scan.geometry);
        (scratch, scan)
    }

    /// Holds `index.csv`: patients of different sizes, with labels 0 outside, 1 normal and 2 disease.
    pub fn with_cohort() -> Self {
        let scratch = Self::new();
        let mut index = String::from("image,label,patient,split\n");
        for (number, split) in (0..).zip(["train", "train", "train", "val", "test"]) {
            let scan = patient(0, number, Grid::covering(3, 45 + 3 * number as usize));
            scratch.write(&format!("images/{number}.nii.gz"), &scan.image, &scan.geometry);
            scratch.write(
                &format!("labels/{number}.nii.gz"),
                &scan.labels.map(|label| label.min(2).into()),
                &scan.geometry,
            );
            index += &format!("images/{number}.nii.gz,labels/{number}.nii.gz,p{number},{split}\n");
        }
        scratch.write_text("index.csv", &index);
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, image: &Voxels<f32>, geometry: &Geometry) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        lungaug::io::write(&self.path(name), &Values::lossless(image, DataType::U8), geometry).unwrap();
    }

    pub fn write_text(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> Image {
        lungaug::io::read(&self.path(name), &Default::default()).unwrap()
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    /// The sorted names of a folder's entries.
    pub fn listing(&self, folder: &str) -> Vec<String> {
        let mut names: Vec<_> = self
            .path(folder)
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }

    /// The binary with the arguments in `line`, which are separated by spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lungaug"));
        command.args(line.split_whitespace()).current_dir(&self.0);
        command
    }

    pub fn run(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    /// Starts a command in the background, and discards its output.
    pub fn start(&self, line: &str) -> Child {
        self.command(line).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    }

    /// Runs a command that must succeed, and returns what it prints with `--json`.
    pub fn json(&self, line: &str) -> Value {
        let output = self.run(&format!("{line} --json"));
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    /// Runs a command that must fail and leave the folder as it was. Returns the command, its status and stderr.
    pub fn failure(&self, line: &str) -> String {
        let before = self.listing("");
        let output = self.run(line);
        assert!(!output.status.success() && output.stdout.is_empty(), "{line}");
        assert_eq!(self.listing(""), before, "{line}");
        format!("$ lungaug {line}\n[{}] {}", output.status.code().unwrap(), String::from_utf8_lossy(&output.stderr))
    }
}

/// Polls `condition` until it holds. The process must still be running until then.
pub fn wait_until(child: &mut Child, condition: impl Fn() -> bool) {
    while !condition() {
        assert!(child.try_wait().unwrap().is_none(), "the command ended early");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Ends a process as `kill -9` does.
pub fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

pub fn warning_codes(result: &Value) -> Vec<&str> {
    result["warnings"].as_array().unwrap().iter().map(|warning| warning["code"].as_str().unwrap()).collect()
}
