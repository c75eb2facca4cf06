//! The CSV that lists a data set, as people and spreadsheets save it.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use csv::{ReaderBuilder, StringRecord, Trim};

use super::{Case, DataSet, Split, Target};
use crate::Fault;

const MOST_BYTES: u64 = 256 << 20;
/// How many rows of titles and notes may stand above the header.
const MOST_TITLE_ROWS: usize = 50;

#[derive(Clone, Copy, PartialEq)]
enum Column {
    Image,
    Label,
    Class,
    Lungs,
    Patient,
    Split,
}

const HEADINGS: [(Column, &[&str]); 6] = [
    (Column::Image, &["image", "images"]),
    (Column::Label, &["label", "labels", "mask", "masks"]),
    (Column::Class, &["class"]),
    (Column::Lungs, &["lungs", "lung", "lungmask"]),
    (Column::Patient, &["patient", "patients", "patientid", "subject", "subjectid"]),
    (Column::Split, &["split", "splits"]),
];

fn plain(heading: &str) -> String {
    heading.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn column_of(heading: &str) -> Option<Column> {
    let heading = plain(heading);
    HEADINGS.iter().find(|(_, names)| names.contains(&heading.as_str())).map(|found| found.0)
}

struct Row<'a> {
    line: u64,
    cells: StringRecord,
    columns: &'a [Option<Column>],
}

impl Row<'_> {
    /// The cell, or `None` if the table has no such column. A cell that is empty is an error.
    fn required(&self, column: Column) -> Result<Option<&str>, Fault> {
        match self.optional(column) {
            None if self.columns.contains(&Some(column)) => {
                Err(self
                    .fault(format!("its `{}` is empty; fill it in, or remove the row", HEADINGS[column as usize].1[0])))
            }
            cell => Ok(cell),
        }
    }

    fn optional(&self, column: Column) -> Option<&str> {
        self.cells.get(self.columns.iter().position(|found| *found == Some(column))?).filter(|cell| !cell.is_empty())
    }

    fn fault(&self, message: String) -> Fault {
        Fault::content(format!("line {}: {message}", self.line))
    }
}

pub fn read(path: &Path) -> Result<DataSet, Fault> {
    let mut bytes = Vec::new();
    if std::fs::File::open(path)?.take(MOST_BYTES + 1).read_to_end(&mut bytes)? as u64 > MOST_BYTES {
        return Err(Fault::content(format!("it is over {} MB; give the CSV that lists the images", MOST_BYTES >> 20)));
    }
    let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&bytes);
    if is_garbled {
        return Err(Fault::content("it is not UTF-8 text; save the list of images as \"CSV UTF-8\""));
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (header, records) = find_header(&text)?;
    let columns = columns(&header)?;
    let is_entry = |cells: &StringRecord| {
        cells.iter().any(|cell| !cell.is_empty()) && *cells != header && !cells[0].starts_with('#')
    };
    let rows: Vec<Row> = records
        .filter(|(_, cells)| is_entry(cells))
        .map(|(line, cells)| Row { line, cells, columns: &columns })
        .collect();
    if rows.is_empty() {
        return Err(Fault::content("it lists no images; add a row for each"));
    }

    let names = class_names(&rows)?;
    let folder = path.parent().unwrap_or(Path::new(""));
    let cases = rows.iter().map(|row| case(row, folder, &names)).collect::<Result<_, _>>()?;
    Ok(DataSet { path: path.to_owned(), cases, names, drawn_split: !columns.contains(&Some(Column::Split)) })
}

/// The first row that names an `image` column under any usual separator, and the rows after it with their lines.
fn find_header(text: &str) -> Result<(StringRecord, impl Iterator<Item = (u64, StringRecord)>), Fault> {
    let with_separator = |separator: u8| {
        let mut builder = ReaderBuilder::new();
        let reader =
            builder.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All).from_reader(text.as_bytes());
        // The reader skips empty lines, and gives the position before them.
        let line = |at: &csv::Position| {
            at.line() + text[at.byte() as usize..].bytes().take_while(|&byte| byte == b'\n').count() as u64
        };
        let mut records = reader.into_records().flatten().map(move |cells| (cells.position().map_or(0, line), cells));
        let is_header =
            |cells: &StringRecord| cells.len() > 1 && cells.iter().any(|cell| column_of(cell) == Some(Column::Image));
        let (_, header) = records.by_ref().take(MOST_TITLE_ROWS).find(|(_, cells)| is_header(cells))?;
        Some((header, records))
    };
    let found = [b',', b';', b'\t', b'|'].into_iter().find_map(with_separator);
    found.ok_or_else(|| {
        Fault::content("no row names the columns; start with a header such as `image,label,patient,split`")
    })
}

fn columns(header: &StringRecord) -> Result<Vec<Option<Column>>, Fault> {
    let columns: Vec<_> = header.iter().map(column_of).collect();
    for (column, names) in HEADINGS {
        let count = columns.iter().filter(|found| **found == Some(column)).count();
        // Passing over a misspelt `patient` or `split` would mix the splits in silence.
        let is_slip = |heading: &&str| column_of(heading).is_none() && lungaug_core::is_slip(&plain(heading), names[0]);
        if count > 1 {
            return Err(Fault::content(format!("two columns both stand for `{}`; rename or remove one", names[0])));
        } else if let Some(heading) = header.iter().find(is_slip).filter(|_| count == 0) {
            return Err(Fault::content(format!(
                "the column `{heading}` looks like `{}`; spell it so, or rename it",
                names[0]
            )));
        }
    }
    if columns.contains(&Some(Column::Label)) == columns.contains(&Some(Column::Class)) {
        return Err(Fault::content(
            "it needs either a `label` column of masks or a `class` column for whole ROIs, and not both",
        ));
    }
    Ok(columns)
}

/// A label as a spreadsheet may write it, such as `2` or `2.0`.
fn label_number(text: &str) -> Option<u8> {
    text.replace(',', ".")
        .parse::<f64>()
        .ok()
        .filter(|number| f64::from(*number as u8) == *number)
        .map(|number| number as u8)
}

/// Classes that are words get the labels from 1, in alphabetical order.
fn class_names(rows: &[Row]) -> Result<Vec<(u8, String)>, Fault> {
    let classes = || rows.iter().filter_map(|row| row.optional(Column::Class));
    if classes().all(|class| label_number(class).is_some()) {
        return Ok(Vec::new());
    }
    let names: BTreeSet<String> = classes().map(str::to_lowercase).collect();
    if names.len() > 254 || classes().any(|class| label_number(class).is_some()) {
        return Err(Fault::content(
            "its `class` column must hold either numbers from 0 to 255 or up to 254 names, not a mixture",
        ));
    }
    Ok((1..=u8::MAX).zip(names).collect())
}

fn case(row: &Row, folder: &Path, names: &[(u8, String)]) -> Result<Case, Fault> {
    if row.cells.iter().skip(row.columns.len()).any(|cell| !cell.is_empty()) {
        return Err(
            row.fault("it has more cells than the header; put quotes around a cell that holds the separator".into())
        );
    }
    let file = |cell: &str| -> PathBuf { folder.join(cell.replace('\\', "/")) };
    let label = |class: &str| {
        names.iter().find(|(_, name)| *name == class.to_lowercase()).map(|found| found.0).or(label_number(class))
    };
    let target = match row.required(Column::Label)? {
        Some(mask) => Target::Mask(file(mask)),
        None => Target::Class(row.required(Column::Class)?.and_then(label).unwrap_or_default()),
    };
    Ok(Case {
        line: row.line,
        image: row.required(Column::Image)?.map(file).unwrap_or_default(),
        target,
        lungs: row.optional(Column::Lungs).map(file),
        patient: row.required(Column::Patient)?.map(str::to_owned),
        split: row
            .required(Column::Split)?
            .map_or(Ok(Split::Train), str::parse)
            .map_err(|message| row.fault(message))?,
    })
}
