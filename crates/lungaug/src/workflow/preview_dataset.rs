//! `preview` on a data set: a contact sheet of augmented training cases.

use std::collections::BTreeMap;
use std::path::Path;

use lungaug_core::Seed;
use lungaug_dataset::{Case, DataSet, Split};
use lungaug_io::{Outputs, ReadOptions, Scan};
use lungaug_report::{Sheet, Tile, View};

use super::augment_dataset::CasePartners;
use super::preview::{check_is_png, most_labelled_slice, tile};
use super::{Augmentation, DEFAULT_MEMORY, Destination, Written, condense_warnings};
use crate::Result;

const COLUMNS: usize = 8;
/// The number of rows for images with label maps, which belong to no single class.
const MASK_ROWS: usize = 3;
const MAX_CLASSES: usize = 32;
const TILE_SIDE: usize = 176;

/// Draws a contact sheet of a data set's training cases, each put through the pipeline once: a row of ROIs for each
/// class, or slices with their outlines.
pub fn preview_dataset(
    dataset: &Path,
    read_options: &ReadOptions,
    augmentation: &Augmentation,
    destination: &Destination,
) -> Result<Written> {
    check_is_png(destination)?;
    let data = DataSet::open(dataset, read_options)?;
    let seed = augmentation.seed.unwrap_or_else(Seed::entropy);
    let (outputs, name) = Outputs::file(&destination.path, destination.replace, data.files())?;
    let training = data.split(Split::Train)?;
    let only_rois = training.iter().all(|case| case.class().is_some());
    let groups = select_by_class(&training);
    let cases = groups.concat();
    let partners = CasePartners::new(&data, training);

    let draw = |index: usize, scan: Scan| -> Result<_> {
        let case = cases[index];
        let augmented = augmentation.pipeline.apply(scan.sample, Some(&partners), Seed::new(seed).index(index as u64));
        let sample = augmented.map_err(|error| partners.pipeline_error(case, &error))?.sample;
        let slice = sample.slice(most_labelled_slice(&sample));
        Ok((tile(&slice, caption(case, &data.read_options)), scan.warnings))
    };
    let mut tiles = vec![None; cases.len()];
    let mut warnings = Vec::new();
    for (index, result) in data.load_each(&cases, DEFAULT_MEMORY, draw) {
        let (tile, scan_warnings) = result??;
        tiles[index] = Some(tile);
        warnings.extend(scan_warnings);
    }
    if only_rois {
        use_common_window(&mut tiles);
    }

    let mut tiles = tiles.into_iter();
    let row_lengths = groups.iter().flat_map(|group| group.chunks(COLUMNS)).map(<[_]>::len);
    let rows = row_lengths.map(|length| tiles.by_ref().take(length).collect()).collect();
    let pipeline = augmentation.pipeline.to_string();
    let is_augmented = pipeline != "identity";
    let title =
        if is_augmented { format!("Training cases through {pipeline} (seed {seed})") } else { "Training cases".into() };
    let sheet = Sheet { title, rows, names: data.scheme().names.clone().into_iter().collect() };
    let files = vec![outputs.bytes(name, sheet.png(TILE_SIDE))?];
    outputs.commit()?;
    Ok(Written { files, seed: is_augmented.then_some(seed), warnings: condense_warnings(warnings) })
}

/// The cases to show, evenly spaced through the data set: a group of those with label maps, then one for each class.
fn select_by_class<'a>(cases: &[&'a Case]) -> Vec<Vec<&'a Case>> {
    let mut by_class = BTreeMap::<Option<u8>, Vec<&Case>>::new();
    for case in cases {
        by_class.entry(case.class()).or_default().push(case);
    }
    let mut groups = Vec::new();
    for (class, members) in by_class.into_iter().take(MAX_CLASSES) {
        let rows = if class.is_some() { 1 } else { MASK_ROWS };
        let count = members.len().min(rows * COLUMNS);
        groups.push((0..count).map(|position| members[position * members.len() / count]).collect());
    }
    groups
}

/// Files are often named after patients, so a caption gives only the case's class and its line in the CSV.
fn caption(case: &Case, read_options: &ReadOptions) -> String {
    let class_name = |label| read_options.scheme.names.get(&label).cloned().unwrap_or_else(|| format!("class {label}"));
    let class = case.class().map(class_name);
    let line = case.line.map(|line| format!("line {line}"));
    class.into_iter().chain(line).collect::<Vec<_>>().join(", ")
}

/// Gives all tiles one grey window. With a window each, dense and aerated ROIs would look alike.
fn use_common_window(tiles: &mut [Option<Tile>]) {
    let window_of = |tile: &Tile| if let View::Grey(window) = tile.view { Some(window) } else { None };
    let union = |[low, high]: [f32; 2], [other_low, other_high]: [f32; 2]| [low.min(other_low), high.max(other_high)];
    let Some(window) = tiles.iter().flatten().filter_map(window_of).reduce(union) else { return };
    for tile in tiles.iter_mut().flatten() {
        tile.view = View::Grey(window);
    }
}
