//! Lists a cohort, which has the layout of a data set or is a plain folder of scans.

use std::path::{Path, PathBuf};

use lungaug_io::{At, Error, Fault, Format, ReadOptions, Result};

use crate::file_names::{entries, image_folder, images_in, is_table};
use crate::layout::{self, Arrangement, Listing, recognise};
use crate::{Case, DataSet, ScanFiles, Target, draft, labels};

/// Scans to be measured one by one. Unlike those of a [`DataSet`], they need no labels and no splits.
#[derive(Debug)]
pub struct Cohort {
    /// The scans, in the order they are listed.
    pub members: Vec<ScanFiles>,
    /// How their files are read, with the names that the cohort gives its labels.
    pub read_options: ReadOptions,
    /// The rows and folders that could not be listed.
    pub problems: Vec<Error>,
}

impl Cohort {
    /// The scans that a CSV lists or a folder holds, or `None` if `path` is one image or one DICOM series.
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Option<Self>> {
        let is_loose_dicom =
            |entry: &PathBuf| !entry.is_dir() && Format::of(entry) == Format::Dicom && !is_table(entry);
        if !is_table(path) && (options.series.is_some() || entries(path).iter().all(is_loose_dicom)) {
            return Ok(None);
        }
        let cohort = Self::list(path, options)?;
        let series: Vec<_> = cohort.members.iter().filter(|member| member.image.is_dir()).collect();
        let has_one_scan = cohort.members.len() == 1 && cohort.problems.is_empty();
        // One DICOM series with stray files beside it, such as a screenshot, is not a cohort.
        if matches!(series[..], [only] if has_one_scan || only.image == path) && !DataSet::is_one(path) {
            return Ok(None);
        }
        if cohort.members.is_empty() && cohort.problems.is_empty() {
            let text = "it holds no scans; give a scan, a folder of them, or a CSV that lists them";
            return Err(Fault::content(text).at(path));
        }
        Ok(Some(cohort))
    }

    /// Completes the label scheme from all the label maps together, so that a label means the same in each scan.
    pub fn resolve_labels(&mut self) -> Result<(), Fault> {
        let as_case = |member: &ScanFiles| {
            let structures = (!member.structures.is_empty()).then(|| Target::Structures(member.structures.clone()));
            Some(Case::new(member.image.clone(), structures.or(member.label.clone().map(Target::Mask))?))
        };
        let mut cases: Vec<Case> = self.members.iter().filter_map(as_case).collect();
        labels::name_segments(&cases, &mut self.read_options)?;
        labels::resolve_255_for(&mut cases, &mut self.read_options);
        Ok(())
    }

    fn list(path: &Path, options: &ReadOptions) -> Result<Self> {
        let mut read_options = options.clone();
        layout::add_description(path, &mut read_options)?;
        let (members, problems) = if let Some(table) = layout::table_of(path) {
            layout::table_scans(&table).at(&table)?
        } else if let Some(listing) = as_data_set(path, options)? {
            (listing.cases.iter().map(Case::scan_files).collect(), listing.problems)
        } else if let Some(images) = image_folder(path) {
            let mut scans: Vec<ScanFiles> = images_in(&images).into_iter().map(ScanFiles::new).collect();
            draft::attach_masks_from_folders(&mut scans, path);
            (scans, Vec::new())
        } else {
            let (mut scans, problems) = draft::scans_under(path);
            // A planning export holds many structures that are no findings, so it is read only if some are named.
            if !read_options.scheme.names.is_empty() {
                draft::attach_structure_sets(&mut scans, path);
            }
            (scans.into_iter().map(|scan| scan.files).collect(), problems)
        };
        Ok(Self { members, read_options, problems })
    }
}

/// The listing of a folder whose layout says where each mask is.
fn as_data_set(folder: &Path, options: &ReadOptions) -> Result<Option<Listing>> {
    match recognise(folder) {
        Some(Arrangement::Challenge(_) | Arrangement::ScanFolders) => layout::read(folder, options).map(Some),
        // Folders for splits may also hold scans without masks.
        Some(Arrangement::Splits(_)) => Ok(layout::read(folder, options).ok()),
        _ => Ok(None),
    }
}
