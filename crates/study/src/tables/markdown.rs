//! `results.md`: the findings, the methods and every table.

use crate::{StudyResults, TextTable};

/// The columns at the start of a table that hold names. The rest hold numbers.
const NAME_COLUMNS: usize = 2;

impl StudyResults {
    /// The results as a Markdown document.
    pub fn markdown(&self) -> String {
        let mut blocks = vec![format!("# {}", escaped(&self.title))];
        blocks.extend(self.notes.iter().chain(&self.caveats).chain(&self.conclusions).map(|text| escaped(text)));
        blocks.push(format!("The pipeline of that arm:\n\n    {}", self.best.pipeline_text()));
        blocks.push(escaped(&self.method()));

        let mut tables = vec![self.table(0)];
        tables.extend(self.contrast_table());
        tables.extend(self.perturbation_table());
        tables.extend(self.agreement_table());
        tables.extend(self.patient_table());
        tables.extend((1..self.comparisons.len()).map(|index| self.table(index)));
        blocks.extend(tables.iter().map(markdown_table));
        blocks.join("\n\n") + "\n"
    }
}

fn markdown_table(table: &TextTable) -> String {
    let alignments = format!("|{}{}", "---|".repeat(NAME_COLUMNS), "--:|".repeat(table.header.len() - NAME_COLUMNS));
    let mut lines = vec![markdown_row(&table.header, table.header.len()), alignments];
    lines.extend(table.rows.iter().map(|cells| markdown_row(cells, NAME_COLUMNS)));
    format!("## {}\n\n{}", escaped(&table.title), lines.join("\n"))
}

/// The first `name_count` cells may hold a user's text.
fn markdown_row(cells: &[String], name_count: usize) -> String {
    let (names, numbers) = cells.split_at(name_count);
    let cells: Vec<String> = names.iter().map(|name| escaped(name)).chain(numbers.iter().cloned()).collect();
    format!("| {} |", cells.join(" | "))
}

/// Escapes text so that Markdown shows it literally, on one line.
fn escaped(text: &str) -> String {
    let escape = |character: char| match character {
        '\\' | '`' | '*' | '_' | '[' | '<' | '|' | '&' | '#' | '~' | '$' => format!("\\{character}"),
        '\n' | '\r' => " ".into(),
        _ => character.into(),
    };
    text.chars().map(escape).collect()
}
