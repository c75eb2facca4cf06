//! A mask of any kind, and its labels on the grid of an image.

use std::path::{Path, PathBuf};

use lungaug_core::{Voxels, Warning};

use crate::error::{At, Fault, Result};
use crate::image::Image;
use crate::labels::mapped;
use crate::placement::Target;
use crate::read::{holds_segmentation, read};
use crate::read_options::ReadOptions;
use crate::space::{Space, code};
use crate::structure_set::StructureSet;

/// A label map, a segmentation with named segments, or an RT structure set.
pub struct Mask {
    path: PathBuf,
    contents: Contents,
}

enum Contents {
    Voxels(Box<Image>),
    /// One set, or those of a folder, of which the image picks its own.
    StructureSets(Vec<StructureSet>),
}

/// A mask on the grid of its image.
#[derive(Clone, Debug)]
pub struct PlacedMask {
    /// A label for each of the image's voxels.
    pub labels: Voxels<'static, u8>,
    /// The names of the labels, where there are any.
    pub names: Vec<(u8, String)>,
    /// What a user should know about the mask.
    pub warnings: Vec<Warning>,
}

impl Mask {
    /// Reads a file, or a folder of DICOM files. What the user states about units and geometry concerns images alone.
    pub fn read(path: &Path) -> Result<Self> {
        let sets = StructureSet::files(path);
        let contents = if sets.is_empty() || holds_segmentation(path) {
            Contents::Voxels(Box::new(read(path, &ReadOptions::default())?))
        } else {
            Contents::StructureSets(sets.iter().map(|file| StructureSet::read(file)).collect::<Result<_>>()?)
        };
        Ok(Self { path: path.to_owned(), contents })
    }

    /// Its voxels as its file stores them. Contours have none.
    pub fn image(&self) -> Option<&Image> {
        match &self.contents {
            Contents::Voxels(image) => Some(image),
            Contents::StructureSets(_) => None,
        }
    }

    /// Its labels on the grid of an image. Each warning is led by the mask's path. See [`Image::labels_on`].
    pub fn on_grid(&self, shape: [usize; 3], space: &Space, read_options: &ReadOptions) -> Result<PlacedMask> {
        self.on_target(&Target::on_grid(shape, space), read_options)
    }

    pub(crate) fn on_target(&self, target: &Target, read_options: &ReadOptions) -> Result<PlacedMask> {
        let (path, placed) = match &self.contents {
            Contents::Voxels(image) => (&self.path, place_voxels(image, target, read_options)),
            Contents::StructureSets(sets) => {
                let set = own_set(sets, target).at(&self.path)?;
                (&set.path, place_contours(set, target, read_options))
            }
        };
        let mut placed = placed.at(path)?;
        placed.warnings = placed.warnings.into_iter().map(|warning| warning.about(path.display())).collect();
        Ok(placed)
    }

    /// The options that read it as a lung mask: every segment of a segmentation, or the lungs of a structure set.
    pub(crate) fn lung_options(&self, target: &Target, read_options: &ReadOptions) -> Result<ReadOptions> {
        let mut options = ReadOptions { mask_order: read_options.mask_order, ..ReadOptions::default() };
        // All of them are lung, so any priority will do.
        match &self.contents {
            Contents::Voxels(image) => {
                options.priority = image.segments.iter().map(|segment| segment.name.clone()).collect();
            }
            Contents::StructureSets(sets) => {
                let set = own_set(sets, target).at(&self.path)?;
                let names = set.lung_names().at(&set.path)?;
                options.adopt(names.iter().map(|name| (None, name.as_str()))).at(&set.path)?;
                options.priority = names;
            }
        }
        Ok(options)
    }
}

fn place_voxels(image: &Image, target: &Target, read_options: &ReadOptions) -> Result<PlacedMask, Fault> {
    Ok(PlacedMask {
        names: image.label_names(read_options)?,
        labels: image.labels_on_target(target, read_options)?,
        // Once it is placed, a mask has its image's grid, whose faults have been reported.
        warnings: image.warnings.iter().filter(|warning| !code::ALL.contains(&warning.code)).cloned().collect(),
    })
}

fn place_contours(set: &StructureSet, target: &Target, read_options: &ReadOptions) -> Result<PlacedMask, Fault> {
    let placed = set.rasterise(target.shape, target.header_space, read_options)?;
    Ok(PlacedMask { labels: mapped(placed.labels, &read_options.map)?, ..placed })
}

/// The only set, or else the only one that was drawn on the image.
fn own_set<'a>(sets: &'a [StructureSet], target: &Target) -> Result<&'a StructureSet, Fault> {
    let source = target.header_space.source.as_ref();
    let is_own = |set: &&StructureSet| sets.len() == 1 || source.is_some_and(|source| set.is_drawn_on(&source.uids));
    match sets.iter().filter(is_own).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        ref own => Err(Fault::content(format!(
            "it holds {} structure sets, of which {} refer to the image's series; give the file of the one to read",
            sets.len(),
            own.len()
        ))),
    }
}
