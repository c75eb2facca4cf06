//! Runs a workflow on one scan, or on a cohort, in which a scan that fails does not stop the rest.

mod finished_scans;
mod naming;
mod process;
mod results;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lungaug_core::Voxels;
use lungaug_dataset::{Cohort, ScanFiles};
use lungaug_io::{Format, Outputs, ReadOptions, Scan, SegmentationFormat, StructureSet, Values, folder_if_dicomdir};
use lungaug_lung::RegionMap;
use lungaug_models::{Hardware, PredictOptions, Predictor, Run};
pub(super) use naming::CohortFolder;
pub(super) use process::{Job, ScanOutputs, ScanWorkflow};
pub use results::{CohortResults, Failure, Named, Outcome, Results};

use super::{Background, Destination, Part, segmentation};
use crate::{Error, Result};

/// The format version of the JSON summaries.
pub(super) const FORMAT: u32 = 1;

/// The scans to process, with their masks or the model that segments them.
#[derive(Clone, Debug, Default)]
pub struct Subjects {
    /// One scan, a folder of scans, or a CSV that lists them.
    pub input: PathBuf,
    /// The run that segments them. Any label maps are then not used.
    pub model: Option<PathBuf>,
    /// The options of sliding-window inference and test-time augmentation.
    pub predict: PredictOptions,
    /// The label map of one scan.
    pub labels: Option<PathBuf>,
    /// The lung mask of one scan.
    pub lungs: Option<PathBuf>,
    /// A map of regions of one scan, such as lobes, or a folder with a binary mask for each.
    pub regions: Option<PathBuf>,
    /// The names of the regions' labels, which replace those that their files give.
    pub region_names: BTreeMap<u8, String>,
    /// What 0 means in the label maps. By default it is inferred from each map.
    pub background: Option<Background>,
    /// How the files are read.
    pub read_options: ReadOptions,
    /// The format of the masks that are written into a folder, if they are to hold their labels' names.
    pub format: Option<SegmentationFormat>,
    /// Which part of a cohort to process.
    pub part: Part,
}

impl Subjects {
    pub(super) fn predictor(&self, hardware: &Hardware) -> Result<Option<Predictor<'static>>> {
        let Some(folder) = &self.model else { return Ok(None) };
        let mut predictor = Predictor::owning(Run::open(folder)?, hardware)?;
        predictor.set_options(self.predict)?;
        Ok(Some(predictor))
    }
}

/// The scans of an input: one file, or the members of a cohort.
pub(super) struct Listing {
    pub cohort: Cohort,
    /// Whether the input is a single scan. A cohort with one member is not.
    pub is_single: bool,
    pub folder: CohortFolder,
    region_names: BTreeMap<u8, String>,
    input: PathBuf,
    format: Option<SegmentationFormat>,
}

/// One scan that has been read.
pub(super) struct LoadedScan<'a> {
    /// The name of its outputs.
    pub name: &'a str,
    pub files: &'a ScanFiles,
    pub regions: Option<RegionMap>,
    pub scan: Scan,
    format: Option<SegmentationFormat>,
}

impl Listing {
    /// The scans, for a workflow that takes no regions.
    pub fn of(subjects: &Subjects) -> Result<Self> {
        let mut listing = Self::with_regions(subjects)?;
        for member in &mut listing.cohort.members {
            member.regions = None;
        }
        Ok(listing)
    }

    pub fn with_regions(subjects: &Subjects) -> Result<Self> {
        let Subjects { input, labels, lungs, regions, region_names, read_options, format, .. } = subjects.clone();
        let input = folder_if_dicomdir(&input).to_owned();
        let mut listing = match Cohort::open(&input, &read_options)? {
            Some(_) if labels.is_some() || lungs.is_some() || regions.is_some() => {
                let message = "a label map, a lung mask or a map of regions goes with one scan, and this is a cohort; list its masks in a CSV";
                return Err(Error::usage(message));
            }
            Some(cohort) => {
                Self { cohort, is_single: false, folder: CohortFolder::of(&input), region_names, input, format }
            }
            None => {
                let label = labels.or_else(|| named_structure_set(&input, &read_options));
                let member = ScanFiles { label, lungs, regions, ..ScanFiles::new(input.clone()) };
                let cohort = Cohort { members: vec![member], read_options, problems: Vec::new() };
                Self { cohort, is_single: true, folder: CohortFolder::default(), region_names, input, format }
            }
        };
        if listing.is_single && !matches!(subjects.part, Part::All) {
            return Err(Error::usage("only a cohort can be shared among workers; give a folder of scans, or a CSV"));
        }
        if subjects.model.is_some() {
            for member in &mut listing.cohort.members {
                member.drop_labels();
            }
        }
        Ok(listing)
    }

    /// Every input, which no output may replace.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.cohort.members.iter().flat_map(ScanFiles::files).chain([self.input.as_path()])
    }

    /// The outputs for one map a scan. If the destination is a file and not a folder, its name comes with them.
    pub fn map_outputs<'d>(
        &mut self,
        Destination { path, replace }: &'d Destination,
    ) -> Result<(Outputs, Option<&'d Path>)> {
        if path.is_dir() || path.extension().is_none() {
            return Ok((Outputs::new(path, *replace, self.files())?, None));
        }
        if !self.is_single {
            return Err(Error::usage("a cohort has a map for each scan; give a folder as the output"));
        }
        if self.format.is_some_and(|format| SegmentationFormat::of(path) != Some(format)) {
            return Err(Error::usage("the output's name ends in another format than the one asked for; keep one"));
        }
        self.format = SegmentationFormat::of(path);
        if self.format.is_none() {
            Format::for_output(path)?;
        }
        let (outputs, name) = Outputs::file(path, *replace, self.files())?;
        Ok((outputs, Some(name)))
    }

    /// The options that every scan is read with. If a cohort's own label maps are in use, they are resolved together,
    /// so that the value 255 and each named segment mean the same in all scans.
    fn shared_read_options(&self) -> Result<ReadOptions> {
        let read_options = self.cohort.read_options.clone();
        let members: Vec<ScanFiles> =
            self.cohort.members.iter().filter(|member| member.has_labels()).cloned().collect();
        if self.is_single || members.is_empty() {
            return Ok(read_options);
        }
        let mut labelled = Cohort { members, read_options, problems: Vec::new() };
        labelled.resolve_labels().map_err(|fault| fault.at(&self.input))?;
        Ok(labelled.read_options)
    }

    fn load<'a>(
        &self,
        name: &'a str,
        files: &'a ScanFiles,
        read_options: &ReadOptions,
    ) -> Result<LoadedScan<'a>, lungaug_io::Error> {
        let mut scan = files.read(read_options)?;
        if let Some(format) = self.format {
            format.check(&scan.space, read_options.assume_even).map_err(|fault| fault.at(&files.image))?;
        }
        let regions = files.read_regions(&scan, read_options)?.map(|regions| {
            scan.warnings.extend(regions.warnings);
            RegionMap::new(regions.labels, &regions.names.into_iter().chain(self.region_names.clone()).collect())
        });
        scan.warnings = scan.warnings.into_iter().map(|warning| self.folder.shown_warning(warning)).collect();
        Ok(LoadedScan { name, files, regions, scan, format: self.format })
    }
}

/// The structure set in a scan's own folder, if structures are named. Of several, the folder leaves the choice to the
/// series.
fn named_structure_set(input: &Path, read_options: &ReadOptions) -> Option<PathBuf> {
    if read_options.scheme.names.is_empty() || !input.is_dir() {
        return None;
    }
    let mut sets = StructureSet::files(input);
    if sets.len() > 1 { Some(input.to_owned()) } else { sets.pop() }
}

/// The format of a scan's maps: that of its `image` if that can be written, but .npy for unevenly spaced slices, which
/// no header can describe.
pub(super) fn map_format(scan: &Scan, image: &Path, read_options: &ReadOptions) -> Format {
    let is_even = read_options.assume_even || scan.space.is_even();
    if is_even { Format::for_result_of(image).1 } else { Format::Npy }
}

impl LoadedScan<'_> {
    /// The [format](map_format) of the scan's maps.
    pub fn map_format(&self, read_options: &ReadOptions) -> Format {
        map_format(&self.scan, &self.files.image, read_options)
    }

    /// The file name of one of the scan's masks.
    pub fn mask_name(&self, stem: &str, read_options: &ReadOptions) -> PathBuf {
        let ending = self.format.map_or(self.map_format(read_options).ending(), SegmentationFormat::word);
        format!("{stem}.{ending}").into()
    }

    /// Writes a label map on the scan's grid. If `name` ends in .seg.nrrd or .dcm, it holds the labels' `names`.
    pub fn write_mask(
        &self,
        outputs: &Outputs,
        name: &Path,
        labels: Voxels<u8>,
        names: &[(u8, String)],
        read_options: &ReadOptions,
    ) -> Result<PathBuf> {
        if self.format.is_none() {
            return self.write_map(outputs, name, Values::U8(labels), read_options);
        }
        // Uneven gaps have passed the format's check, since a DICOM SEG gives each slice its own position.
        let even = ReadOptions { assume_even: true, ..ReadOptions::default() };
        let geometry = self.scan.geometry_of(&self.scan.sample, Format::Nrrd, &even);
        let geometry = geometry.map_err(|fault| fault.at(&self.files.image))?;
        Ok(outputs.segmentation(name, &segmentation(labels, names).automatic(), &geometry, &self.scan.space)?)
    }

    /// Writes a map on the scan's grid, in the format that `name` ends in.
    pub fn write_map(
        &self,
        outputs: &Outputs,
        name: &Path,
        map: Values,
        read_options: &ReadOptions,
    ) -> Result<PathBuf> {
        let geometry = self.scan.geometry_of(&self.scan.sample, Format::for_output(name)?, read_options);
        let geometry = geometry.map_err(|fault| fault.at(&self.files.image))?;
        Ok(outputs.image(name, &map, &geometry)?)
    }
}
