//! One binary mask for each structure, as TotalSegmentator writes them, merged into a label map of named classes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use lungaug_core::Voxels;
use lungaug_io::{At, Fault, Format, ReadOptions, Result, Segment, Space, merge_segments, read};

use super::mapped;
use crate::file_names::{SEPARATORS, entries, file_name, is_image_file, pairing_stem, split_mask_suffix};
use crate::{Case, ScanFiles, Target};

/// A binary mask of one structure.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Structure {
    /// The name of its class.
    pub name: String,
    /// Its file.
    pub path: PathBuf,
}

/// The masks in a folder, each named after its file. A file, and a folder of DICOM files, holds none.
pub fn structures_in(folder: &Path) -> Vec<Structure> {
    let is_mask = |path: &PathBuf| is_image_file(path) && Format::of(path) != Format::Dicom;
    entries(folder).into_iter().filter(is_mask).map(|path| Structure { name: pairing_stem(&path), path }).collect()
}

/// Gives each structure that has no label yet one from 1, in alphabetical order.
pub fn name_structures(structures: &[Structure], options: &mut ReadOptions) -> Result<(), Fault> {
    let mut names: Vec<&str> = structures.iter().map(|structure| structure.name.as_str()).collect();
    names.sort();
    names.dedup();
    options.adopt(names.into_iter().map(|name| (None, name)))
}

/// One label map on an image's grid, with the names of its labels.
pub fn merge_structures(
    structures: &[Structure],
    shape: [usize; 3],
    space: &Space,
    options: &ReadOptions,
) -> Result<(Voxels<'static, u8>, BTreeMap<u8, String>)> {
    let folder = structures[0].path.parent().unwrap_or(Path::new(""));
    let mut named = options.clone();
    name_structures(structures, &mut named).at(folder)?;
    let unmapped = ReadOptions { map: Vec::new(), ..named.clone() };

    // Structures that do not overlap share a layer, so memory does not grow with their number.
    let mut layers: Vec<Voxels<u8>> = Vec::new();
    let mut segments = Vec::new();
    for Structure { name, path } in structures {
        let mask = read(path, &ReadOptions::default())?.labels_on(shape, space, &unmapped).at(path)?;
        let values: Vec<u8> = mask.distinct().into_iter().filter(|&value| value != 0).collect();
        if values.len() > 1 {
            let cause = format!("its image has several masks, so each must be binary, but this one holds {values:?}");
            return Err(Fault::content(format!("{cause}; list one label map for each image")).at(path));
        }
        let has_room = |layer: &Voxels<u8>| layer.values().iter().zip(mask.values()).all(|(&a, &b)| a == 0 || b == 0);
        let layer = layers.iter().position(has_room).unwrap_or(layers.len());
        layers.resize_with(layers.len().max(layer + 1), || Voxels::filled(shape, 0));
        let label = named.scheme.label_of(name).expect("every structure was given a label");
        for (held, &value) in layers[layer].values_mut().iter_mut().zip(mask.values()) {
            *held = if value != 0 { label } else { *held };
        }
        segments.push(Segment { name: name.clone(), label, layer });
    }
    let merged = merge_segments(&layers, &segments, &named).at(folder)?;
    let table: [u8; 256] = std::array::from_fn(|label| mapped(label as u8, &options.map));
    Ok((merged.map(|label| table[usize::from(label)]), named.scheme.names))
}

/// Where a CSV lists an image once for each of its masks, joins those rows into one case.
pub fn join_repeated_images(cases: Vec<Case>) -> Result<Vec<Case>, Fault> {
    let mut rows_by_image = HashMap::<_, Vec<&Case>>::new();
    for case in cases.iter().filter(|case| case.roi.is_none() && case.class().is_none()) {
        rows_by_image.entry((&case.image, &case.series)).or_default().push(case);
    }
    if rows_by_image.values().all(|rows| rows.iter().all(|row| row.target == rows[0].target)) {
        return Ok(cases);
    }
    // Masks that are named after their image are told apart by their folders.
    let stems_differ = |rows: &Vec<&Case>| {
        let names: Vec<String> = rows.iter().map(|row| structure_of(row, false).name).collect();
        names.iter().enumerate().all(|(index, name)| !name.is_empty() && !names[..index].contains(name))
    };
    let by_folder = !rows_by_image.values().all(stems_differ);

    let mut joined = Vec::new();
    for case in &cases {
        let Some(rows) = rows_by_image.get(&(&case.image, &case.series)).filter(|_| case.roi.is_none()) else {
            joined.push(case.clone());
            continue;
        };
        if let Some(other) = rows.iter().find(|row| row.split != case.split || row.patient != case.patient) {
            return Err(Fault::content(format!(
                "{} and {} give one image different masks, and different patients or splits; make them agree",
                case.place(),
                other.place()
            )));
        }
        if rows[0].line == case.line {
            let structures = rows.iter().map(|row| structure_of(row, by_folder)).collect();
            joined.push(Case { target: Target::Structures(structures), ..case.clone() });
        }
    }
    check_names_recur(&joined).map(|()| joined)
}

/// The same for a cohort, if the masks of its repeated images are all binary. Whole label maps are measured one by one.
pub fn join_binary_masks(scans: Vec<ScanFiles>) -> Result<Vec<ScanFiles>, Fault> {
    let mut masks_by_image = HashMap::<_, BTreeSet<&PathBuf>>::new();
    for scan in &scans {
        masks_by_image.entry((&scan.image, &scan.series)).or_default().extend(&scan.label);
    }
    let mut repeated = masks_by_image.values().filter(|masks| masks.len() > 1).flatten().peekable();
    let is_binary = |path: &&PathBuf| {
        let plain = ReadOptions::default();
        let labels = read(path, &plain).ok().and_then(|mask| mask.labels(&plain).ok());
        labels.is_some_and(|labels| labels.distinct().iter().filter(|&&label| label != 0).count() <= 1)
    };
    if repeated.peek().is_none() || !repeated.all(is_binary) {
        return Ok(scans);
    }
    let (with_masks, without): (Vec<_>, Vec<_>) = scans.into_iter().partition(|scan| scan.label.is_some());
    let regions: HashMap<PathBuf, PathBuf> =
        with_masks.iter().filter_map(|scan| Some((scan.image.clone(), scan.regions.clone()?))).collect();
    let as_case = |(row, scan): (u64, ScanFiles)| Case {
        line: Some(row),
        series: scan.series,
        lungs: scan.lungs,
        ..Case::new(scan.image, Target::Mask(scan.label.unwrap_or_default()))
    };
    let joined = join_repeated_images((1..).zip(with_masks).map(as_case).collect())?;
    let files_of = |case: &Case| ScanFiles { regions: regions.get(&case.image).cloned(), ..case.scan_files() };
    Ok(joined.iter().map(files_of).chain(without).collect())
}

/// A row's mask, named after its folder, or after what its name adds to the image's and the patient's.
fn structure_of(row: &Case, by_folder: bool) -> Structure {
    let path = row.mask_files()[0].to_owned();
    if by_folder {
        return Structure { name: file_name(path.parent().unwrap_or(&path)).to_lowercase(), path };
    }
    let stem = pairing_stem(&path);
    let known_parts = [pairing_stem(&row.image), row.patient.to_lowercase()];
    let without = |part: &String| {
        let after = stem.strip_prefix(part).filter(|rest| rest.is_empty() || rest.starts_with(SEPARATORS));
        after.or_else(|| stem.strip_suffix(part).filter(|rest| rest.ends_with(SEPARATORS)))
    };
    let name = known_parts.iter().find_map(without).unwrap_or(&stem).trim_matches(SEPARATORS);
    let is_only_a_suffix = |(rest, suffix): &(&str, &str)| !rest.is_empty() && !suffix.starts_with("lung");
    let name = split_mask_suffix(name).filter(is_only_a_suffix).map_or(name, |(rest, _)| rest);
    Structure { name: name.to_owned(), path }
}

/// Fails unless the structures' names recur across images. Otherwise each image would have classes of its own.
fn check_names_recur(cases: &[Case]) -> Result<(), Fault> {
    let structures: Vec<Structure> = cases.iter().flat_map(|case| case.scan_files().structures).collect();
    let mut names: Vec<&str> = structures.iter().map(|structure| structure.name.as_str()).collect();
    names.sort();
    names.dedup();
    // A name that every image has leaves at most this many distinct names.
    let too_few_recur = cases.len() > 1 && names.len() > structures.len() - cases.len() + 1;
    if too_few_recur || names.len() < 2 {
        return Err(Fault::content(
            "it lists images with several masks, whose names do not say which structure each is; name them alike for \
             every image, such as p1/lung.nii.gz and p1/lesion.nii.gz, or list one label map for each image",
        ));
    }
    Ok(())
}
