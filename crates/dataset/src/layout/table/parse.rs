//! From the text of a CSV, as people and spreadsheets save it, to its header and rows.

use std::path::Path;

use csv::{ReaderBuilder, StringRecord, Trim};
use lungaug_io::{Fault, read_text, unquoted};

use super::columns::{self, Column, OtherColumn};

/// How many rows of titles and notes may stand above the header.
const MAX_TITLE_ROWS: usize = 50;

pub struct Table {
    header: Vec<String>,
    /// What each column holds, where that is known.
    pub columns: Vec<Option<Column>>,
    pub rows: Vec<Row>,
}

pub struct Row {
    /// Its line in the file, from 1.
    pub line: u64,
    cells: StringRecord,
}

impl Table {
    pub fn read(path: &Path) -> Result<Self, Fault> {
        let text = read_text(path)?.replace("\r\n", "\n").replace('\r', "\n");
        // Each attempt is a separator and the fewest columns of a header. A lone `image` may be a title, so it comes
        // last.
        let attempts = [(b',', 2), (b';', 2), (b'\t', 2), (b'|', 2), (b',', 1)];
        let found = attempts.into_iter().find_map(|(separator, min_columns)| split_rows(&text, separator, min_columns));
        let (header, rows) = found.ok_or_else(|| {
            Fault::content("no row names the columns; start with a header such as `image,label,patient,split`")
        })?;
        let header: Vec<String> = header.iter().map(String::from).collect();
        Ok(Self { columns: columns::by_heading(&header)?, header, rows })
    }

    pub fn has(&self, column: Column) -> bool {
        self.columns.contains(&Some(column))
    }

    /// A cell, unless it is empty or the table has no such column.
    pub fn optional<'a>(&self, row: &'a Row, column: Column) -> Option<&'a str> {
        let index = self.columns.iter().position(|found| *found == Some(column))?;
        row.cells.get(index).filter(|cell| !cell.is_empty()).map(unquoted)
    }

    /// A cell, or `None` if the table has no such column. An empty cell is an error.
    pub fn required<'a>(&self, row: &'a Row, column: Column) -> Result<Option<&'a str>, String> {
        let Some(index) = self.columns.iter().position(|found| *found == Some(column)) else { return Ok(None) };
        let fault = || format!("its `{}` is empty; fill it in, or remove the row", self.header[index]);
        self.optional(row, column).map(Some).ok_or_else(fault)
    }

    pub fn check_width(&self, row: &Row) -> Result<(), String> {
        if row.cells.iter().skip(self.header.len()).any(|cell| !cell.is_empty()) {
            return Err("it has more cells than the header; put quotes around a cell that holds the separator".into());
        }
        Ok(())
    }

    /// The columns that have no meaning yet.
    pub fn other_columns(&self) -> Vec<OtherColumn> {
        let column = |index: usize| {
            let cell = |row: &Row| (row.line, row.cells.get(index).unwrap_or_default().to_owned());
            OtherColumn { index, heading: self.header[index].clone(), cells: self.rows.iter().map(cell).collect() }
        };
        (0..self.header.len()).filter(|&index| self.columns[index].is_none()).map(column).collect()
    }
}

/// The first row that names an `image` column, and the entries after it.
fn split_rows(text: &str, separator: u8, min_columns: usize) -> Option<(StringRecord, Vec<Row>)> {
    let mut builder = ReaderBuilder::new();
    let reader =
        builder.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All).from_reader(text.as_bytes());
    // The reader skips empty lines, and gives the position before them.
    let line_of = |at: &csv::Position| {
        at.line() + text[at.byte() as usize..].bytes().take_while(|&byte| byte == b'\n').count() as u64
    };
    let mut rows =
        reader.into_records().flatten().map(|cells| Row { line: cells.position().map_or(0, line_of), cells });
    let is_header = |row: &Row| {
        row.cells.len() >= min_columns && row.cells.iter().any(|cell| Column::of(cell) == Some(Column::Image))
    };
    let header = rows.by_ref().take(MAX_TITLE_ROWS).find(is_header)?.cells;
    let is_entry = |row: &Row| {
        let is_blank = row.cells.iter().all(str::is_empty);
        !is_blank && row.cells != header && !row.cells[0].starts_with("# ")
    };
    let entries = rows.filter(is_entry).collect();
    Some((header, entries))
}

/// A number as a spreadsheet may write it. A comma is a decimal mark, since no number here reaches thousands.
pub fn number(text: &str) -> Option<f64> {
    text.trim().replace(',', ".").replace('\u{2212}', "-").parse::<f64>().ok().filter(|number| number.is_finite())
}

/// A whole number from 0 to 255.
pub fn label_number(text: &str) -> Option<u8> {
    number(text).filter(|number| f64::from(*number as u8) == *number).map(|number| number as u8)
}
