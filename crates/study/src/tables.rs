//! The results as tables of text, which a terminal, Markdown and the HTML report all show.

mod csv;
mod markdown;
mod robustness;

use lungaug_core::{Pipeline, counted};
use lungaug_metrics::Estimate;

use crate::{
    Arm, ClaimStatus, Comparison, Contrast, ContrastResult, Difference, Metric, PatientResult, StudyResults, Verdict,
};

const DIFFERENCE_HEADER: [&str; 4] = ["difference", "p", "p (Holm)", "verdict"];

/// A table of formatted cells. Its first two columns identify a row.
#[derive(Clone, Debug)]
pub struct TextTable {
    /// The table's caption.
    pub title: String,
    /// The heading of each column.
    pub header: Vec<String>,
    /// The cells of each row.
    pub rows: Vec<Vec<String>>,
}

impl TextTable {
    /// The table as plain text in aligned columns.
    pub fn aligned(&self) -> String {
        let lines = || [&self.header].into_iter().chain(&self.rows);
        let width = |column: usize| lines().map(|cells| cells[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..self.header.len()).map(width).collect();
        let mut text = format!("{}\n", self.title);
        for cells in lines() {
            let padded: String = cells.iter().zip(&widths).map(|(cell, &width)| format!("{cell:<width$}  ")).collect();
            text += padded.trim_end();
            text += "\n";
        }
        text
    }
}

impl Verdict {
    /// The verdict as tables write it.
    pub fn words(self) -> &'static str {
        match self {
            Self::Higher => "higher",
            Self::Lower => "lower",
            Self::CannotTell => "cannot tell",
        }
    }
}

impl ClaimStatus {
    /// The status as tables write it.
    pub fn word(self) -> &'static str {
        match self {
            Self::Held => "held",
            Self::Refuted => "refuted",
            Self::Undecided => "undecided",
        }
    }
}

impl Arm {
    /// The arm's pipeline as reports print it: on one line, and without its default parameters.
    pub fn pipeline_text(&self) -> String {
        match self.augmentation.parse::<Pipeline>() {
            Ok(pipeline) => pipeline.concise(),
            // The program may not link the crate of every step.
            Err(_) => self.augmentation.split_whitespace().collect::<Vec<_>>().join(" "),
        }
    }
}

impl Comparison {
    /// What is compared, such as "F1" or "F1 of emphysema".
    pub fn subject(&self) -> String {
        subject(self.score, self.class.as_deref())
    }
}

impl StudyResults {
    /// The table of the comparison with this index. Index 0 is the primary metric.
    pub fn table(&self, index: usize) -> TextTable {
        let comparison = &self.comparisons[index];
        let shows_published = index == 0 && self.arms.iter().any(|arm| arm.published.is_some());

        let mut header = vec![format!("training {}", self.size_unit)];
        header.extend(["arm", "validation", "test"].map(String::from));
        header.extend(DIFFERENCE_HEADER.map(String::from));
        if shows_published {
            header.push("published".into());
        }

        let mut rows = Vec::new();
        for (row, arm) in comparison.rows.iter().zip(self.arms.iter().cycle()) {
            let test = with_interval(row.test, |value| format!("{value:.3}"));
            let mut cells = vec![row.size.to_string(), row.arm.clone(), three_decimals(row.validation), test];
            let is_baseline = arm.name == self.arms[0].name;
            cells.extend(difference_cells(row.versus_baseline, if is_baseline { "baseline" } else { "" }));
            if shows_published {
                let is_largest_size = self.sizes.last() == Some(&row.size);
                cells.push(three_decimals(arm.published.filter(|_| is_largest_size)));
            }
            rows.push(cells);
        }
        TextTable { title: self.table_title(comparison), header, rows }
    }

    fn table_title(&self, comparison: &Comparison) -> String {
        let title = format!("Comparison of {}, paired by {}", comparison.subject(), comparison.unit.word());
        match self.trivial.get(&comparison.score) {
            Some(score) if comparison.class.is_none() => format!("{title} (a constant prediction scores {score:.3})"),
            _ => title,
        }
    }

    /// Each test patient's score under each arm, if the primary metric is kept by patient.
    pub fn patient_table(&self) -> Option<TextTable> {
        let size = counted(*self.sizes.last()?, &format!("training {}", self.size_unit));
        let row = |result: &PatientResult| {
            let tested_in = result.fold.map_or("test set".into(), |fold| format!("fold {fold}"));
            let scores = result.scores.iter().map(|&score| three_decimals(score));
            [result.patient.clone(), tested_in].into_iter().chain(scores).collect()
        };
        let arms = self.arms.iter().map(|arm| arm.name.clone());
        (!self.patients.is_empty()).then(|| TextTable {
            title: format!(
                "Test {} of each patient with {size}, as the mean over seeds",
                self.comparisons[0].subject()
            ),
            header: ["patient".into(), "tested in".into()].into_iter().chain(arms).collect(),
            rows: self.patients.iter().map(row).collect(),
        })
    }

    /// The table of the planned contrasts, if there are any.
    pub fn contrast_table(&self) -> Option<TextTable> {
        if self.contrasts.is_empty() {
            return None;
        }
        let mut table = TextTable {
            title: "Planned contrasts, at the largest training set size".into(),
            header: ["claim", "contrast"].into_iter().chain(DIFFERENCE_HEADER).map(String::from).collect(),
            rows: self.contrasts.iter().map(|result| self.contrast_row(result)).collect(),
        };
        if self.contrasts.iter().any(|result| result.status.is_some()) {
            table.header.extend(["true if", "the claim is"].map(String::from));
            for (cells, result) in table.rows.iter_mut().zip(&self.contrasts) {
                cells.extend([claimed_range(&result.contrast), result.status.map_or("", ClaimStatus::word).into()]);
            }
        }
        Some(table)
    }

    fn contrast_row(&self, result: &ContrastResult) -> Vec<String> {
        let contrast = &result.contrast;
        let subject = subject(contrast.score.unwrap_or(self.comparisons[0].score), contrast.class.as_deref());
        let reference = match &contrast.against {
            Some(other) => other.clone(),
            None => format!("itself with {}", counted(self.sizes[0], self.size_unit)),
        };
        let under = contrast.under.as_ref().map_or(String::new(), |pipeline| format!(" under {pipeline}"));
        let description =
            format!("{subject}{under}: {} against {reference}, paired by {}", contrast.arm, result.unit.word());
        let mut cells = vec![contrast.claim.clone(), description];
        cells.extend(difference_cells(result.difference, "not measured"));
        cells
    }
}

fn claimed_range(contrast: &Contrast) -> String {
    match (contrast.at_least, contrast.at_most) {
        (Some(least), Some(most)) => format!("{least:+} to {most:+}"),
        (Some(least), None) => format!("at least {least:+}"),
        (None, Some(most)) => format!("at most {most:+}"),
        (None, None) => String::new(),
    }
}

fn subject(metric: Metric, class: Option<&str>) -> String {
    match class {
        Some(class) => format!("{} of {class}", metric.name()),
        None => metric.name().into(),
    }
}

/// The cells under [`DIFFERENCE_HEADER`]. With no difference, `placeholder` takes the place of the verdict.
fn difference_cells(difference: Option<Difference>, placeholder: &str) -> [String; 4] {
    let Some(Difference { test, holm_p, verdict }) = difference else {
        return ["", "", "", placeholder].map(String::from);
    };
    let mean = with_interval(Some(test.difference), |value| format!("{value:+.3}"));
    [mean, p_value(test.p), p_value(holm_p), verdict.words().into()]
}

pub(crate) fn three_decimals(value: Option<f64>) -> String {
    value.map_or(String::new(), |value| format!("{value:.3}"))
}

fn p_value(p: Option<f64>) -> String {
    if p.is_some_and(|p| p < 0.001) { "< 0.001".into() } else { three_decimals(p) }
}

/// `mean [low, high]`, with each number written by `format`.
fn with_interval(estimate: Option<Estimate>, format: fn(f64) -> String) -> String {
    match estimate {
        None => String::new(),
        Some(Estimate { mean, interval: None, .. }) => format(mean),
        Some(Estimate { mean, interval: Some([low, high]), .. }) => {
            format!("{} [{}, {}]", format(mean), format(low), format(high))
        }
    }
}
