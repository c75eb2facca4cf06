//! `lungaug export`: writes a run as an ONNX model.

use std::path::{Path, PathBuf};

use lungaug_core::{HasRemedy, Warning};
use lungaug_io::Outputs;
use lungaug_models::Run;

use super::{Destination, Written};
use crate::error::in_file;
use crate::{Error, Result};

/// Writes the run or the ensemble in `folder` as [one ONNX file](Run::to_onnx).
pub fn export(folder: &Path, destination: &Destination) -> Result<Written> {
    let path = &destination.path;
    if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx")) {
        return Err(Error::usage(format!("{}: the model is written as ONNX; end its name in .onnx", path.display())));
    }
    let run = Run::open(folder)?;
    let inputs = Run::FILES.map(|name| folder.join(name));
    let (outputs, name) = Outputs::file(path, destination.replace, inputs.iter().map(PathBuf::as_path))?;
    let model = run.to_onnx().map_err(|error| in_file(folder, error.to_message()))?;
    let file = outputs.bytes(name, model)?;
    outputs.commit()?;
    let warnings = [run.collapse_warning(), omitted_steps(&run)].into_iter().flatten().collect();
    Ok(Written { files: vec![file], seed: None, warnings })
}

/// A warning that names what this run's predictions add to its logits, if anything.
fn omitted_steps(run: &Run) -> Option<Warning> {
    let steps = [
        (run.lung_only, "the restriction to the lungs"),
        (run.tile.is_some(), "sliding-window inference at the size of its ROIs"),
        (run.members().iter().any(|member| member.patch_size.is_some()), "sliding-window inference at its patch size"),
        (run.members().iter().any(|member| member.flips), "test-time augmentation"),
        (run.closing > 1, "morphological closing"),
        (!run.postprocessing.is_empty(), "the removal of connected components"),
    ];
    let omitted: Vec<&str> = steps.into_iter().filter_map(|(is_used, step)| is_used.then_some(step)).collect();
    let message = format!("the ONNX model gives logits, and leaves these steps to its caller: {}", omitted.join(", "));
    (!omitted.is_empty()).then(|| Warning::new("steps_not_exported", message))
}
