//! The CSV that lists a data set or a cohort.

mod columns;
mod parse;
mod points;

use std::path::{Path, PathBuf};

use columns::Column;
pub use columns::OtherColumn;
use lungaug_core::params::{Length, Unit};
use lungaug_io::{Error, Fault, ReadOptions};
pub use parse::label_number;
use parse::{Row, Table, number};

use super::Listing;
use crate::labels::{join_binary_masks, join_repeated_images};
use crate::{Case, Roi, ScanFiles, Split, Target, patients};

const DEFAULT_ROI_SIZE: Length = Length { value: 20.0, unit: Unit::Pixels };

/// Lists the cases of the CSV at `listing.path`.
pub fn read(listing: &mut Listing) -> Result<(), Fault> {
    let mut table = Table::read(&listing.path)?;
    points::find_column(&mut table);
    let names_classes_by_points = table.has(Column::Points) && !table.has(Column::Label) && !table.has(Column::Class);
    if table.has(Column::Label) == table.has(Column::Class) && !names_classes_by_points {
        return Err(Fault::content(
            "it needs either a `label` column of masks or a `class` column for whole ROIs, and not both",
        ));
    }
    if !table.has(Column::Split)
        && let Some(index) = columns::find_split_column(&table.other_columns())?
    {
        table.columns[index] = Some(Column::Split);
    }
    if !table.has(Column::Patient)
        && let Some(index) = columns::find_patient_column(&table.other_columns())
    {
        table.columns[index] = Some(Column::Patient);
    }
    let names_patients = table.has(Column::Patient);
    if !names_patients && let Some(index) = columns::find_case_column(&table.other_columns()) {
        table.columns[index] = Some(Column::Patient);
    }

    let mut cases = Vec::new();
    let mut classes = Vec::new();
    for row in &table.rows {
        let case = case(&table, row, folder_of(&listing.path)).map_err(|text| row_error(&listing.path, row, &text));
        let class = table.optional(row, Column::Class).map(str::to_owned);
        let found = match table.optional(row, Column::Points) {
            Some(_) => case.and_then(|case| points::cases(&table, row, &listing.path, case, class)),
            None => case.map(|case| vec![(case, class)]),
        };
        for (case, class) in found.map_err(|error| listing.problems.push(error)).unwrap_or_default() {
            classes.extend(class);
            cases.push(case);
        }
    }
    let labels = class_labels(&mut listing.options, &classes.iter().map(String::as_str).collect::<Vec<_>>())?;
    for (case, label) in cases.iter_mut().filter(|case| case.class().is_some()).zip(labels) {
        case.target = Target::Class(label);
    }
    listing.cases.extend(cases);
    listing.cases = join_repeated_images(std::mem::take(&mut listing.cases))?;
    listing.states_split = table.has(Column::Split);
    if !names_patients {
        listing.other_columns = table.other_columns();
    }
    Ok(())
}

/// The scans of a CSV, which need no labels, and the errors of the rows that cannot be read.
pub fn scans(path: &Path) -> Result<(Vec<ScanFiles>, Vec<Error>), Fault> {
    let mut table = Table::read(path)?;
    points::find_column(&mut table);
    let mut scans = Vec::new();
    let mut problems = Vec::new();
    for row in &table.rows {
        match scan_files(&table, row, folder_of(path)) {
            Ok(files) => scans.push(files),
            Err(text) => problems.push(row_error(path, row, &text)),
        }
    }
    Ok((join_binary_masks(scans)?, problems))
}

fn folder_of(table: &Path) -> &Path {
    table.parent().unwrap_or(Path::new(""))
}

fn row_error(table: &Path, row: &Row, text: &str) -> Error {
    Fault::content(format!("line {}: {text}", row.line)).at(table)
}

fn listed_file(folder: &Path, cell: &str) -> PathBuf {
    folder.join(cell.replace('\\', "/"))
}

fn scan_files(table: &Table, row: &Row, folder: &Path) -> Result<ScanFiles, String> {
    table.check_width(row)?;
    let file = |cell: &str| listed_file(folder, cell);
    // A spreadsheet may write series 2 as 2.0.
    let series = |cell: &str| label_number(cell).map_or(cell.to_owned(), |number| number.to_string());
    Ok(ScanFiles {
        series: table.optional(row, Column::Series).map(series),
        label: table.optional(row, Column::Label).map(file),
        lungs: table.optional(row, Column::Lungs).map(file),
        regions: table.optional(row, Column::Regions).map(file),
        ..ScanFiles::new(table.required(row, Column::Image)?.map(file).unwrap_or_default())
    })
}

/// A row's case. The label of its class is left at 0, since it depends on the classes of all rows.
fn case(table: &Table, row: &Row, folder: &Path) -> Result<Case, String> {
    let files = scan_files(table, row, folder)?;
    table.required(row, Column::Class)?;
    if table.required(row, Column::Label)?.is_none() && !table.has(Column::Class) {
        table.required(row, Column::Points)?;
    }
    let patient = table.required(row, Column::Patient)?.unwrap_or_default();
    patients::check_id(patient)?;
    let target = files.label.map_or(Target::Class(0), Target::Mask);
    Ok(Case {
        line: Some(row.line),
        series: files.series,
        roi: roi(table, row)?,
        lungs: files.lungs,
        patient: patient.to_owned(),
        split: table.required(row, Column::Split)?.map_or(Ok(Split::Train), str::parse)?,
        ..Case::new(files.image, target)
    })
}

fn roi(table: &Table, row: &Row) -> Result<Option<Roi>, String> {
    let coordinate = |column: Column| {
        let parse = |cell| number(cell).ok_or_else(|| format!("`{cell}` is not a number; write it as 12 or -3.5"));
        table.optional(row, column).map(parse).transpose()
    };
    let centred = |[x, y, z]: [Column; 3], in_millimetres: bool| match (coordinate(x)?, coordinate(y)?) {
        (Some(x), Some(y)) => Ok(Some(Roi { x, y, z: coordinate(z)?, in_millimetres, size: roi_size(table, row)? })),
        (None, None) => Ok(None),
        _ => Err("its ROI has only one of x and y; give both".to_owned()),
    };
    let in_voxels = centred([Column::X, Column::Y, Column::Z], false)?;
    let in_millimetres = centred([Column::XMillimetres, Column::YMillimetres, Column::ZMillimetres], true)?;
    if in_voxels.is_some() && in_millimetres.is_some() {
        return Err("its ROI has a centre in voxels and one in millimetres; keep one".into());
    }
    Ok(in_voxels.or(in_millimetres))
}

fn roi_size(table: &Table, row: &Row) -> Result<Length, String> {
    let Some(cell) = table.optional(row, Column::Size) else { return Ok(DEFAULT_ROI_SIZE) };
    let lower = cell.to_lowercase();
    let (digits, unit) = match lower.strip_suffix("mm") {
        Some(digits) => (digits, Unit::Millimetres),
        None => (lower.trim_end_matches("px"), Unit::Pixels),
    };
    let value = number(digits).filter(|&value| value > 0.0);
    value.map(|value| Length { value, unit }).ok_or_else(|| format!("`{cell}` is not a size; write it as 20 or 15mm"))
}

/// The label of each class. A number stands for itself, unless the options map it. Names that have no label yet get
/// one from 1, in alphabetical order.
pub fn class_labels(options: &mut ReadOptions, classes: &[&str]) -> Result<Vec<u8>, Fault> {
    let mut names: Vec<String> =
        classes.iter().filter(|class| label_number(class).is_none()).map(|class| class.to_lowercase()).collect();
    let has_numbers = names.len() < classes.len();
    names.sort();
    names.dedup();
    if let Some(name) = names.iter().find(|name| has_numbers && options.scheme.label_of(name).is_none()) {
        return Err(Fault::content(format!(
            "its classes are numbers from 0 to 255, but one is `{name}`; use numbers or names throughout"
        )));
    }
    options.adopt(names.iter().map(|name| (None, name.as_str())))?;
    let label = |class: &&str| match label_number(class) {
        Some(number) => crate::labels::mapped(number, &options.map),
        None => options.scheme.label_of(class).unwrap_or_default(),
    };
    Ok(classes.iter().map(label).collect())
}
