//! NRRD, with the segments of 3D Slicer's .seg.nrrd.

use std::io::Write;
use std::path::Path;

use lungaug_core::{Geometry, Voxels, Warning};

use super::fields::{Fields, Storage, joined, padded};
use crate::data_type::{DataType, Float};
use crate::error::Fault;
use crate::gzip;
use crate::image::Image;
use crate::labels::to_labels;
use crate::raw::{Raw, shape_of};
use crate::segmentation::{NamedLabel, Segmentation};
use crate::segments::Segment;
use crate::space::{Space, complete_spacing, no_orientation, steps, unknown_spacing};
use crate::values::Values;
use crate::vector::{Vector, normal};

const TYPES: [(&[&str], DataType); 10] = [
    (&["uint8", "uchar", "unsigned char"], DataType::U8),
    (&["int8", "signed char"], DataType::I8),
    (&["uint16", "ushort", "unsigned short"], DataType::U16),
    (&["int16", "short", "signed short"], DataType::I16),
    (&["uint32", "uint", "unsigned int"], DataType::U32),
    (&["int32", "int", "signed int"], DataType::I32),
    (&["uint64", "ulonglong", "unsigned long long"], DataType::U64),
    (&["int64", "longlong", "long long", "signed long long"], DataType::I64),
    (&["float"], DataType::F32),
    (&["double"], DataType::F64),
];

/// Leads the keys of `key:=value` lines, which are free metadata, so that none can pass for a `field: value` line.
const METADATA: &str = ":=";

pub fn header(path: &Path) -> Result<Fields, Fault> {
    Fields::read(path, split_line, str::is_empty)
}

fn split_line(line: &str) -> Option<(String, &str)> {
    match line.split_once(METADATA) {
        Some((key, value)) if !key.contains(": ") => Some((format!("{METADATA}{key}"), value)),
        _ => line.split_once(':').map(|(field, value)| (field.to_owned(), value)),
    }
}

pub fn segments(path: &Path) -> Result<Vec<Segment>, Fault> {
    segments_of(&header(path)?)
}

fn segments_of(fields: &Fields) -> Result<Vec<Segment>, Fault> {
    let prefix = format!("{METADATA}segment");
    let mut numbers: Vec<usize> =
        fields.keys().filter_map(|key| key.strip_prefix(&prefix)?.strip_suffix("_name")?.parse().ok()).collect();
    numbers.sort();
    let segment = |number: usize| {
        let key = |name: &str| format!("{prefix}{number}_{name}");
        // In files of older versions of Slicer each segment has a layer of its own, with the value 1.
        let layer = fields.number(&key("layer"))?.unwrap_or(number);
        let label = fields.number(&key("labelvalue"))?.unwrap_or(1);
        Ok(Segment { name: fields.required(&key("name"))?.to_owned(), label, layer })
    };
    numbers.into_iter().map(segment).collect()
}

pub fn read<T: Float>(path: &Path) -> Result<Image<T>, Fault> {
    let fields = header(path)?;
    let mut sizes: Vec<usize> = fields
        .numbers(&["sizes"])?
        .ok_or_else(|| Fault::content("it is not an NRRD file; check its name against its contents"))?;
    let element = element(&fields)?;
    let storage = storage(&fields)?;
    let segments = segments_of(&fields)?;

    // The first axis may run over layers, and not through space.
    let first_word = |key: &str| fields.text(key).and_then(|text| text.split_whitespace().next());
    let is_layer_axis = first_word("spacedirections") == Some("none")
        || first_word("kinds").is_some_and(|kind| !["domain", "space", "???"].contains(&kind));
    let has_layers = is_layer_axis && sizes.len() > 2;
    let layers = if has_layers { sizes.remove(0) } else { 1 };
    if layers != 1 && segments.is_empty() {
        return Err(Fault::content(format!(
            "it holds {layers} values a voxel, as colour or several volumes do; save one volume a file"
        )));
    }
    let shape = shape_of(&sizes)?;
    let (space, spacing_warning) = match fields.numbers(&["spacedirections"])? {
        Some(directions) => space_from_directions(&fields, &directions, shape)?,
        None => space_from_spacings(&fields, usize::from(has_layers), shape)?,
    };
    let big_endian = fields.text("endian").is_some_and(|order| order.eq_ignore_ascii_case("big"));
    let raw = Raw { shape: [shape[0], shape[1], shape[2].saturating_mul(layers)], element, big_endian };

    let mut image = Image { segments, ..Image::new(fields.data::<T>(path, storage, raw)?, element) };
    if layers > 1 {
        let interleaved = image.voxels.values();
        let layer =
            |index: usize| Voxels::new(shape, interleaved[index..].iter().step_by(layers).copied().collect::<Vec<T>>());
        let labels = |index: usize| to_labels(&layer(index).map(|value| Into::<f64>::into(value) as f32), &[]);
        image.layers = (1..layers).map(labels).collect::<Result<_, _>>()?;
        image.voxels = layer(0);
    }
    let lacks_orientation = space.geometry.direction.is_none() && shape[0] > 1;
    Ok(image.with_header(space, spacing_warning.into_iter().chain(lacks_orientation.then(no_orientation))))
}

fn element(fields: &Fields) -> Result<DataType, Fault> {
    let name = fields.required("type")?.to_lowercase();
    let is_named = |known: &&str| [*known, &format!("{known}_t"), &format!("{known} int")].contains(&name.as_str());
    let found = TYPES.iter().find(|(names, _)| names.iter().any(is_named));
    found.map(|(_, element)| *element).ok_or_else(|| Fault::damaged(format!("its type is `{name}`")))
}

fn storage(fields: &Fields) -> Result<Storage, Fault> {
    let is_compressed = match fields.required("encoding")?.to_lowercase().as_str() {
        "raw" => false,
        "gzip" | "gz" => true,
        other => {
            let message = format!("its encoding is {other}, which is not supported; save it as raw or gzip");
            return Err(Fault::content(message));
        }
    };
    Ok(Storage {
        data_file: fields.text("datafile").map(str::to_owned),
        is_compressed,
        skipped_lines: fields.number::<i64>("lineskip")?.unwrap_or(0).max(0) as u64,
        skipped_bytes: fields.number("byteskip")?.unwrap_or(0),
    })
}

/// The millimetres in the unit that the field `key` names for `axis`.
fn millimetres_per_unit(fields: &Fields, key: &str, axis: usize) -> f64 {
    match fields.text(key).and_then(|units| units.split('"').nth(2 * axis + 1)) {
        Some("m") => 1000.0,
        Some("cm") => 10.0,
        Some("um" | "micron" | "microns") => 0.001,
        _ => 1.0,
    }
}

/// `spacings` has one number for each axis, and NaN where it is unknown. x is the axis `first`.
fn space_from_spacings(fields: &Fields, first: usize, shape: [usize; 3]) -> Result<(Space, Option<Warning>), Fault> {
    let Some(spacings) = fields.numbers::<f64>(&["spacings"])? else { return Ok((Space::default(), None)) };
    let along =
        |axis: usize| spacings.get(axis).map_or(f64::NAN, |mm| mm * millimetres_per_unit(fields, "units", axis));
    Ok(match complete_spacing([first + 2, first + 1, first].map(along), shape) {
        Ok(spacing) => (Space::from_spacing(Some(spacing)), None),
        Err(warning) => (Space::default(), Some(warning)),
    })
}

fn space_from_directions(
    fields: &Fields,
    directions: &[f64],
    shape: [usize; 3],
) -> Result<(Space, Option<Warning>), Fault> {
    let unit = millimetres_per_unit(fields, "spaceunits", 0);
    let name = fields.text("space").unwrap_or_default().to_lowercase();
    let signs = match name.trim_end_matches("-time") {
        "left-posterior-superior" | "lps" => Some([1.0, 1.0, 1.0]),
        "right-anterior-superior" | "ras" => Some([-1.0, -1.0, 1.0]),
        "left-anterior-superior" | "las" => Some([1.0, -1.0, 1.0]),
        _ => None,
    };
    let to_lps = |vector: &[f64]| [0, 1, 2].map(|i| padded(vector, 0.0)[i] * unit * signs.unwrap_or([1.0; 3])[i]);
    let axes: Vec<Vector> = directions.chunks(if directions.len() == 4 { 2 } else { 3 }).map(to_lps).collect();
    let [x, y, ..] = axes[..] else { return Err(Fault::damaged("it has fewer than two directions")) };
    let z = match axes.get(2).filter(|z| !z[0].is_nan()) {
        Some(&z) => z,
        None if shape[0] == 1 => normal(x, y),
        None => return Ok((Space::default(), Some(unknown_spacing("its header gives directions for two axes only")))),
    };
    let origin = fields.numbers::<f64>(&["spaceorigin"])?.filter(|origin| origin.iter().all(|mm| !mm.is_nan()));
    let space = Space::from_steps([z, y, x], Some(to_lps(&origin.unwrap_or_default())))?;
    // A space without an anatomical name gives only a spacing. An identity stays whole, to be known for a placeholder.
    let is_whole = signs.is_some() || space.geometry.is_identity();
    Ok((if is_whole { space } else { Space::from_spacing(space.geometry.spacing) }, None))
}

pub fn write(out: impl Write, values: &Values, geometry: &Geometry) -> Result<(), Fault> {
    write_with_metadata(out, values, geometry, "")
}

/// Writes a .seg.nrrd with all its segments in one layer.
pub fn write_segmentation(out: impl Write, segmentation: &Segmentation, geometry: &Geometry) -> Result<(), Fault> {
    let [last_z, last_y, last_x] = segmentation.labels.shape().map(|size| size - 1);
    let mut metadata = String::new();
    for (index, NamedLabel { label, name, colour }) in segmentation.segments.iter().enumerate() {
        let fields = [
            ("Color", joined(&colour.map(|byte| (f64::from(byte) / 255.0 * 1e6).round() / 1e6), " ")),
            ("ColorAutoGenerated", "0".into()),
            ("Extent", format!("0 {last_x} 0 {last_y} 0 {last_z}")),
            ("ID", format!("Segment_{label}")),
            ("LabelValue", label.to_string()),
            ("Layer", "0".into()),
            ("Name", name.clone()),
            ("NameAutoGenerated", "0".into()),
        ];
        metadata.extend(fields.map(|(key, value)| format!("Segment{index}_{key}:={value}\n")));
    }
    metadata += "Segmentation_ContainedRepresentationNames:=Binary labelmap|\n\
                 Segmentation_MasterRepresentation:=Binary labelmap\n\
                 Segmentation_ReferenceImageExtentOffset:=0 0 0\n";
    write_with_metadata(out, &Values::U8(segmentation.labels.borrowed()), geometry, &metadata)
}

/// `metadata` holds whole `key:=value` lines.
fn write_with_metadata(mut out: impl Write, values: &Values, geometry: &Geometry, metadata: &str) -> Result<(), Fault> {
    let [depth, height, width] = values.shape();
    let element = TYPES.iter().find(|(_, element)| *element == values.element()).map_or("", |found| found.0[0]);
    writeln!(
        out,
        "NRRD0004\ntype: {element}\ndimension: 3\nsizes: {width} {height} {depth}\nkinds: domain domain domain"
    )?;
    if let Some(steps) = steps(geometry) {
        let [z, y, x, origin] =
            [steps[0], steps[1], steps[2], geometry.origin.unwrap_or_default()].map(|vector| joined(&vector, ","));
        writeln!(out, "space: left-posterior-superior\nspace directions: ({x}) ({y}) ({z})\nspace origin: ({origin})")?;
    } else if let Some([z, y, x]) = geometry.spacing {
        writeln!(out, "spacings: {x} {y} {z}")?;
    }
    writeln!(out, "endian: little\nencoding: gzip\n{metadata}")?;
    // One member, since pynrrd stops after the first.
    Ok(gzip::write_one_member(out, &values.bytes(false))?)
}
