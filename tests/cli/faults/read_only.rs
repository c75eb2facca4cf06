//! Folders and files that the user may not write or read.

use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Output};

use super::{DEMO, WRITES, refusal, with_run};
use crate::scratch::Scratch;

const NOBODY: u32 = 65534;

/// Runs commands as an unprivileged user, since file permissions do not apply to root.
struct User<'a> {
    scratch: &'a Scratch,
    /// For root, a copy of the program that others can reach.
    copy: Option<Scratch>,
}

impl<'a> User<'a> {
    fn owning(scratch: &'a Scratch) -> Self {
        let copy = (scratch.path("").metadata().unwrap().uid() == 0).then(Scratch::new);
        if let Some(copy) = &copy {
            // A copy made by this process could still be open in another test's child when it is run.
            utility(copy, &["cp", env!("CARGO_BIN_EXE_lungaug"), "lungaug"]);
            for folder in [copy, scratch] {
                utility(folder, &["chown", "-R", &NOBODY.to_string(), "."]);
            }
        }
        Self { scratch, copy }
    }

    fn run(&self, line: &str) -> Output {
        let Some(copy) = &self.copy else { return self.scratch.run(line) };
        let mut command = Command::new(copy.path("lungaug"));
        command.args(line.split_whitespace()).current_dir(self.scratch.path(""));
        command.uid(NOBODY).gid(NOBODY).output().unwrap()
    }
}

impl Drop for User<'_> {
    fn drop(&mut self) {
        utility(self.scratch, &["chmod", "-R", "u+w", "."]);
    }
}

fn utility(scratch: &Scratch, words: &[&str]) {
    assert!(Command::new(words[0]).args(&words[1..]).current_dir(scratch.path("")).status().unwrap().success());
}

#[test]
fn each_write_is_refused_and_reading_still_works() {
    let scratch = with_run();
    let user = User::owning(&scratch);
    utility(&scratch, &["chmod", "-R", "a-w", "."]);
    let lines = WRITES.into_iter().chain([DEMO, "convert images/0.nii.gz ct.nii", "train index.csv --force -o run"]);
    let messages: String = lines.map(|line| refusal(&scratch, line, |line| user.run(line))).collect();
    insta::assert_snapshot!(messages);
    assert!(["inspect index.csv", "evaluate run index.csv"].iter().all(|line| user.run(line).status.success()));
}

#[test]
fn a_read_only_subfolder_rolls_back_the_files_committed_before_it() {
    let scratch = Scratch::new();
    scratch.json("phantom --patients 3 --slices 1 --size 32 -o out");
    std::fs::remove_dir_all(scratch.path("out/labels")).unwrap();
    let user = User::owning(&scratch);
    utility(&scratch, &["chmod", "a-w", "out/lungs"]);
    let line = "phantom --patients 4 --slices 1 --size 32 --seed 1 --force -o out";
    let message = refusal(&scratch, line, |line| user.run(line));
    assert!(message.contains("out/lungs/phantom01.nii.gz: permission denied"), "{message}");
}
