//! Lists a cohort, in any layout that a data set may have and in none.

use std::path::{Path, PathBuf};

use super::{Arrangement, IMAGES, LABELS, LUNGS, by_stem, child, entries, images_in, is_table, recognise, stem};
use crate::{Case, Cohort, DataSet, Layout, ScanFiles, challenge, drafting};
use lungaug_io::{At, Fault, Format, ReadOptions, Result};

impl Cohort {
    /// The scans that a CSV lists or a folder holds, or `None` if `path` is one image or one DICOM series.
    pub fn open(path: &Path, read_options: &ReadOptions) -> Result<Option<Self>> {
        let is_loose_dicom =
            |entry: &PathBuf| !entry.is_dir() && Format::of(entry) == Format::Dicom && !is_table(entry);
        if !is_table(path) && (read_options.series.is_some() || entries(path).iter().all(is_loose_dicom)) {
            return Ok(None);
        }
        let mut cohort = Self { members: Vec::new(), read_options: read_options.clone(), problems: Vec::new() };
        match if is_table(path) { Some(Arrangement::Table(path.to_owned())) } else { recognise(path) } {
            Some(Arrangement::Table(table)) => {
                cohort.add_table(&table).at(&table)?;
                cohort.take_names(&table.with_file_name("dataset.json"))?;
            }
            Some(Arrangement::Challenge(description)) => {
                cohort.add_data_set(DataSet::list(path, read_options)?);
                cohort.take_names(&description)?;
            }
            Some(Arrangement::Splits(_)) if let Ok(data) = DataSet::list(path, read_options) => {
                cohort.add_data_set(data)
            }
            _ if let Some(images) = child(path, IMAGES) => {
                let masks = [LABELS, LUNGS].map(|names| child(path, names).map(|at| by_stem(&at)).unwrap_or_default());
                cohort.members.extend(images_in(&images).into_iter().map(|image| {
                    let [label, lungs] = masks.each_ref().map(|masks| masks.get(&stem(&image))?.first().cloned());
                    ScanFiles { label, lungs, ..ScanFiles::new(image) }
                }));
            }
            _ => {
                let (scans, problems) = drafting::scans_under(path);
                (cohort.members, cohort.problems) = (scans.into_iter().map(|scan| scan.files).collect(), problems);
            }
        }
        let series: Vec<_> = cohort.members.iter().filter(|member| member.image.is_dir()).collect();
        let is_whole = cohort.members.len() == 1 && cohort.problems.is_empty();
        match series[..] {
            // What lies beside the files of a series, such as a picture of it, makes no cohort.
            [only] if !DataSet::is_one(path) && (is_whole || only.image == path) => Ok(None),
            _ if cohort.members.is_empty() && cohort.problems.is_empty() => {
                Err(Fault::content("it holds no scans; give a scan, a folder of them, or a CSV that lists them")
                    .at(path))
            }
            _ => Ok(Some(cohort)),
        }
    }

    fn add_data_set(&mut self, data: DataSet) {
        let member = |case: Case| ScanFiles {
            label: case.mask().map(Path::to_owned),
            image: case.image,
            series: case.series,
            lungs: case.lungs,
        };
        (self.members, self.problems) = (data.cases.into_iter().map(member).collect(), data.problems);
    }

    /// Takes the names of the labels from a description, if there is one, and leaves out what it ignores.
    fn take_names(&mut self, description: &Path) -> Result<()> {
        let (path, cases, ignored, problems) = Default::default();
        let read_options = self.read_options.clone();
        let mut data =
            DataSet { path, layout: Layout::Table, cases, read_options, ignored, drawn_split: false, problems };
        challenge::read_names(&mut data, description).at(description)?;
        for label in data.ignored {
            data.read_options.scheme.names.remove(&label);
            data.read_options.map.push((label.into(), u8::MAX));
        }
        self.read_options = data.read_options;
        Ok(())
    }
}
