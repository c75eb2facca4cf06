//! Execution plans: the engine configurations that cuDNN's heuristics propose for an operation, ready to run.

use candle_core::cuda_backend::cudarc::cudnn::sys::cudnnBackendAttributeName_t::*;
use candle_core::cuda_backend::cudarc::cudnn::sys::cudnnBackendAttributeType_t::*;
use candle_core::cuda_backend::cudarc::cudnn::sys::cudnnBackendBehaviorNote_t::*;
use candle_core::cuda_backend::cudarc::cudnn::sys::cudnnBackendDescriptorType_t::*;
use candle_core::cuda_backend::cudarc::cudnn::sys::cudnnBackendHeurMode_t::*;
use candle_core::cuda_backend::cudarc::cudnn::sys::cudnnBackendNumericalNote_t::*;
use candle_core::cuda_backend::cudarc::cudnn::sys::{self, cudnnHandle_t};
use candle_core::{Result, bail};
use lungaug_network::Precision;

use super::descriptor::{Descriptor, check};
use super::operation::TENSOR_IDS;
use crate::kernels::Address;

const MAX_WORKSPACE_BYTES: usize = 1 << 30;
/// How many configurations each of cuDNN's heuristics is asked for.
const MAX_CONFIGURATIONS: usize = 64;

/// One engine with its settings, which include the type of its arithmetic.
pub struct Plan {
    descriptor: Descriptor,
    pub workspace_bytes: usize,
}

impl Plan {
    /// Fails if the engine does not support the operation after all.
    fn new(handle: cudnnHandle_t, configuration: Descriptor) -> Result<Self> {
        let descriptor = Descriptor::new(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)?
            .with(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, &handle)?
            .with_descriptor(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration)?
            .finalise()?;
        let mut bytes = [0_i64];
        descriptor.read(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, &mut bytes)?;
        Ok(Self { descriptor, workspace_bytes: bytes[0] as usize })
    }

    /// Launches it on the handle's stream. `operands` are the two that the pass takes, and then its result.
    pub fn launch(&self, handle: cudnnHandle_t, operands: [Address; 3], workspace: Address) -> Result<()> {
        let addresses = Descriptor::new(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)?
            .with_all(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, &TENSOR_IDS)?
            .with_all(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, &operands)?
            .with(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, &workspace)?
            .finalise()?;
        // SAFETY: the handle and the descriptors are live. For the addresses, see the crate's documentation.
        check(unsafe { sys::cudnnBackendExecute(handle, self.descriptor.raw(), addresses.raw()) })
    }
}

/// Up to `count` usable plans for an operation, in the order that the heuristics rank them.
pub fn ranked(handle: cudnnHandle_t, operation: Descriptor, precision: Precision, count: usize) -> Result<Vec<Plan>> {
    let graph = Descriptor::new(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)?
        .with(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, &handle)?
        .with_descriptor(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation)?
        .finalise()?;
    let mut last_error = String::new();
    let mut plans = Vec::new();
    // The fallback list has general engines, which are slow but take any shape.
    for mode in [CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK] {
        let configurations = proposed(&graph, mode).inspect_err(|error| last_error = format!(" ({error})"));
        for configuration in configurations.into_iter().flatten() {
            match usable_plan(handle, configuration, precision) {
                Ok(plan) => plans.extend(plan),
                Err(error) => last_error = format!(" ({error})"),
            }
            if plans.len() == count {
                break;
            }
        }
        if !plans.is_empty() {
            return Ok(plans);
        }
    }
    bail!("cuDNN has no engine for a convolution of this network{last_error}; use the plain executor")
}

/// The engine configurations that one of cuDNN's heuristics proposes, best first.
fn proposed(graph: &Descriptor, mode: sys::cudnnBackendHeurMode_t) -> Result<Vec<Descriptor>> {
    Descriptor::new(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)?
        .with_descriptor(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph.clone())?
        .with(CUDNN_ATTR_ENGINEHEUR_MODE, &mode)?
        .finalise()?
        .descriptors(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, MAX_CONFIGURATIONS)
}

fn usable_plan(handle: cudnnHandle_t, configuration: Descriptor, precision: Precision) -> Result<Option<Plan>> {
    for engine in configuration.descriptors(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1)? {
        if !is_suitable(&engine, precision)? {
            return Ok(None);
        }
    }
    let plan = Plan::new(handle, configuration)?;
    Ok((plan.workspace_bytes <= MAX_WORKSPACE_BYTES).then_some(plan))
}

/// Whether an engine keeps the precision, and is compiled already: compiling one takes longer than it would save.
fn is_suitable(engine: &Descriptor, precision: Precision) -> Result<bool> {
    let numerics = engine.notes(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE)?;
    let behaviour = engine.notes(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE)?;
    let has = |note: sys::cudnnBackendNumericalNote_t| numerics.contains(&(note as u32));
    // Tensor cores round float32 to TF32, which has ten bits.
    let rounds_to_tf32 = precision == Precision::F32 && has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
    let loses_precision = rounds_to_tf32
        || has(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS)
        || has(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION);
    Ok(!loses_precision && !behaviour.contains(&(CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION as u32)))
}
