use std::path::Path;

use lungaug_core::{Geometry, Sample, Scale, Voxels};

use crate::error::At;
use crate::{DataType, Fault, Format, Image, ReadOptions, Result, Space, Warning, read};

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

/// Reads a file, with one value a voxel: a segmentation's segments are merged, and the values that `read_options` maps are
/// mapped. With `like`, it is a mask that is placed on that image's grid. Also gives the names of its labels.
pub fn read_resolved(
    path: &Path,
    like: Option<&Path>,
    read_options: &ReadOptions,
) -> Result<(Image, Vec<(u8, String)>)> {
    let mut image = read(path, &if like.is_some() { ReadOptions::default() } else { read_options.clone() })?;
    if like.is_none() && image.segments.is_empty() && read_options.map.is_empty() {
        return Ok((image, Vec::new()));
    }
    let labels = match like.map(|like| read(like, read_options)).transpose()? {
        Some(like) => {
            let labels = image.labels_on(like.voxels.shape(), &like.space, read_options);
            (image.space, image.warnings) = (like.space, like.warnings);
            labels
        }
        None => image.labels(read_options),
    };
    let names = read_options.naming(&image.segments).at(path)?.scheme.names.into_iter().collect();
    Ok((
        Image {
            space: image.space,
            warnings: image.warnings,
            ..Image::new(labels.at(path)?.map(f32::from), DataType::U8)
        },
        names,
    ))
}

impl Scan {
    /// Reads an image, and places on it the masks that are given.
    pub fn read(path: &Path, mask: Option<&Path>, lungs: Option<&Path>, read_options: &ReadOptions) -> Result<Self> {
        let plain = ReadOptions::default();
        let read_mask = |path: Option<&Path>| path.map(|path| read(path, &plain)).transpose();
        let (image, mask_file) = rayon::join(|| read(path, read_options), || read_mask(mask));
        let Image { voxels, space, element, is_hu, warnings, .. } = image?;
        let scale = Scale::resolve(voxels.extremes().at(path)?, is_hu);
        let mut sample = Sample::new(voxels).and_then(|sample| sample.with_spacing(space.geometry.spacing)).at(path)?;
        sample.scale = scale;
        sample.laterality.axis = space.geometry.left_right_axis().unwrap_or(sample.laterality.axis);
        let mut scan = Self { sample, space, element, names: Vec::new(), warnings: Vec::new() };
        scan.note(path, warnings);
        if let Some((path, file)) = mask.zip(mask_file?) {
            scan.names = read_options.naming(&file.segments).at(path)?.scheme.names.into_iter().collect();
            let labels = scan.place(path, file, read_options)?;
            scan.sample = scan.sample.with_labels(labels).at(path)?;
        }
        if let Some((path, file)) = lungs.zip(read_mask(lungs)?) {
            let any_order =
                ReadOptions { priority: file.segments.iter().map(|segment| segment.name.clone()).collect(), ..plain };
            let lungs = scan.place(path, file, &any_order)?;
            scan.sample = scan.sample.with_lungs(lungs).at(path)?;
        }
        Ok(scan)
    }

    fn place(&mut self, path: &Path, mut mask: Image, read_options: &ReadOptions) -> Result<Voxels<'static, u8>> {
        let labels = mask.labels_on(self.sample.frame().shape, &self.space, read_options).at(path)?;
        // Once it is placed, a mask has its image's grid, whose faults have been reported.
        mask.warnings.retain(|warning| !["uneven_spacing", "gantry_tilt", "non_orthogonal"].contains(&warning.code));
        self.note(path, mask.warnings);
        Ok(labels)
    }

    fn note(&mut self, path: &Path, warnings: Vec<Warning>) {
        self.warnings.extend(warnings.into_iter().map(|warning| warning.about(path.display())));
    }

    /// The geometry to write, in `format`, with a sample that a pipeline made from this scan.
    pub fn geometry_of(&self, sample: &Sample, format: Format, read_options: &ReadOptions) -> Result<Geometry, Fault> {
        let grid = self.space.to_write(read_options.assume_even || !format.holds_geometry())?;
        // The sample measures z along the slices' normal, and a tilted grid along its own, longer step.
        let stretch = grid.spacing.zip(self.space.geometry.spacing).map_or(1.0, |(grid, normal)| grid[0] / normal[0]);
        let stretched = |[z, y, x]: [f64; 3]| [z * stretch, y, x];
        Ok(Geometry {
            spacing: sample.frame().spacing.map(stretched),
            ..grid.shifted(stretched(sample.origin_shift()))
        })
    }
}
