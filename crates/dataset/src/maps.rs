//! Two sets of label maps of the same images, as a data set.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lungaug_io::{At, Fault, Format, ReadOptions, Result, Segment, read_segments};

use crate::file_names::{images_in, pairing_stem, split_mask_suffix};
use crate::layout::Listing;
use crate::{Case, DataSet, Layout, Split, Target};

impl DataSet {
    /// The `reference` maps as a data set, and for each case the `other` map. The paths are files, or folders whose files
    /// pair by name. Without `images`, a reference map is its own image.
    pub fn of_maps(
        [reference, other]: [&Path; 2],
        images: Option<&Path>,
        lungs: Option<&Path>,
        options: &ReadOptions,
    ) -> Result<(Self, Vec<PathBuf>)> {
        let is_folder = reference.metadata().at(reference)?.is_dir();
        let masks =
            if is_folder { by_name(reference)? } else { BTreeMap::from([(pairing_name(reference), reference.into())]) };
        let paired_files = |path: &Path| {
            path.metadata().at(path)?;
            if is_folder { files_of_same_name(&masks, path) } else { Ok(vec![path.to_owned()]) }
        };
        let others = paired_files(other)?;
        let images = images.map(paired_files).transpose()?;
        let lungs = lungs.map(paired_files).transpose()?;
        if is_folder {
            files_of_same_name(&by_name(other)?, reference)?;
        } else if other.is_dir() {
            return Err(Fault::content("it is a folder and the reference is a file; give two of a kind").at(other));
        }

        // Patients are inferred from image names, so each case starts with its mask's name without the mask suffix.
        let mut listing = Listing::empty(reference, Layout::Paired, options);
        for (name, mask) in &masks {
            let image = format!("{name}.{}", Format::of(mask).ending());
            listing.cases.push(Case { split: Split::Test, ..Case::new(image.into(), Target::Mask(mask.clone())) });
        }
        let mut data = Self::from_listing(listing);
        data.resolve_labels()?;
        data.resolve_patients(&[])?;
        for (index, (case, mask)) in data.cases.iter_mut().zip(masks.values()).enumerate() {
            case.image = images.as_ref().map_or(mask, |images| &images[index]).clone();
            case.lungs = lungs.as_ref().map(|lungs| lungs[index].clone());
        }
        let segments: Vec<Segment> = others.iter().flat_map(|path| read_segments(path, &options.scheme)).collect();
        data.read_options = data.read_options.naming(&segments).at(other)?;
        Ok((data, others))
    }
}

/// A file's stem without the suffix that marks it as a mask.
fn pairing_name(path: &Path) -> String {
    let stem = pairing_stem(path);
    split_mask_suffix(&stem).map(|(short, _)| short).filter(|short| !short.is_empty()).unwrap_or(&stem).to_owned()
}

fn by_name(folder: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let mut found = BTreeMap::new();
    for path in images_in(folder) {
        if let Some(namesake) = found.insert(pairing_name(&path), path.clone()) {
            let text = format!("it pairs by the same name as {}; move one of them away", namesake.display());
            return Err(Fault::content(text).at(path));
        }
    }
    if found.is_empty() {
        let text = "it is no folder of images; give two files, or two folders whose files pair by name";
        return Err(Fault::content(text).at(folder));
    }
    Ok(found)
}

/// For each of `masks`, the file of its name in `folder`.
fn files_of_same_name(masks: &BTreeMap<String, PathBuf>, folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = by_name(folder)?;
    let file_of = |(name, mask): (&String, &PathBuf)| {
        let text = || format!("no file in {} has its name; add one, or move it away", folder.display());
        found.remove(name).ok_or_else(|| Fault::content(text()).at(mask))
    };
    masks.iter().map(file_of).collect()
}
