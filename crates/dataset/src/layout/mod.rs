//! The ways to lay out a data set. Each reader lists what the files state, and infers nothing.

mod challenge;
mod description;
mod folders;
mod table;

use std::path::{Path, PathBuf};

pub use description::listed_label_names;
use lungaug_io::{At, Error, Format, ReadOptions, Result};
pub use table::OtherColumn;
pub(crate) use table::scans as table_scans;

use crate::file_names::{LABEL_FOLDERS, child, file_name, image_folder, images_in, is_table, subfolders};
use crate::{Case, Split};

/// The ways to lay out a data set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    /// A CSV.
    Table,
    /// `images/` beside `labels/`, or a folder for each scan with its masks in `segmentations/`.
    Paired,
    /// A folder of ROIs for each class.
    Classes,
    /// nnU-Net v2's.
    Nnunet,
    /// The Medical Segmentation Decathlon's.
    Decathlon,
}

/// What the files of a data set state.
pub struct Listing {
    /// The CSV, or the folder.
    pub path: PathBuf,
    pub layout: Layout,
    /// A case whose patient is not stated has an empty one.
    pub cases: Vec<Case>,
    /// The user's options, with the label names that the files add.
    pub options: ReadOptions,
    /// Whether the cases' splits are stated.
    pub states_split: bool,
    /// The columns of a CSV that have no known meaning, unless one names the patients.
    pub other_columns: Vec<OtherColumn>,
    /// The entries that could not be listed.
    pub problems: Vec<Error>,
}

impl Listing {
    pub fn empty(path: &Path, layout: Layout, options: &ReadOptions) -> Self {
        Self {
            path: path.to_owned(),
            layout,
            cases: Vec::new(),
            options: options.clone(),
            states_split: false,
            other_columns: Vec::new(),
            problems: Vec::new(),
        }
    }
}

/// What a folder is recognised as, before it is read.
pub enum Arrangement {
    Table(PathBuf),
    /// nnU-Net's or the Decathlon's, with its `dataset.json`.
    Challenge(PathBuf),
    /// A folder for each split, each laid out alike.
    Splits(Vec<(Split, PathBuf)>),
    Paired,
    /// A folder for each scan, as TotalSegmentator's data has.
    ScanFolders,
    Classes,
}

pub fn recognise(folder: &Path) -> Option<Arrangement> {
    if let Some(index) = child(folder, &["index.csv"]) {
        return Some(Arrangement::Table(index));
    }
    let description = child(folder, &[description::FILE]);
    if let Some(description) = description.as_ref().filter(|_| folder.join("imagesTr").is_dir()) {
        return Some(Arrangement::Challenge(description.clone()));
    }
    if image_folder(folder).is_some() && child(folder, LABEL_FOLDERS).is_some() {
        return Some(Arrangement::Paired);
    }
    let subfolders = subfolders(folder);
    let as_split = |path: &PathBuf| Some((file_name(path).parse().ok()?, path.clone()));
    let splits: Vec<_> = subfolders.iter().filter_map(as_split).collect();
    if splits.len() >= 2 {
        return Some(Arrangement::Splits(splits));
    }
    if subfolders.iter().filter(|scan| folders::scan_with_structures(scan).is_some()).count() >= 2 {
        return Some(Arrangement::ScanFolders);
    }
    // The folders of a DICOM study are series, and those of a cohort hold volumes: only pictures are taken as ROIs.
    let holds_rois = |class: &&PathBuf| images_in(class).iter().any(|path| !Format::of(path).holds_geometry());
    if subfolders.iter().filter(holds_rois).count() >= 2 {
        return Some(Arrangement::Classes);
    }
    description.map(Arrangement::Challenge)
}

/// Lists a CSV, or a folder in any layout.
pub fn read(path: &Path, options: &ReadOptions) -> Result<Listing> {
    let arrangement =
        if path.metadata().at(path)?.is_dir() { recognise(path) } else { Some(Arrangement::Table(path.to_owned())) };
    let mut listing = Listing::empty(path, Layout::Table, options);
    add_description(path, &mut listing.options)?;
    match arrangement {
        Some(Arrangement::Table(table)) => {
            listing.path.clone_from(&table);
            table::read(&mut listing).at(&table)?;
        }
        Some(Arrangement::Challenge(description)) => challenge::read(&mut listing, &description).at(&description)?,
        Some(Arrangement::Splits(splits)) => folders::read_splits(&mut listing, &splits)?,
        _ => folders::read(&mut listing, path)?,
    }
    Ok(listing)
}

/// Adds the label names of the `dataset.json` in a folder or beside a CSV, if there is one.
pub fn add_description(path: &Path, options: &mut ReadOptions) -> Result<()> {
    description::add_names(&mut options.scheme, listed_label_names(path)?);
    Ok(())
}

/// The CSV that `path` is, or that lists the folder `path`.
pub fn table_of(path: &Path) -> Option<PathBuf> {
    if is_table(path) { Some(path.to_owned()) } else { child(path, &["index.csv"]) }
}
