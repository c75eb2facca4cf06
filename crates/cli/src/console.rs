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

/// The length of the training bar, which shows a share.
const TICKS: f64 = 1000.0;
const MOST_LISTED_FILES: usize = 12;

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
            Progress::Estimated { runs, of, time } => {
                self.note(&format!("{runs} of {of} runs to train, in about {} on this machine", HumanDuration(time)));
            }
            Progress::Scored(run, scores) => {
                let validation = score(scores.validation.overall.get(&scores.usual).copied());
                self.note(&format!("{run}: validation {} {validation}", scores.usual.name()));
            }
            Progress::Planned(plan, slices) => {
                self.restart("training {wide_bar} {percent}%, {msg}", TICKS as u64);
                self.note(&describe(plan, slices));
            }
            Progress::Training(Event::Step { steps, loss, done, left }) => {
                self.bar.set_position((done * TICKS) as u64);
                self.bar.set_message(format!(
                    "step {steps}, loss {loss:.3}, {:#} left",
                    HumanDuration(left.max(Duration::from_secs(1)))
                ));
            }
            Progress::Training(Event::Validated(CurvePoint {
                step, seconds, train_loss, val_loss, val_f1, ..
            })) => {
                let f1 = score(val_f1.map(f64::from));
                self.note(&format!(
                    "step {step:>6} {seconds:>6.0} s   loss {train_loss:.4}   validation loss {val_loss:.4}, F1 {f1}"
                ));
            }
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
        warnings.iter().for_each(|warning| self.diagnostic("warning", warning, warning.remedy.as_ref()));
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
            let listed = written.files.iter().take(MOST_LISTED_FILES).map(|file| format!("wrote {}\n", file.display()));
            let more =
                written.files.len().checked_sub(MOST_LISTED_FILES + 1).map(|more| format!("and {} more\n", more + 1));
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

/// A choice as recipes spell it.
fn word(choice: impl Serialize) -> String {
    serde_json::to_value(choice).ok().and_then(|value| value.as_str().map(String::from)).unwrap_or_default()
}

fn describe(plan: &Plan, [training, validation]: [usize; 2]) -> String {
    let (recipe, network) = (&plan.recipe, plan.network);
    let classes: Vec<_> =
        plan.classes.classes.iter().map(|class| format!("{} {:?}", class.name, class.members)).collect();
    let pixel = plan.preprocessing.pixel_mm.map_or(String::new(), |mm| format!(" ({mm:.2} mm a pixel)"));
    let pieces = match (plan.tile, recipe.crop) {
        (Some(side), _) => format!("ROIs of {side}x{side}"),
        (None, 0) => "whole slices".into(),
        (None, side) => format!("crops of {side}x{side}"),
    };
    let kind = if plan.tile.is_some() { "ROIs" } else { "slices" };
    let averaged = if recipe.average > 0.0 {
        format!(", the last {:.0}% averaged", 100.0 * recipe.average)
    } else {
        String::new()
    };
    [
        format!(
            "data          {training} training and {}, in {}",
            counted(validation, &format!("validation {kind}")),
            plan.preprocessing.domain
        ),
        format!("classes       {}", classes.join(", ")),
        format!("network       {} of width {} and depth {}", network.kind.word(), network.width, network.depth),
        format!(
            "batches       {} at zoom {:.2}{pixel}, {:.0}% drawn evenly by class",
            counted(recipe.batch, &pieces),
            recipe.zoom,
            100.0 * recipe.balance
        ),
        format!(
            "optimiser     {} on {}, {} rate of {}{averaged}",
            word(recipe.optimiser),
            word(recipe.loss),
            word(recipe.schedule),
            recipe.learning_rate
        ),
        format!("augmentation  {}", recipe.augmentation),
        format!("prediction    {}", if recipe.flips { "the mean of four mirror images" } else { "one pass" }),
    ]
    .join("\n")
}
