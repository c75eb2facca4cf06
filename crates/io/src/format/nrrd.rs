//! NRRD, with the segments of 3D Slicer's .seg.nrrd.

use std::io::Write;
use std::path::Path;

use lungaug_core::{Geometry, Voxels};

use super::fields::{Fields, Storage, joined, padded};
use crate::labels::to_labels;
use crate::raw::{Raw, shape_of};
use crate::space::{no_orientation, normal, steps};
use crate::{DataType, Fault, Image, Segment, Space, Values, gzip};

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

pub fn header(path: &Path) -> Result<Fields, Fault> {
    Fields::read(path, ':', str::is_empty)
}

pub fn segments(path: &Path) -> Result<Vec<Segment>, Fault> {
    segments_of(&header(path)?)
}

fn segments_of(fields: &Fields) -> Result<Vec<Segment>, Fault> {
    let mut numbers: Vec<usize> =
        fields.keys().filter_map(|key| key.strip_prefix("segment")?.strip_suffix("_name")?.parse().ok()).collect();
    numbers.sort();
    let segment = |number: usize| {
        let key = |name: &str| format!("segment{number}_{name}");
        // Before layers were shared, each segment had its own, with the value 1.
        let layer = fields.numbers(&[&key("layer")])?.and_then(|layer| layer.first().copied()).unwrap_or(number);
        let label = fields.numbers(&[&key("labelvalue")])?.and_then(|label| label.first().copied()).unwrap_or(1);
        Ok(Segment { name: fields.required(&key("name"))?.to_owned(), label, layer })
    };
    numbers.into_iter().map(segment).collect()
}

pub fn read(path: &Path) -> Result<Image, Fault> {
    let fields = header(path)?;
    let mut sizes: Vec<usize> = fields
        .numbers(&["sizes"])?
        .ok_or_else(|| Fault::content("it is not an NRRD file; check its name against its contents"))?;
    let name = fields.required("type")?.to_lowercase();
    let is_named = |known: &&str| [*known, &format!("{known}_t"), &format!("{known} int")].contains(&name.as_str());
    let element = TYPES
        .iter()
        .find(|(names, _)| names.iter().any(is_named))
        .ok_or_else(|| Fault::damaged(format!("its type is `{name}`")))?
        .1;
    let is_compressed = match fields.required("encoding")?.to_lowercase().as_str() {
        "raw" => false,
        "gzip" | "gz" => true,
        other => {
            return Err(Fault::content(format!(
                "its encoding is {other}, which is not supported; save it as raw or gzip"
            )));
        }
    };

    let segments = segments_of(&fields)?;
    let first_word = |key: &str| fields.text(key).and_then(|text| text.split_whitespace().next());
    let is_listed = first_word("spacedirections") == Some("none")
        || first_word("kinds").is_some_and(|kind| !["domain", "space", "???"].contains(&kind));
    let layers = if is_listed && sizes.len() > 2 { sizes.remove(0) } else { 1 };
    if layers != 1 && segments.is_empty() {
        return Err(Fault::content(format!(
            "it holds {layers} values a voxel, as colour or several volumes do; save one volume a file"
        )));
    }
    let (shape, space) = (shape_of(&sizes)?, space(&fields)?);
    let big_endian = fields.text("endian").is_some_and(|order| order.eq_ignore_ascii_case("big"));
    let raw = Raw { shape: [shape[0], shape[1], shape[2].saturating_mul(layers)], element, big_endian };
    let skipped =
        |key: &str| Ok::<i64, Fault>(fields.numbers(&[key])?.and_then(|count| count.first().copied()).unwrap_or(0));
    let storage = Storage {
        is_compressed,
        skipped_lines: skipped("lineskip")?.max(0) as u64,
        skipped_bytes: skipped("byteskip")?,
    };
    let beside = fields.text("datafile").map(str::to_owned);
    let voxels = fields.data(path, beside.as_deref(), storage, raw)?;

    let mut image = Image { segments, ..Image::new(voxels, element).placed(space) };
    if layers > 1 {
        let layer = |layer: usize| {
            Voxels::new(shape, image.voxels.values()[layer..].iter().step_by(layers).copied().collect::<Vec<_>>())
        };
        (image.layers, image.voxels) =
            ((1..layers).map(|index| to_labels(&layer(index), &[])).collect::<Result<_, _>>()?, layer(0));
    }
    image.warnings.extend((image.space.geometry.direction.is_none() && shape[0] > 1).then(no_orientation));
    Ok(image)
}

fn space(fields: &Fields) -> Result<Space, Fault> {
    let unit = match fields.text("spaceunits").and_then(|units| units.split('"').nth(1)) {
        Some("m") => 1000.0,
        Some("cm") => 10.0,
        Some("um" | "micron" | "microns") => 0.001,
        _ => 1.0,
    };
    let name = fields.text("space").unwrap_or_default().to_lowercase();
    let signs = match name.trim_end_matches("-time") {
        "left-posterior-superior" | "lps" => Some([unit, unit, unit]),
        "right-anterior-superior" | "ras" => Some([-unit, -unit, unit]),
        "left-anterior-superior" | "las" => Some([unit, -unit, unit]),
        _ => None,
    };
    let Some(numbers) = fields.numbers::<f64>(&["spacedirections"])? else {
        let spacings = fields
            .numbers::<f64>(&["spacings"])?
            .map(|mm| mm.into_iter().filter(|mm| mm.is_normal()).map(f64::abs).collect::<Vec<_>>());
        let spacing = spacings.filter(|mm| mm.len() >= 2).map(|mm| padded(&mm, 1.0)).map(|[x, y, z]| [z, y, x]);
        return Ok(Geometry { spacing, ..Geometry::default() }.into());
    };
    let to_lps = |vector: &[f64]| [0, 1, 2].map(|i| padded(vector, 0.0)[i] * signs.unwrap_or([unit; 3])[i]);
    let axes: Vec<[f64; 3]> = numbers.chunks(if numbers.len() == 4 { 2 } else { 3 }).map(to_lps).collect();
    let [x, y, ..] = axes[..] else { return Err(Fault::damaged("it has fewer than two directions")) };
    let origin = fields.numbers::<f64>(&["spaceorigin"])?.filter(|origin| origin.iter().all(|mm| !mm.is_nan()));
    let space = Space::from_steps(
        [axes.get(2).copied().unwrap_or_else(|| normal(x, y)), y, x],
        Some(to_lps(&origin.unwrap_or_default())),
    )?;
    Ok(if signs.is_some() { space } else { Geometry { spacing: space.geometry.spacing, ..Geometry::default() }.into() })
}

pub fn write(mut out: impl Write, values: &Values, geometry: &Geometry) -> Result<(), Fault> {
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
    writeln!(out, "endian: little\nencoding: gzip\n")?;
    // One member, since pynrrd stops after the first.
    Ok(gzip::write(out, &[], &values.bytes(false), usize::MAX)?)
}
