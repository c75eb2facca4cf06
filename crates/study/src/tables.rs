//! The results as rows of text, for a terminal, Markdown, a page or a spreadsheet.

use lungaug_core::counted;
use lungaug_io::csv_text;
use lungaug_metrics::Estimate;

use crate::{Comparison, ContrastResult, Difference, Results, Row, Verdict};

/// A table whose first two columns name its rows.
#[derive(Clone, Debug)]
pub struct TextTable {
    /// What it shows.
    pub title: String,
    /// The heading of each column.
    pub header: Vec<String>,
    /// The cells.
    pub rows: Vec<Vec<String>>,
}

fn figure(value: Option<f64>) -> String {
    value.map_or(String::new(), |value| format!("{value:.3}"))
}

fn with_interval(estimate: Option<Estimate>, show: fn(f64) -> String) -> String {
    let ends = |[low, high]: [f64; 2]| format!(" [{}, {}]", show(low), show(high));
    estimate.map_or(String::new(), |found| show(found.mean) + &found.interval.map_or(String::new(), ends))
}

impl Verdict {
    /// In words.
    pub fn words(self) -> &'static str {
        ["higher", "lower", "cannot tell"][self as usize]
    }
}

const DIFFERENCE: [&str; 4] = ["difference", "p", "Holm's p", "verdict"];

fn difference_cells(difference: Option<Difference>, otherwise: &str) -> [String; 4] {
    let p = |p: Option<f64>| if p.is_some_and(|p| p < 0.001) { "< 0.001".into() } else { figure(p) };
    [
        with_interval(difference.map(|found| found.test.difference), |value| format!("{value:+.3}")),
        p(difference.and_then(|found| found.test.p)),
        p(difference.and_then(|found| found.holm_p)),
        difference.map_or(otherwise, |found| found.verdict.words()).into(),
    ]
}

impl Comparison {
    /// Its score and its class, in words.
    pub fn subject(&self) -> String {
        self.score.name().to_owned() + &self.class.as_ref().map_or(String::new(), |class| format!(" of {class}"))
    }
}

impl Results {
    /// The table of the comparison with this index.
    pub fn table(&self, index: usize) -> TextTable {
        let comparison = &self.comparisons[index];
        let has_published = index == 0 && self.arms.iter().any(|arm| arm.published.is_some());
        let cells = |(row, arm): (&Row, &crate::Arm)| {
            let scores = [figure(row.validation), with_interval(row.test, |value| format!("{value:.3}"))];
            let otherwise = if arm.name == self.arms[0].name { "baseline" } else { "" };
            let published = figure(arm.published.filter(|_| self.sizes.last() == Some(&row.size)));
            let cells = [row.size.to_string(), row.arm.clone()].into_iter().chain(scores);
            cells
                .chain(difference_cells(row.versus_baseline, otherwise))
                .chain(has_published.then_some(published))
                .collect()
        };
        let header = [self.size_unit, "arm", "validation", "test"].into_iter().chain(DIFFERENCE);
        let trivial = self.trivial.get(&comparison.score).filter(|_| comparison.class.is_none());
        let trivial = trivial.map_or(String::new(), |score| format!(" (one class everywhere scores {score:.3})"));
        TextTable {
            title: format!("By {}{trivial}, paired by {}", comparison.subject(), comparison.unit.word()),
            header: header.chain(has_published.then_some("published")).map(String::from).collect(),
            rows: comparison.rows.iter().zip(self.arms.iter().cycle()).map(cells).collect(),
        }
    }

    /// The table of the planned contrasts, if there are any.
    pub fn contrast_table(&self) -> Option<TextTable> {
        let cells = |ContrastResult { contrast, unit, difference }: &ContrastResult| {
            let score = contrast.score.unwrap_or(self.comparisons[0].score).name();
            let class = contrast.class.as_ref().map_or(String::new(), |class| format!(" of {class}"));
            let other = contrast
                .against
                .clone()
                .unwrap_or_else(|| format!("itself at {}", counted(self.sizes[0], self.size_unit)));
            let what = format!("{score}{class}: {} against {other}, paired by {}", contrast.arm, unit.word());
            [contrast.claim.clone(), what].into_iter().chain(difference_cells(*difference, "not measured")).collect()
        };
        (!self.contrasts.is_empty()).then(|| TextTable {
            title: "Planned contrasts, at the largest size".into(),
            header: ["claim", "contrast"].into_iter().chain(DIFFERENCE).map(String::from).collect(),
            rows: self.contrasts.iter().map(cells).collect(),
        })
    }

    /// Every comparison as one CSV, with figures in full.
    pub fn csv(&self) -> Vec<u8> {
        let header = "score,class,unit,size,arm,augmentation,pairs,validation,test,test_low,test_high,\
                      difference,difference_low,difference_high,t,p,holm_p,verdict";
        let spread = |estimate: Option<Estimate>| {
            let [low, high] = [0, 1].map(|end| Some(estimate?.interval?[end]));
            [estimate.map(|found| found.mean), low, high]
        };
        let mut rows = vec![header.split(',').map(String::from).collect::<Vec<_>>()];
        for Comparison { score, class, unit, rows: own } in &self.comparisons {
            for (Row { size, validation, test, values, versus_baseline: found, .. }, arm) in
                own.iter().zip(self.arms.iter().cycle())
            {
                let (size, pairs) = (size.to_string(), values.len().to_string());
                let names = [
                    score.word(),
                    class.as_deref().unwrap_or(""),
                    unit.word(),
                    &size,
                    &arm.name,
                    &arm.augmentation,
                    &pairs,
                ];
                let tests = found.map_or([None; 3], |found| [found.test.t, found.test.p, found.holm_p]);
                let figures =
                    [&[*validation][..], &spread(*test), &spread(found.map(|found| found.test.difference)), &tests]
                        .concat();
                let figures =
                    figures.into_iter().map(|figure| figure.map_or(String::new(), |figure| figure.to_string()));
                let verdict = found.map_or("", |found| found.verdict.words());
                rows.push(names.map(String::from).into_iter().chain(figures).chain([verdict.into()]).collect());
            }
        }
        csv_text(rows)
    }

    /// The whole as Markdown.
    pub fn markdown(&self) -> String {
        let paragraphs = self.notes.iter().chain(&self.conclusions).map(|text| escaped(text));
        let tables = [self.table(0)]
            .into_iter()
            .chain(self.contrast_table())
            .chain((1..self.comparisons.len()).map(|index| self.table(index)));
        let best = format!(
            "The pipeline of that arm:\n\n    {}",
            self.best.augmentation.split_whitespace().collect::<Vec<_>>().join(" ")
        );
        let parts = [format!("# {}", escaped(&self.title))]
            .into_iter()
            .chain(paragraphs)
            .chain([best, escaped(&self.method())]);
        parts.chain(tables.map(|table| table.markdown())).collect::<Vec<_>>().join("\n\n") + "\n"
    }
}

/// Text that Markdown shows as it is, on one line.
fn escaped(text: &str) -> String {
    let escape = |letter: char| match letter {
        '\\' | '`' | '*' | '_' | '[' | '<' | '|' | '&' | '#' | '~' | '$' => format!("\\{letter}"),
        '\n' | '\r' => " ".into(),
        _ => letter.into(),
    };
    text.chars().map(escape).collect()
}

impl TextTable {
    fn markdown(&self) -> String {
        let line = |cells: &Vec<String>| {
            let shown = |(column, cell): (usize, &String)| if column < 2 { escaped(cell) } else { cell.clone() };
            format!("| {} |", cells.iter().enumerate().map(shown).collect::<Vec<_>>().join(" | "))
        };
        let rule = format!("|---|---|{}", "--:|".repeat(self.header.len() - 2));
        let lines: Vec<String> = [line(&self.header), rule].into_iter().chain(self.rows.iter().map(line)).collect();
        format!("## {}\n\n{}", escaped(&self.title), lines.join("\n"))
    }

    /// In aligned columns.
    pub fn aligned(&self) -> String {
        let lines = || [&self.header].into_iter().chain(&self.rows);
        let width = |column: usize| lines().map(|cells| cells[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..self.header.len()).map(width).collect();
        let line = |cells: &Vec<String>| {
            let padded: String = cells.iter().zip(&widths).map(|(cell, &width)| format!("{cell:<width$}  ")).collect();
            padded.trim_end().to_owned() + "\n"
        };
        format!("{}\n{}", self.title, lines().map(line).collect::<String>())
    }
}
