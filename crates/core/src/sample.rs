//! An image with its masks, spacing and intensity scale: what a pipeline transforms.

use crate::warp::Border;
use crate::{Error, Extremes, Frame, Labels, Laterality, Moments, NamedMask, Normals, Result, Scale, Shape, Voxels};

/// An image in 2D or 3D with the masks and metadata that a pipeline transforms with it.
///
/// It may borrow its arrays. A step copies only those it changes.
///
/// ```
/// use lungaug_core::{Sample, Voxels};
///
/// let sample = Sample::new(Voxels::filled([1, 64, 64], -1000.0))?
///     .with_labels(Voxels::filled([1, 64, 64], 0))?
///     .with_spacing([1.0, 0.7, 0.7])?;
/// assert_eq!(sample.scale.floor, -1000.0);
/// # Ok::<(), lungaug_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Sample<'a> {
    pub(crate) image: Voxels<'a, f32>,
    pub(crate) labels: Option<Labels<'a>>,
    pub(crate) lungs: Option<Voxels<'a, u8>>,
    pub(crate) named_masks: Vec<NamedMask<'a>>,
    pub(crate) spacing: Option<[f64; 3]>,
    pub(crate) origin_shift: [f64; 3],
    /// Where air and dense tissue lie among the image's values.
    pub scale: Scale,
    /// The padding mode of spatial steps, unless a step sets its own. Reflection suits ROIs.
    pub border: Border,
    pub(crate) is_roi: bool,
    /// The label of voxels that [`Border::Air`] pads with.
    pub fill_label: u8,
    /// Which labels a flip swaps, and along which axis.
    pub laterality: Laterality,
    /// Which of many independent noise fields a draw stands for. Give each channel its number to draw theirs apart.
    pub noise_stream: u32,
}

impl<'a> Sample<'a> {
    /// A sample from [`Voxels`] or from a 2D or 3D `ndarray` array, owned or borrowed. Its intensity scale is resolved
    /// from its own values. Fails on an empty image and on NaN or infinity.
    pub fn new(image: impl Into<Voxels<'a, f32>>) -> Result<Self> {
        let image = image.into();
        let scale = Scale::of(&image, None)?;
        Ok(Self {
            image,
            labels: None,
            lungs: None,
            named_masks: Vec::new(),
            spacing: None,
            origin_shift: [0.0; 3],
            scale,
            border: Border::Air,
            is_roi: false,
            fill_label: 0,
            laterality: Laterality::default(),
            noise_stream: 0,
        })
    }

    /// Adds a label map of the image's size.
    pub fn with_labels(mut self, labels: impl Into<Voxels<'a, u8>>) -> Result<Self> {
        self.labels = Some(Labels::Hard(self.check_shape("mask", labels.into())?));
        Ok(self)
    }

    /// Adds a lung mask of the image's size.
    pub fn with_lungs(mut self, lungs: impl Into<Voxels<'a, u8>>) -> Result<Self> {
        self.lungs = Some(self.check_shape("lung mask", lungs.into())?);
        Ok(self)
    }

    /// Adds a further label map of the image's size, in place of any of that name.
    pub fn with_named_mask(mut self, mask: NamedMask<'a>) -> Result<Self> {
        let labels = self.check_shape("mask", mask.labels);
        let labels = labels.map_err(|error| Error::invalid(format!("{:?}: {error}", mask.name)))?;
        self.named_masks.retain(|other| other.name != mask.name);
        self.named_masks.push(NamedMask { labels, ..mask });
        Ok(self)
    }

    /// Sets the millimetres between voxels along z, y and x. That along z is not used in 2D.
    pub fn with_spacing(mut self, spacing: impl Into<Option<[f64; 3]>>) -> Result<Self> {
        self.spacing = spacing.into();
        self.frame().check_spacing()?;
        Ok(self)
    }

    fn check_shape(&self, what: &'static str, mask: Voxels<'a, u8>) -> Result<Voxels<'a, u8>> {
        let found = Shape(mask.shape());
        let expected = Shape(self.image.shape());
        if found == expected { Ok(mask) } else { Err(Error::ShapeMismatch { what, found, expected }) }
    }

    /// Marks it as an ROI: a small square of one class, and not a scan. Warps then fill it by reflection.
    pub fn mark_as_roi(&mut self) {
        self.is_roi = true;
        self.border = Border::Reflect;
    }

    /// Whether it was [marked as an ROI](Self::mark_as_roi).
    pub fn is_roi(&self) -> bool {
        self.is_roi
    }

    /// The image.
    pub fn image(&self) -> &Voxels<'a, f32> {
        &self.image
    }

    /// The labels, if any.
    pub fn labels(&self) -> Option<&Labels<'a>> {
        self.labels.as_ref()
    }

    /// The lung mask, if any.
    pub fn lungs(&self) -> Option<&Voxels<'a, u8>> {
        self.lungs.as_ref()
    }

    /// The mask that was [added under this name](Self::with_named_mask).
    pub fn named_mask(&self, name: &str) -> Option<&Voxels<'a, u8>> {
        self.named_masks.iter().find(|mask| mask.name == name).map(|mask| &mask.labels)
    }

    /// Removes the named masks, and gives them in the order they were added.
    pub fn take_named_masks(&mut self) -> Vec<NamedMask<'a>> {
        std::mem::take(&mut self.named_masks)
    }

    /// The generator of this sample's noise, for a [key](crate::Draws::key) that a step drew.
    pub fn normals(&self, key: u64) -> Normals {
        // An odd multiplier gives each stream another key, and the generator hashes it.
        Normals::new(key ^ u64::from(self.noise_stream).wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }

    /// The size and the spacing.
    pub fn frame(&self) -> Frame {
        Frame { shape: self.image.shape(), spacing: self.spacing }
    }

    /// How far crops, padding and resampling have moved the first voxel, in millimetres along z, y and x.
    pub fn origin_shift(&self) -> [f64; 3] {
        self.origin_shift
    }

    /// The image's mean and standard deviation, without its padding.
    pub fn moments(&self) -> Moments {
        Moments::of(self.image.values(), self.scale.lowest_counted())
    }

    /// Changes the image block by block: see [`Voxels::update`].
    pub fn update_image(&mut self, change: impl FnMut(usize, &mut [f32])) {
        self.image.update(change);
    }

    /// The image's values, to change in place.
    pub fn image_mut(&mut self) -> &mut [f32] {
        self.image.values_mut()
    }

    /// Replaces the image.
    ///
    /// # Panics
    /// If the size differs: only a warp may change it.
    pub fn set_image(&mut self, image: Voxels<'a, f32>) {
        assert_eq!(image.shape(), self.image.shape(), "only a warp may change the size");
        self.image = image;
    }

    /// Sets each voxel to `weight * own + (1 - weight) * partner`. Labels become soft if any weight lies
    /// strictly between 0 and 1. The other masks follow the larger weight.
    ///
    /// # Panics
    /// If the sizes differ. A pipeline checks that before it calls a mix.
    pub fn blend(&mut self, partner: &Sample, weights: &[f32]) {
        assert_eq!(self.image.shape(), partner.image.shape());
        assert_eq!(weights.len(), self.image.values().len());
        self.image.update(|start, block| {
            let partner_values = &partner.image.values()[start..];
            for ((own, theirs), weight) in block.iter_mut().zip(partner_values).zip(&weights[start..]) {
                *own = *own * weight + theirs * (1.0 - weight);
            }
        });
        if let (Some(own), Some(theirs)) = (&mut self.labels, &partner.labels) {
            own.blend(theirs, weights);
        }
        if let (Some(own), Some(theirs)) = (&mut self.lungs, &partner.lungs) {
            own.keep_heavier(theirs, weights);
        }
        for NamedMask { name, labels: own, .. } in &mut self.named_masks {
            if let Some(theirs) = partner.named_mask(name) {
                own.keep_heavier(theirs, weights);
            }
        }
    }

    /// One slice, with the scale of the whole scan. Soft labels become hard.
    pub fn slice(&self, z: usize) -> Sample<'static> {
        let mut origin_shift = self.origin_shift;
        origin_shift[0] += z as f64 * self.spacing.map_or(1.0, |spacing| spacing[0]);
        Sample {
            image: self.image.slice(z).into_owned(),
            labels: self.labels.as_ref().map(|labels| Labels::Hard(labels.hard().slice(z).into_owned())),
            lungs: self.lungs.as_ref().map(|lungs| lungs.slice(z).into_owned()),
            named_masks: self
                .named_masks
                .iter()
                .map(|mask| mask.with_labels(mask.labels.slice(z).into_owned()))
                .collect(),
            origin_shift,
            laterality: self.laterality.clone(),
            ..*self
        }
    }

    /// The same sample, borrowed.
    pub fn borrowed(&self) -> Sample<'_> {
        Sample {
            image: self.image.borrowed(),
            labels: self.labels.as_ref().map(Labels::borrowed),
            lungs: self.lungs.as_ref().map(Voxels::borrowed),
            named_masks: self.named_masks.iter().map(|mask| mask.with_labels(mask.labels.borrowed())).collect(),
            laterality: self.laterality.clone(),
            ..*self
        }
    }

    /// The same sample, with whatever it borrowed copied.
    pub fn into_owned(self) -> Sample<'static> {
        Sample {
            image: self.image.into_owned(),
            labels: self.labels.map(Labels::into_owned),
            lungs: self.lungs.map(Voxels::into_owned),
            named_masks: self.named_masks.into_iter().map(NamedMask::into_owned).collect(),
            spacing: self.spacing,
            origin_shift: self.origin_shift,
            scale: self.scale,
            border: self.border,
            is_roi: self.is_roi,
            fill_label: self.fill_label,
            laterality: self.laterality,
            noise_stream: self.noise_stream,
        }
    }

    /// The image, the labels and the lung mask.
    pub fn into_parts(self) -> (Voxels<'a, f32>, Option<Labels<'a>>, Option<Voxels<'a, u8>>) {
        (self.image, self.labels, self.lungs)
    }
}

impl Voxels<'_, f32> {
    /// The minimum and the maximum. Fails on an empty or oversized image, and on NaN or infinity.
    pub fn extremes(&self) -> Result<Extremes> {
        Shape(self.shape()).checked_len()?;
        Extremes::of(self.values()).ok_or_else(|| {
            let mut not_finite = self.values().iter().enumerate().filter(|(_, value)| !value.is_finite());
            let first = not_finite.next().map_or([0; 3], |(index, _)| self.position(index));
            Error::NotFinite { count: 1 + not_finite.count(), first }
        })
    }
}
