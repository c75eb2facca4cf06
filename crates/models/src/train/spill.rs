//! Slices that do not fit in memory, in a temporary file that has no name and so never outlives the process.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use lungaug_core::{Frame, Laterality, Message, Remedy, Sample, Scale, Voxels};

use crate::{Error, Result};

pub struct Spill {
    folder: PathBuf,
    file: Mutex<File>,
}

/// Where a slice's arrays lie in the file, and its metadata.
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
    let text = format!("slices cannot be kept on disk ({error}); free some space, or raise the memory budget");
    Error::file(folder, Message::with_remedy(text, Remedy::RaiseMemory))
}

impl Spill {
    pub fn new(folder: &Path) -> Result<Self> {
        Ok(Self {
            folder: folder.to_owned(),
            file: tempfile::tempfile_in(folder).map_err(|error| no_room(folder, error))?.into(),
        })
    }

    pub fn bytes_of(slice: &Sample) -> usize {
        slice.image().values().len() * (size_of::<f32>() + 1 + usize::from(slice.lungs().is_some()))
    }

    /// The slice must have labels.
    pub fn write(&mut self, slice: &Sample) -> Result<Spilled> {
        let file = self.file.get_mut().unwrap_or_else(PoisonError::into_inner);
        let masks: Vec<_> =
            slice.labels().map(|labels| labels.hard()).into_iter().chain(slice.lungs().map(Voxels::borrowed)).collect();
        let mut append = || -> std::io::Result<u64> {
            let offset = file.seek(SeekFrom::End(0))?;
            file.write_all(bytemuck::cast_slice(slice.image().values()))?;
            for mask in &masks {
                file.write_all(mask.values())?;
            }
            Ok(offset)
        };
        let offset = append().map_err(|error| no_room(&self.folder, error))?;
        let Sample { scale, fill_label, .. } = *slice;
        Ok(Spilled {
            offset,
            frame: slice.frame(),
            masks: masks.len(),
            scale,
            is_roi: slice.is_roi(),
            fill_label,
            laterality: slice.laterality.clone(),
        })
    }

    pub fn read(&self, spilled: &Spilled) -> lungaug_core::Result<Sample<'static>> {
        let mut image = Voxels::filled(spilled.frame.shape, 0.0);
        let mut masks = vec![Voxels::filled(spilled.frame.shape, 0); spilled.masks];
        let mut read_arrays = || -> std::io::Result<()> {
            let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
            file.seek(SeekFrom::Start(spilled.offset))?;
            file.read_exact(bytemuck::cast_slice_mut(image.values_mut()))?;
            for mask in &mut masks {
                file.read_exact(mask.values_mut())?;
            }
            Ok(())
        };
        read_arrays().map_err(|error| lungaug_core::Error::invalid(no_room(&self.folder, error).to_string()))?;

        let mut slice = Sample::new(image)?.with_spacing(spilled.frame.spacing)?.with_labels(masks.remove(0))?;
        slice.scale = spilled.scale;
        if spilled.is_roi {
            slice.mark_as_roi();
        }
        slice.fill_label = spilled.fill_label;
        slice.laterality.clone_from(&spilled.laterality);
        if let Some(lungs) = masks.pop() { slice.with_lungs(lungs) } else { Ok(slice) }
    }
}
