//! Results go to stdout. Progress and warnings go to stderr.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::time::Duration;

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use lungaug::core::{Remedy, counted};
use lungaug::io::Warning;
use lungaug::models::{CurvePoint, Event, Plan};
use lungaug::{Progress, Written};
use serde::Serialize;

/// The length of the training bar, which shows a fraction.
const TICKS: f64 = 1000.0;
const MAX_LISTED_FILES: usize = 12;

pub struct Console {
    json: bool,
    /// Drawn only on a terminal.
    bar: ProgressBar,
}

impl Console {
    pub fn new(json: bool) -> Self {
        Self { json, bar: ProgressBar::no_length().with_style(style("")) }
    }

    pub fn note(&self, line: &str) {
        self.bar.suspend(|| drop(writeln!(std::io::stderr(), "{line}")));
    }

    /// Prints an error or a warning, and under it the option that resolves it.
    pub fn diagnostic(&self, level: &str, message: impl Display, remedy: Option<&Remedy>) {
        self.note(&format!("{level}: {message}"));
        if let Some(remedy) = remedy {
            self.note(&crate::remedies::help(remedy));
        }
    }

    pub fn follow(&self, progress: Progress) {
        match progress {
            Progress::Stage(name, items) => {
                self.restart(&format!("{name} {{wide_bar}} {{pos}}/{{len}}, {{eta}} left"), items as u64)
            }
            Progress::Advanced => self.bar.inc(1),
            Progress::Planned(..) => self.restart("training {wide_bar} {percent}%, {msg}", TICKS as u64),
            Progress::Training(Event::Step { steps, loss, done, left }) => {
                self.bar.set_position((done * TICKS) as u64);
                self.bar.set_message(format!(
                    "step {steps}, loss {loss:.3}, {:#} left",
                    HumanDuration(left.max(Duration::from_secs(1)))
                ));
            }
            _ => {}
        }
        if let Some(message) = progress_message(progress) {
            self.note(&message);
        }
    }

    fn restart(&self, template: &str, length: u64) {
        self.bar.set_style(style(template));
        self.bar.set_length(length);
        self.bar.reset();
    }

    /// Prints the warnings, then the result as JSON or as `text`.
    pub fn result(
        &self,
        result: &impl Serialize,
        warnings: &[Warning],
        text: impl FnOnce() -> String,
    ) -> anyhow::Result<()> {
        self.bar.finish_and_clear();
        for warning in warnings {
            self.diagnostic("warning", warning, warning.remedy.as_ref());
        }
        let output = if self.json { serde_json::to_string_pretty(result)? } else { text() };
        match writeln!(std::io::stdout(), "{}", output.trim_end()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                anyhow::bail!("the result cannot be printed: {error}")
            }
            _ => Ok(()),
        }
    }

    pub fn written(&self, written: &Written) -> anyhow::Result<()> {
        self.result(written, &written.warnings, || {
            let listed = written.files.iter().take(MAX_LISTED_FILES).map(|file| format!("wrote {}\n", file.display()));
            let more =
                written.files.len().checked_sub(MAX_LISTED_FILES + 1).map(|more| format!("and {} more\n", more + 1));
            listed.chain(more).chain(written.seed.map(|seed| format!("--seed {seed} repeats this"))).collect()
        })
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are valid")
}

pub fn score(value: Option<f64>) -> String {
    value.map_or("-".into(), |value| format!("{value:.3}"))
}

/// What is printed for a workflow's progress, unless it only moves a progress bar.
pub fn progress_message(progress: Progress) -> Option<String> {
    Some(match progress {
        Progress::Stage(..) | Progress::Advanced | Progress::Working | Progress::Training(Event::Step { .. }) => {
            return None;
        }
        Progress::Estimated { runs, of, time } => {
            format!("{runs} of {of} runs to train, in about {} on this machine", HumanDuration(time))
        }
        Progress::Fold { fold, of, patients } => {
            let training = counted(patients.training_patients.len(), "patients");
            let [validation, test] = [&patients.validation_patients, &patients.test_patients].map(Vec::len);
            let place = fold + 1;
            format!(
                "\nfold {fold} ({place} of {of}): {training} to train on, {validation} to validate and {test} to test"
            )
        }
        Progress::Scored(run, scores) => {
            let validation = score(scores.validation.overall.get(&scores.usual).copied());
            format!("{run}: validation {} {validation}", scores.usual.name())
        }
        Progress::Planned(plan, slices) => describe(plan, slices),
        Progress::Training(Event::Validated(CurvePoint { step, seconds, train_loss, val_loss, val_f1, .. })) => {
            let f1 = score(val_f1.map(f64::from));
            format!("step {step:>6} {seconds:>6.0} s   loss {train_loss:.4}   validation loss {val_loss:.4}, F1 {f1}")
        }
    })
}

/// The plan of a training, with one labelled line for each choice.
fn describe(plan: &Plan, [training, validation]: [usize; 2]) -> String {
    let kind = plan.sample_kind();
    let validation = counted(validation, &format!("validation {kind}"));
    let mut rows = vec![("data", format!("{training} training and {validation}, in {}", plan.preprocessing.domain))];
    rows.extend(plan.rows());
    let lines: Vec<String> = rows.iter().map(|(label, value)| format!("{label:<17}{value}")).collect();
    lines.join("\n")
}
