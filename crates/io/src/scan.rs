//! An image together with its masks.

use std::path::Path;

use lungaug_core::{Geometry, Sample, Scale, Warning};

use crate::data_type::DataType;
use crate::error::{At, Fault, Result};
use crate::format::Format;
use crate::image::Image;
use crate::mask::Mask;
use crate::placement::Target;
use crate::read::read;
use crate::read_options::ReadOptions;
use crate::space::Space;

/// An image and its masks on one grid, checked and ready for a pipeline.
#[derive(Clone, Debug)]
pub struct Scan {
    /// The arrays.
    pub sample: Sample<'static>,
    /// Where the image lies.
    pub space: Space,
    /// The type that the image was stored in.
    pub element: DataType,
    /// The names of the mask's labels, where it has any.
    pub names: Vec<(u8, String)>,
    /// What a user should know about the files, each message led by its path.
    pub warnings: Vec<Warning>,
}

/// Reads a file, with one value a voxel, and the names of its labels.
///
/// A segmentation's segments are merged, and the values that `read_options` map are mapped. With `like`, the file is a
/// mask that is placed on that image's grid, and each warning is led by the file that it concerns.
pub fn read_resolved(
    path: &Path,
    like: Option<&Path>,
    read_options: &ReadOptions,
) -> Result<(Image, Vec<(u8, String)>)> {
    let (labels, names, grid, mask_warnings) = if let Some(like) = like {
        let mask = Mask::read(path)?;
        let mut image = read(like, read_options)?;
        image.warnings = image.warnings.into_iter().map(|warning| warning.about(like.display())).collect();
        let placed = mask.on_target(&Target::of(&image), read_options)?;
        (placed.labels, placed.names, image, placed.warnings)
    } else {
        let to_hu = read_options.to_hu.filter(|_| read_options.map.is_empty());
        let file = read(path, &ReadOptions { to_hu, ..read_options.clone() })?;
        if file.segments.is_empty() && read_options.map.is_empty() {
            return Ok((file, Vec::new()));
        }
        if file.holds_its_labels(read_options).at(path)? {
            let names = file.label_names(read_options).at(path)?;
            let Image { voxels, space, header_space, warnings, .. } = file;
            return Ok((Image { space, header_space, warnings, ..Image::new(voxels, DataType::U8) }, names));
        }
        (file.labels(read_options).at(path)?, file.label_names(read_options).at(path)?, file, Vec::new())
    };
    let mask = Image::new(labels.map(f32::from), DataType::U8);
    let warnings = [grid.warnings, mask_warnings].concat();
    Ok((Image { space: grid.space, header_space: grid.header_space, warnings, ..mask }, names))
}

impl Scan {
    /// Reads an image, and places on it the masks that are given.
    pub fn read(path: &Path, mask: Option<&Path>, lungs: Option<&Path>, read_options: &ReadOptions) -> Result<Self> {
        let (image, mask_file) = rayon::join(|| read(path, read_options), || mask.map(Mask::read).transpose());
        let image = image?;
        let scale = Scale::of(&image.voxels, image.stated_units.map(|units| units.is_hu)).at(path)?;
        let mut warnings: Vec<_> = image.warnings.iter().map(|warning| warning.clone().about(path.display())).collect();

        let target = Target::of(&image);
        let mut names = Vec::new();
        let mut labels = None;
        if let Some(file) = mask_file? {
            let placed = file.on_target(&target, read_options)?;
            warnings.extend(placed.warnings);
            names = placed.names;
            labels = Some(placed.labels);
        }
        let mut lung_mask = None;
        if let Some(file) = lungs.map(Mask::read).transpose()? {
            let placed = file.on_target(&target, &file.lung_options(&target, read_options)?)?;
            warnings.extend(placed.warnings);
            lung_mask = Some(placed.labels);
        }

        let Image { voxels, mut space, header_space, element, .. } = image;
        space.header = (header_space != space).then(|| Box::new(header_space));
        let mut sample = Sample::new(voxels).and_then(|sample| sample.with_spacing(space.geometry.spacing)).at(path)?;
        sample.scale = scale;
        sample.laterality.axis = space.geometry.left_right_axis().unwrap_or(sample.laterality.axis);
        if let Some(labels) = labels {
            sample = sample.with_labels(labels).at(path)?;
        }
        if let Some(lung_mask) = lung_mask {
            sample = sample.with_lungs(lung_mask).at(path)?;
        }
        Ok(Self { sample, space, element, names, warnings })
    }

    /// The geometry to write, in `format`, with a sample that a pipeline made from this scan.
    ///
    /// It follows the scan's header, right or wrong, so that the output overlays the input in a viewer.
    pub fn geometry_of(&self, sample: &Sample, format: Format, read_options: &ReadOptions) -> Result<Geometry, Fault> {
        // A stated gap makes the slices even, whatever their own positions.
        let assume_even = read_options.assume_even || !format.holds_geometry() || self.space.is_even();
        let header = self.space.in_header().to_write(assume_even)?;
        if sample.frame() == self.sample.frame() && sample.origin_shift() == [0.0; 3] {
            return Ok(header);
        }
        let Some((spacing_in_use, spacing)) = self.space.geometry.spacing.zip(sample.frame().spacing) else {
            // Without a spacing nothing records how far the pipeline moved the grid.
            return Ok(Geometry::default());
        };
        let grid = if header.spacing.is_some() { header } else { self.space.to_write(assume_even)? };
        // The grid's millimetres differ from the sample's where the user overrode them, and along z after a gantry tilt.
        let grid_spacing = grid.spacing.unwrap_or(spacing_in_use);
        let on_grid = |mm: [f64; 3]| [0, 1, 2].map(|axis| mm[axis] * (grid_spacing[axis] / spacing_in_use[axis]));
        Ok(Geometry { spacing: Some(on_grid(spacing)), ..grid.shifted(on_grid(sample.origin_shift())) })
    }
}
