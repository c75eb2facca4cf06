//! The CSV that lists a data set, as people and spreadsheets save it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use csv::{ReaderBuilder, StringRecord, Trim};
use lungaug_core::params::{Length, Unit};

use crate::{Case, Cohort, DataSet, Roi, ScanFiles, Split, Target, split};
use lungaug_io::{Fault, ReadOptions};

/// How many rows of titles and notes may stand above the header.
const MOST_TITLE_ROWS: usize = 50;
const USUAL_ROI: Length = Length { value: 20.0, unit: Unit::Pixels };

#[derive(Clone, Copy, PartialEq)]
enum Column {
    Image,
    Label,
    Class,
    Lungs,
    Patient,
    Split,
    Series,
    Size,
    X,
    Y,
    Z,
    Xmm,
    Ymm,
    Zmm,
}

const HEADINGS: [(Column, &[&str]); 14] = [
    (Column::Image, &["image", "images", "imagepath"]),
    (Column::Label, &["label", "labels", "mask", "masks", "labelpath", "maskpath"]),
    (Column::Class, &["class"]),
    (Column::Lungs, &["lungs", "lung", "lungmask"]),
    (Column::Patient, &["patient", "patients", "patientid", "subject", "subjectid"]),
    (Column::Split, &["split", "splits"]),
    (Column::Series, &["series"]),
    (Column::Size, &["size"]),
    (Column::X, &["x"]),
    (Column::Y, &["y"]),
    (Column::Z, &["z"]),
    (Column::Xmm, &["xmm"]),
    (Column::Ymm, &["ymm"]),
    (Column::Zmm, &["zmm"]),
];

fn plain(heading: &str) -> String {
    heading.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn column_of(heading: &str) -> Option<Column> {
    let heading = plain(heading);
    HEADINGS.iter().find(|(_, names)| names.contains(&heading.as_str())).map(|found| found.0)
}

/// What each column holds, where its heading is known.
type Columns = Arc<[Option<Column>]>;

struct Row {
    line: u64,
    cells: StringRecord,
    columns: Columns,
}

impl Row {
    fn fault(&self, message: &str) -> Fault {
        Fault::content(format!("line {}: {message}", self.line))
    }

    /// The cell, or `None` if the table has no such column. A cell that is empty is an error.
    fn required(&self, column: Column) -> Result<Option<&str>, String> {
        match self.optional(column) {
            None if self.columns.contains(&Some(column)) => {
                Err(format!("its `{}` is empty; fill it in, or remove the row", HEADINGS[column as usize].1[0]))
            }
            cell => Ok(cell),
        }
    }

    fn optional(&self, column: Column) -> Option<&str> {
        self.cells
            .get(self.columns.iter().position(|found| *found == Some(column))?)
            .filter(|cell| !cell.is_empty())
            .map(lungaug_io::unquoted)
    }

    fn number(&self, column: Column) -> Result<Option<f64>, String> {
        let parse = |cell| number(cell).ok_or_else(|| format!("`{cell}` is not a number; write it as 12 or -3.5"));
        self.optional(column).map(parse).transpose()
    }

    fn roi(&self) -> Result<Option<Roi>, String> {
        let centre = |[x, y, z]: [Column; 3]| match (self.number(x)?, self.number(y)?) {
            (Some(x), Some(y)) => Ok(Some(([x, y], self.number(z)?))),
            (None, None) => Ok(None),
            _ => Err("its ROI has only one of x and y; give both".to_owned()),
        };
        let (centre, in_millimetres) =
            match (centre([Column::X, Column::Y, Column::Z])?, centre([Column::Xmm, Column::Ymm, Column::Zmm])?) {
                (None, None) => return Ok(None),
                (Some(_), Some(_)) => {
                    return Err("its ROI has a centre in voxels and one in millimetres; keep one".into());
                }
                (Some(centre), None) => (centre, false),
                (None, Some(centre)) => (centre, true),
            };
        let size = self.optional(Column::Size).map_or(Ok(USUAL_ROI), |cell| {
            let lower = cell.to_lowercase();
            let (digits, unit) = lower
                .strip_suffix("mm")
                .map_or((lower.trim_end_matches("px"), Unit::Pixels), |digits| (digits, Unit::Millimetres));
            let value = number(digits.trim()).filter(|&value| value > 0.0);
            value
                .map(|value| Length { value, unit })
                .ok_or_else(|| format!("`{cell}` is not a size; write it as 20 or 15mm"))
        })?;
        Ok(Some(Roi { centre, in_millimetres, size }))
    }

    /// The files that it lists.
    fn member(&self, folder: &Path) -> Result<ScanFiles, String> {
        if self.cells.iter().skip(self.columns.len()).any(|cell| !cell.is_empty()) {
            return Err("it has more cells than the header; put quotes around a cell that holds the separator".into());
        }
        let file = |cell: &str| -> PathBuf { folder.join(cell.replace('\\', "/")) };
        Ok(ScanFiles {
            image: self.required(Column::Image)?.map(file).unwrap_or_default(),
            series: self
                .optional(Column::Series)
                .map(|cell| label_number(cell).map_or(cell.to_owned(), |number| number.to_string())),
            label: self.optional(Column::Label).map(file),
            lungs: self.optional(Column::Lungs).map(file),
        })
    }

    fn case(&self, folder: &Path, class: Option<u8>) -> Result<Case, String> {
        let ScanFiles { image, series, label, lungs } = self.member(folder)?;
        self.required(Column::Class)?;
        self.required(Column::Label)?;
        let target = label.map_or(Target::Class(class.unwrap_or_default()), Target::Mask);
        Ok(Case {
            line: Some(self.line),
            series,
            roi: self.roi()?,
            lungs,
            patient: self.required(Column::Patient)?.unwrap_or_default().to_owned(),
            split: self.required(Column::Split)?.map_or(Ok(Split::Train), str::parse)?,
            ..Case::new(image, target)
        })
    }
}

fn rows_of(path: &Path) -> Result<(Columns, Vec<Row>), Fault> {
    let text = lungaug_io::read_text(path)?.replace("\r\n", "\n").replace('\r', "\n");
    let (header, records) = find_header(&text)?;
    let columns: Columns = columns(&header)?.into();
    let is_entry = |cells: &StringRecord| {
        cells.iter().any(|cell| !cell.is_empty()) && *cells != header && !cells[0].starts_with("# ")
    };
    let row = |(line, cells)| Row { line, cells, columns: columns.clone() };
    let rows = records.filter(|(_, cells)| is_entry(cells)).map(row).collect();
    Ok((columns, rows))
}

impl Cohort {
    /// Adds the scans of a CSV, which need no labels.
    pub(crate) fn add_table(&mut self, path: &Path) -> Result<(), Fault> {
        for row in rows_of(path)?.1 {
            match row.member(path.parent().unwrap_or(Path::new(""))) {
                Ok(member) => self.members.push(member),
                Err(message) => self.problems.push(row.fault(&message).at(path)),
            }
        }
        Ok(())
    }
}

pub fn read(data: &mut DataSet) -> Result<(), Fault> {
    let (columns, rows) = rows_of(&data.path)?;
    if columns.contains(&Some(Column::Label)) == columns.contains(&Some(Column::Class)) {
        return Err(Fault::content(
            "it needs either a `label` column of masks or a `class` column for whole ROIs, and not both",
        ));
    }
    let mut classes =
        class_labels(&mut data.read_options, rows.iter().filter_map(|row| row.optional(Column::Class)))?.into_iter();
    for row in &rows {
        match row
            .case(data.path.parent().unwrap_or(Path::new("")), row.optional(Column::Class).and_then(|_| classes.next()))
        {
            Ok(case) => data.cases.push(case),
            Err(message) => data.problems.push(row.fault(&message).at(&data.path)),
        }
    }
    data.drawn_split = !columns.contains(&Some(Column::Split));
    if data.drawn_split && !columns.contains(&Some(Column::Patient)) {
        split::name_patients(&mut data.cases);
    }
    Ok(())
}

/// The first row that names an `image` column under any usual separator, and the rows after it with their lines.
fn find_header(text: &str) -> Result<(StringRecord, impl Iterator<Item = (u64, StringRecord)>), Fault> {
    let with_separator = |(separator, least_cells): (u8, usize)| {
        let mut builder = ReaderBuilder::new();
        let reader =
            builder.delimiter(separator).has_headers(false).flexible(true).trim(Trim::All).from_reader(text.as_bytes());
        // The reader skips empty lines, and gives the position before them.
        let line = |at: &csv::Position| {
            at.line() + text[at.byte() as usize..].bytes().take_while(|&byte| byte == b'\n').count() as u64
        };
        let mut records = reader.into_records().flatten().map(move |cells| (cells.position().map_or(0, line), cells));
        let is_header = |cells: &StringRecord| {
            cells.len() >= least_cells && cells.iter().any(|cell| column_of(cell) == Some(Column::Image))
        };
        let (_, header) = records.by_ref().take(MOST_TITLE_ROWS).find(|(_, cells)| is_header(cells))?;
        Some((header, records))
    };
    // A lone `image` may be a title, so it is the header only where there is no other.
    let found = [(b',', 2), (b';', 2), (b'\t', 2), (b'|', 2), (b',', 1)].into_iter().find_map(with_separator);
    found.ok_or_else(|| {
        Fault::content("no row names the columns; start with a header such as `image,label,patient,split`")
    })
}

fn columns(header: &StringRecord) -> Result<Vec<Option<Column>>, Fault> {
    let columns: Vec<_> = header.iter().map(column_of).collect();
    for (column, names) in HEADINGS {
        let count = columns.iter().filter(|found| **found == Some(column)).count();
        // Passing over a misspelt `patient` or `split` would mix the splits in silence.
        let is_slip = |heading: &&str| {
            names[0].len() > 4 && column_of(heading).is_none() && lungaug_core::is_slip(&plain(heading), names[0])
        };
        if count > 1 {
            return Err(Fault::content(format!("two columns both stand for `{}`; rename or remove one", names[0])));
        } else if let Some(heading) = header.iter().find(is_slip).filter(|_| count == 0) {
            return Err(Fault::content(format!(
                "the column `{heading}` looks like `{}`; spell it so, or rename it",
                names[0]
            )));
        }
    }
    Ok(columns)
}

/// A number as a spreadsheet may write it. A comma is a decimal mark, since no number here reaches thousands.
fn number(text: &str) -> Option<f64> {
    text.replace(',', ".").replace('\u{2212}', "-").parse::<f64>().ok().filter(|number| number.is_finite())
}

pub fn label_number(text: &str) -> Option<u8> {
    number(text).filter(|number| f64::from(*number as u8) == *number).map(|number| number as u8)
}

/// The label of each class. Numbers stand for themselves. Words that have no label yet get one from 1, by the alphabet.
pub fn class_labels<'a>(
    read_options: &mut ReadOptions,
    classes: impl Iterator<Item = &'a str> + Clone,
) -> Result<Vec<u8>, Fault> {
    let mut words: Vec<String> =
        classes.clone().filter(|class| label_number(class).is_none()).map(str::to_lowercase).collect();
    let has_numbers = words.len() < classes.clone().count();
    words.sort();
    words.dedup();
    if let Some(word) = words.iter().find(|word| has_numbers && read_options.scheme.label_of(word).is_none()) {
        return Err(Fault::content(format!(
            "its classes are numbers from 0 to 255, but one is `{word}`; use numbers or names throughout"
        )));
    }
    read_options.adopt(words.iter().map(|word| (None, word.as_str())))?;
    Ok(classes
        .map(|class| label_number(class).or_else(|| read_options.scheme.label_of(class)).unwrap_or_default())
        .collect())
}
