//! An image together with its masks.

use std::path::Path;

use lungaug_core::{Geometry, Sample, Scale, Voxels, Warning};

use crate::data_type::DataType;
use crate::error::{At, Fault, Result};
use crate::format::Format;
use crate::image::Image;
use crate::placement::Target;
use crate::read::read;
use crate::read_options::ReadOptions;
use crate::space::{Space, code};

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
/// mask that is placed on that image's grid.
pub fn read_resolved(
    path: &Path,
    like: Option<&Path>,
    read_options: &ReadOptions,
) -> Result<(Image, Vec<(u8, String)>)> {
    let file = match like {
        Some(_) => read_mask(path)?,
        None if read_options.map.is_empty() => read(path, read_options)?,
        None => read(path, &ReadOptions { to_hu: None, ..read_options.clone() })?,
    };
    if like.is_none() && file.segments.is_empty() && read_options.map.is_empty() {
        return Ok((file, Vec::new()));
    }
    let names = label_names(&file, read_options).at(path)?;
    let (labels, grid) = match like {
        Some(like) => {
            let image = read(like, read_options)?;
            (file.labels_on_target(&Target::of(&image), read_options), image)
        }
        None => (file.labels(read_options), file),
    };
    let mask = Image::new(labels.at(path)?.map(f32::from), DataType::U8);
    Ok((Image { space: grid.space, header_space: grid.header_space, warnings: grid.warnings, ..mask }, names))
}

/// What the user states about units and geometry concerns images, so a mask is read without it.
fn read_mask(path: &Path) -> Result<Image> {
    read(path, &ReadOptions::default())
}

fn label_names(mask: &Image, read_options: &ReadOptions) -> Result<Vec<(u8, String)>, Fault> {
    Ok(read_options.naming(&mask.segments)?.scheme.names.into_iter().collect())
}

/// Places a mask on its image, and adds its warnings.
fn place(
    path: &Path,
    mask: Image,
    image: &Image,
    read_options: &ReadOptions,
    warnings: &mut Vec<Warning>,
) -> Result<Voxels<'static, u8>> {
    let labels = mask.labels_on_target(&Target::of(image), read_options).at(path)?;
    // Once it is placed, a mask has its image's grid, whose faults have been reported.
    let own = mask.warnings.into_iter().filter(|warning| !code::ALL.contains(&warning.code));
    warnings.extend(own.map(|warning| warning.about(path.display())));
    Ok(labels)
}

impl Scan {
    /// Reads an image, and places on it the masks that are given.
    pub fn read(path: &Path, mask: Option<&Path>, lungs: Option<&Path>, read_options: &ReadOptions) -> Result<Self> {
        let (image, mask_file) = rayon::join(|| read(path, read_options), || mask.map(read_mask).transpose());
        let image = image?;
        let scale = Scale::of(&image.voxels, image.stated_units.map(|units| units.is_hu)).at(path)?;
        let mut warnings: Vec<_> = image.warnings.iter().map(|warning| warning.clone().about(path.display())).collect();

        let mut names = Vec::new();
        let mut labels = None;
        if let Some((path, file)) = mask.zip(mask_file?) {
            names = label_names(&file, read_options).at(path)?;
            labels = Some(place(path, file, &image, read_options, &mut warnings)?);
        }
        let mut lung_mask = None;
        if let Some(path) = lungs {
            let file = read_mask(path)?;
            // Every segment of a lung mask is lung, so any priority will do.
            let priority = file.segments.iter().map(|segment| segment.name.clone()).collect();
            let options = ReadOptions { priority, mask_order: read_options.mask_order, ..ReadOptions::default() };
            lung_mask = Some(place(path, file, &image, &options, &mut warnings)?);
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
