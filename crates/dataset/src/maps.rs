//! Two sets of label maps of the same images.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::folders::{images_in, stem, without_suffix};
use crate::{Case, DataSet, Layout, Split, Target, split};
use lungaug_io::{At, Fault, Format, ReadOptions, Result, Segment};

impl DataSet {
    /// The `reference` maps as a data set, and for each case the `other` map. The paths are files, or folders whose files
    /// pair by name. Without `images`, a reference map is its own image.
    pub fn of_maps(
        [reference, other]: [&Path; 2],
        images: Option<&Path>,
        lungs: Option<&Path>,
        read_options: &ReadOptions,
    ) -> Result<(Self, Vec<PathBuf>)> {
        let is_folder = reference.metadata().at(reference)?.is_dir();
        let masks = if is_folder { by_name(reference)? } else { BTreeMap::from([(name(reference), reference.into())]) };
        let partners = |path: &Path| match path.metadata().at(path)? {
            _ if !is_folder => Ok(vec![path.to_owned()]),
            _ => partners(&masks, path),
        };
        let (others, images, lungs) = (partners(other)?, images.map(partners), lungs.map(partners));
        let (images, lungs) = (images.transpose()?, lungs.transpose()?);
        if is_folder {
            self::partners(&by_name(other)?, reference)?;
        } else if other.is_dir() {
            return Err(Fault::content("it is a folder and the reference is a file; give two of a kind").at(other));
        }

        // Patients are named after the images, which a mask's name stands for once its suffix is gone.
        let named = |(name, mask): (&String, &PathBuf)| {
            let image = format!("{name}.{}", Format::of(mask).ending());
            Case { split: Split::Test, ..Case::new(image.into(), Target::Mask(mask.clone())) }
        };
        let mut cases: Vec<Case> = masks.iter().map(named).collect();
        split::name_patients(&mut cases);
        for (number, (case, mask)) in cases.iter_mut().zip(masks.values()).enumerate() {
            case.image = images.as_ref().map_or(mask, |images| &images[number]).clone();
            case.lungs = lungs.as_ref().map(|lungs| lungs[number].clone());
        }

        let (path, read_options, (ignored, problems)) =
            (reference.to_owned(), read_options.clone(), Default::default());
        let mut data =
            Self { path, layout: Layout::Paired, cases, read_options, ignored, drawn_split: false, problems };
        data.name_segments().at(reference)?;
        let segments: Vec<Segment> = others.iter().flat_map(|path| lungaug_io::read_segments(path)).collect();
        data.read_options = data.read_options.naming(&segments).at(other)?;
        Ok((data, others))
    }

    /// Names the patients after their files, if the data set gives its splits and no patients.
    pub fn name_unnamed_patients(&mut self) {
        if self.cases.iter().all(|case| case.patient.is_empty()) {
            split::name_patients(&mut self.cases);
        }
    }
}

/// A file's stem without what marks it as a mask.
fn name(path: &Path) -> String {
    let stem = stem(path);
    without_suffix(&stem).map(|(short, _)| short).filter(|short| !short.is_empty()).unwrap_or(&stem).to_owned()
}

fn by_name(folder: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let mut found = BTreeMap::new();
    for path in images_in(folder) {
        if let Some(twin) = found.insert(name(&path), path.clone()) {
            let cause = format!("it pairs by the same name as {}; move one of them away", twin.display());
            return Err(Fault::content(cause).at(path));
        }
    }
    let fault = || Fault::content("it is no folder of images; give two files, or two folders whose files pair by name");
    if found.is_empty() { Err(fault().at(folder)) } else { Ok(found) }
}

/// For each of `masks`, the file of its name in `folder`.
fn partners(masks: &BTreeMap<String, PathBuf>, folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = by_name(folder)?;
    let partner = |(name, mask): (&String, &PathBuf)| {
        let cause = || format!("no file in {} has its name; add one, or move it away", folder.display());
        found.remove(name).ok_or_else(|| Fault::content(cause()).at(mask))
    };
    masks.iter().map(partner).collect()
}
