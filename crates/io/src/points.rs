//! 3D Slicer's point lists: .mrk.json, and the older .fcsv.

use std::path::Path;

use serde::Deserialize;

use crate::error::{At, Fault, Result};
use crate::text::read_text;

/// The columns of an .fcsv whose header does not list them.
const FCSV_COLUMNS: &str = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID";

/// The states of a point that has no position yet.
const UNPLACED: [&str; 3] = ["undefined", "preview", "missing"];

/// A point that was placed in a scan.
#[derive(Clone, Debug, PartialEq)]
pub struct Point {
    /// Its name, which Slicer calls its label.
    pub name: String,
    /// Its x, y and z in LPS millimetres.
    pub position: [f64; 3],
}

fn has_ending(path: &Path, ending: &str) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().to_lowercase().ends_with(ending))
}

/// Whether a file's name is that of a point list.
pub fn is_point_list(path: &Path) -> bool {
    has_ending(path, ".json") || has_ending(path, ".fcsv")
}

/// The points of a point list, of which there is at least one.
pub fn read_points(path: &Path) -> Result<Vec<Point>> {
    if !is_point_list(path) {
        return Err(Fault::content("it is not a point list; give 3D Slicer's .mrk.json or .fcsv").at(path));
    }
    let text = read_text(path).at(path)?;
    let points = if has_ending(path, ".fcsv") { from_fcsv(&text) } else { from_json(&text) }.at(path)?;
    if points.is_empty() {
        return Err(Fault::content("it holds no placed points; save a point list, and not a line or an ROI").at(path));
    }
    Ok(points)
}

/// The factors that turn coordinates into LPS. Older .fcsv files number the systems.
fn to_lps(system: &str) -> Result<[f64; 3], Fault> {
    match system.to_uppercase().as_str() {
        "RAS" | "0" => Ok([-1.0, -1.0, 1.0]),
        "LPS" | "1" => Ok([1.0; 3]),
        _ => Err(Fault::content(format!("its coordinate system is `{system}`; save it in LPS or RAS"))),
    }
}

#[derive(Deserialize)]
struct MarkupsFile {
    markups: Vec<Markup>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Markup {
    r#type: String,
    coordinate_system: Option<String>,
    /// A unit's symbol, or a coded concept that starts with it.
    coordinate_units: Option<serde_json::Value>,
    #[serde(default)]
    control_points: Vec<ControlPoint>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ControlPoint {
    #[serde(default)]
    label: String,
    /// Slicer writes an empty string for a point that is not placed.
    #[serde(default)]
    position: serde_json::Value,
    position_status: Option<String>,
}

fn from_json(text: &str) -> Result<Vec<Point>, Fault> {
    let not_markups = |error| Fault::content(format!("it is not a markups file ({error}); save it from 3D Slicer"));
    let file: MarkupsFile = serde_json::from_str(text).map_err(not_markups)?;
    let mut points = Vec::new();
    for markup in file.markups.into_iter().filter(|markup| markup.r#type == "Fiducial") {
        let signs = to_lps(markup.coordinate_system.as_deref().unwrap_or("LPS"))?;
        let unit = markup.coordinate_units.as_ref().map(|units| units.get(0).unwrap_or(units));
        if let Some(unit) = unit.filter(|&unit| unit != "mm") {
            return Err(Fault::content(format!("its coordinates are in {unit}; save them in millimetres")));
        }
        for point in markup.control_points {
            if !point.position_status.is_some_and(|status| UNPLACED.contains(&status.as_str())) {
                let position: [f64; 3] = serde_json::from_value(point.position).map_err(not_markups)?;
                points.push(Point { name: point.label, position: [0, 1, 2].map(|i| position[i] * signs[i]) });
            }
        }
    }
    Ok(points)
}

fn from_fcsv(text: &str) -> Result<Vec<Point>, Fault> {
    let mut reader = csv::ReaderBuilder::new();
    reader.has_headers(false).flexible(true).trim(csv::Trim::All);
    let rows = reader.from_reader(text.as_bytes()).into_records().flatten();
    let (comments, rows): (Vec<_>, Vec<_>) =
        rows.filter(|row| row.iter().any(|cell| !cell.is_empty())).partition(|row| row[0].starts_with('#'));
    let comments: Vec<String> = comments.iter().map(|row| Vec::from_iter(row).join(",")).collect();
    let setting = |key: &str| {
        let mut settings = comments.iter().filter_map(|comment| comment.trim_start_matches('#').split_once('='));
        let (_, value) = settings.find(|(found, _)| found.trim().eq_ignore_ascii_case(key))?;
        Some(value.trim().trim_end_matches(','))
    };
    // The two systems differ by a half turn that leaves most points inside the chest, so neither is assumed.
    let system = setting("CoordinateSystem").ok_or_else(|| {
        Fault::content("it does not state its coordinate system; add the line `# CoordinateSystem = LPS`, or RAS")
    })?;
    let signs = to_lps(system)?;
    let columns: Vec<&str> = setting("columns").unwrap_or(FCSV_COLUMNS).split(',').collect();

    let point = |(number, row): (usize, &csv::StringRecord)| {
        let cell = |heading: &str| row.get(columns.iter().position(|column| column.eq_ignore_ascii_case(heading))?);
        let mut position = [0.0; 3];
        for (axis, heading) in ["x", "y", "z"].into_iter().enumerate() {
            let mm = cell(heading).and_then(|text| text.parse::<f64>().ok()).filter(|mm| mm.is_finite());
            let fault = || format!("point {number} has no number as its {heading}; save it from 3D Slicer again");
            position[axis] = signs[axis] * mm.ok_or_else(|| Fault::content(fault()))?;
        }
        Ok(Point { name: cell("label").unwrap_or_default().to_owned(), position })
    };
    (1..).zip(&rows).map(point).collect()
}
