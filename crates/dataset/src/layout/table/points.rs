//! Rows that list a 3D Slicer point list, each point of which is the centre of an ROI.

use std::path::Path;

use lungaug_io::{Fault, Result, is_point_list, read_points};

use super::columns::Column;
use super::parse::{Row, Table};
use super::{folder_of, listed_file, roi_size, row_error};
use crate::{Case, Roi};

/// Point lists may also stand in the `label` column. A `points` column of anything else, such as scores, is not used.
pub fn find_column(table: &mut Table) {
    let lists_points = |table: &Table, column| {
        table.rows.iter().any(|row| table.optional(row, column).is_some_and(|cell| is_point_list(Path::new(cell))))
    };
    if lists_points(table, Column::Points) {
        return;
    }
    let labels_are_points = lists_points(table, Column::Label);
    for column in &mut table.columns {
        match column {
            Some(Column::Points) => *column = None,
            Some(Column::Label) if labels_are_points => *column = Some(Column::Points),
            _ => {}
        }
    }
}

/// The row's `case` once for each point, with the name of its class unless a mask labels it. That is the row's `class`,
/// or else the point's own name.
pub fn cases(
    table: &Table,
    row: &Row,
    csv: &Path,
    case: Case,
    class: Option<String>,
) -> Result<Vec<(Case, Option<String>)>> {
    if case.roi.is_some() {
        return Err(row_error(csv, row, "its ROI has both a centre and a point list; keep one"));
    }
    let size = roi_size(table, row).map_err(|text| row_error(csv, row, &text))?;
    let path = listed_file(folder_of(csv), table.optional(row, Column::Points).unwrap_or_default());
    let in_row = |error| Fault::Listed { line: row.line, error: Box::new(error) }.at(csv);
    let mut cases = Vec::new();
    for (number, point) in (1..).zip(read_points(&path).map_err(in_row)?) {
        let own_class = case.class().map(|_| class.as_deref().unwrap_or(without_counter(&point.name)));
        if own_class == Some("") {
            let text = format!("point {number} has no name; name it after its class, or add a `class` column");
            return Err(in_row(Fault::content(text).at(&path)));
        }
        let [x, y, z] = point.position;
        let roi = Roi { x, y, z: Some(z), in_millimetres: true, size };
        cases.push((Case { roi: Some(roi), ..case.clone() }, own_class.map(str::to_owned)));
    }
    Ok(cases)
}

/// Slicer names the points of the list `fibrosis` as `fibrosis-1`, `fibrosis-2` and so on.
fn without_counter(name: &str) -> &str {
    let name = name.trim();
    name.rsplit_once('-').filter(|(_, counter)| counter.parse::<u32>().is_ok()).map_or(name, |(class, _)| class)
}
