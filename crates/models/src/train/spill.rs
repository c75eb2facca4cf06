//! Samples that do not fit in memory, in a temporary file that has no name and so never outlives the process.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::iter::once;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use lungaug_core::{Frame, Laterality, Message, Remedy, Sample, Scale, Voxels};

use super::block::Block;
use crate::{Error, Result};

pub struct Spill {
    folder: PathBuf,
    file: Mutex<File>,
}

/// Where a sample's arrays lie in the file, and its metadata.
pub struct Spilled {
    offset: u64,
    pub frame: Frame,
    masks: usize,
    scale: Scale,
    is_roi: bool,
    fill_label: u8,
    laterality: Laterality,
}

fn no_room(folder: &Path, error: std::io::Error) -> Error {
    let text = format!("samples cannot be kept on disk ({error}); free some space, or raise the memory budget");
    Error::file(folder, Message::with_remedy(text, Remedy::RaiseMemory))
}

impl Spill {
    pub fn new(folder: &Path) -> Result<Self> {
        Ok(Self {
            folder: folder.to_owned(),
            file: tempfile::tempfile_in(folder).map_err(|error| no_room(folder, error))?.into(),
        })
    }

    pub fn bytes_of(sample: &Sample) -> usize {
        let masks = usize::from(sample.labels().is_some()) + usize::from(sample.lungs().is_some());
        sample.image().values().len() * (size_of::<f32>() + masks)
    }

    /// A sample with a lung mask must have labels.
    pub fn write(&mut self, sample: &Sample) -> Result<Spilled> {
        let file = self.file.get_mut().unwrap_or_else(PoisonError::into_inner);
        let masks: Vec<_> = sample
            .labels()
            .map(|labels| labels.hard())
            .into_iter()
            .chain(sample.lungs().map(Voxels::borrowed))
            .collect();
        let mut append = || -> std::io::Result<u64> {
            let offset = file.seek(SeekFrom::End(0))?;
            file.write_all(bytemuck::cast_slice(sample.image().values()))?;
            for mask in &masks {
                file.write_all(mask.values())?;
            }
            Ok(offset)
        };
        let offset = append().map_err(|error| no_room(&self.folder, error))?;
        let Sample { scale, fill_label, .. } = *sample;
        Ok(Spilled {
            offset,
            frame: sample.frame(),
            masks: masks.len(),
            scale,
            is_roi: sample.is_roi(),
            fill_label,
            laterality: sample.laterality.clone(),
        })
    }

    /// A block of a sample, padded where it reaches outside. Only the rows that it touches are read.
    pub fn read(&self, spilled: &Spilled, block: Block) -> lungaug_core::Result<Sample<'static>> {
        let whole = spilled.frame.shape;
        // Padding by reflection may show any row.
        let mut rows = if spilled.is_roi { Block::whole(whole) } else { block.clipped(whole) };
        (rows.start[2], rows.shape[2]) = (0, whole[2]);
        let mut image = Voxels::filled(rows.shape, 0.0);
        let mut masks = vec![Voxels::filled(rows.shape, 0); spilled.masks];

        let mut offset = spilled.offset;
        let mut read_array = |into: &mut [u8]| -> std::io::Result<()> {
            let bytes_per_row = into.len() / (rows.shape[0] * rows.shape[1]);
            let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
            for (z, into) in rows.range(0).zip(into.chunks_mut(rows.shape[1] * bytes_per_row)) {
                let first_row = z * whole[1] + rows.range(1).start;
                file.seek(SeekFrom::Start(offset + (first_row * bytes_per_row) as u64))?;
                file.read_exact(into)?;
            }
            offset += (whole[0] * whole[1] * bytes_per_row) as u64;
            Ok(())
        };
        for array in once(bytemuck::cast_slice_mut(image.values_mut())).chain(masks.iter_mut().map(Voxels::values_mut))
        {
            read_array(array)
                .map_err(|error| lungaug_core::Error::invalid(no_room(&self.folder, error).to_string()))?;
        }

        let mut sample = Sample::new(image)?.with_spacing(spilled.frame.spacing)?;
        let mut masks = masks.into_iter();
        if let Some(labels) = masks.next() {
            sample = sample.with_labels(labels)?;
        }
        if let Some(lungs) = masks.next() {
            sample = sample.with_lungs(lungs)?;
        }
        sample.scale = spilled.scale;
        if spilled.is_roi {
            sample.mark_as_roi();
        }
        sample.fill_label = spilled.fill_label;
        sample.laterality.clone_from(&spilled.laterality);
        Ok(block.within(rows).crop(sample))
    }
}
