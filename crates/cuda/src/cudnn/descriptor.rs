//! The descriptors of cuDNN's graph API. Each is a set of typed attributes, which is finalised before it is used.

use std::ffi::{CStr, c_void};
use std::sync::Arc;

use candle_core::cuda_backend::cudarc::cudnn::sys::cudnnBackendAttributeType_t::{self as AttributeType, *};
use candle_core::cuda_backend::cudarc::cudnn::sys::{
    self, cudnnBackendAttributeName_t as Attribute, cudnnBackendDescriptorType_t as Kind, cudnnStatus_t,
};
use candle_core::{Error, Result};

use crate::kernels::Address;

pub fn check(status: cudnnStatus_t) -> Result<()> {
    status.result().map_err(|error| {
        let mut text = [0_u8; 512];
        // SAFETY: cuDNN writes at most that many bytes.
        unsafe { sys::cudnnGetLastErrorString(text.as_mut_ptr().cast(), text.len()) };
        let detail = CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy();
        Error::Msg(format!("cuDNN failed with {:?} {detail}", error.0).trim_end().into())
    })
}

/// A Rust type that has the layout of one of cuDNN's attribute types.
pub trait Value {
    const TYPE: AttributeType;
}

macro_rules! values {
    ($($value:ty => $attribute_type:ident,)*) => {$(
        impl Value for $value {
            const TYPE: AttributeType = $attribute_type;
        }
    )*};
}

values! {
    i64 => CUDNN_TYPE_INT64,
    f32 => CUDNN_TYPE_FLOAT,
    Address => CUDNN_TYPE_VOID_PTR,
    Raw => CUDNN_TYPE_BACKEND_DESCRIPTOR,
    sys::cudnnHandle_t => CUDNN_TYPE_HANDLE,
    sys::cudnnDataType_t => CUDNN_TYPE_DATA_TYPE,
    sys::cudnnConvolutionMode_t => CUDNN_TYPE_CONVOLUTION_MODE,
    sys::cudnnBackendHeurMode_t => CUDNN_TYPE_HEUR_MODE,
}

/// Owns one of cuDNN's descriptors, and destroys it on drop.
#[repr(transparent)]
struct Raw(sys::cudnnBackendDescriptor_t);

// SAFETY: a descriptor is data on the host, and belongs to no thread.
unsafe impl Send for Raw {}
// SAFETY: all the clones of a descriptor belong to one `Cudnn`, which one thread uses at a time.
unsafe impl Sync for Raw {}

/// A descriptor, with those that it was made from: cuDNN does not promise to copy them.
#[derive(Clone)]
pub struct Descriptor {
    raw: Arc<Raw>,
    sources: Vec<Descriptor>,
}

impl Descriptor {
    pub fn new(kind: Kind) -> Result<Self> {
        Ok(Self { raw: Arc::new(Raw::new(kind)?), sources: Vec::new() })
    }

    pub fn raw(&self) -> sys::cudnnBackendDescriptor_t {
        self.raw.0
    }

    pub fn with_descriptor(mut self, attribute: Attribute, source: Self) -> Result<Self> {
        self = self.with(attribute, &*source.raw)?;
        self.sources.push(source);
        Ok(self)
    }

    /// Reads an attribute that holds up to `capacity` descriptors of one kind.
    pub fn descriptors(&self, attribute: Attribute, kind: Kind, capacity: usize) -> Result<Vec<Self>> {
        // cuDNN fills descriptors that exist already.
        let mut all = (0..capacity).map(|_| Raw::new(kind)).collect::<Result<Vec<_>>>()?;
        let count = self.read(attribute, &mut all)?;
        Ok(all.into_iter().take(count).map(|raw| Self { raw: Arc::new(raw), sources: vec![self.clone()] }).collect())
    }

    pub fn with<V: Value>(self, attribute: Attribute, value: &V) -> Result<Self> {
        self.with_all(attribute, std::slice::from_ref(value))
    }

    pub fn with_all<V: Value>(self, attribute: Attribute, values: &[V]) -> Result<Self> {
        let count = values.len() as i64;
        // SAFETY: the descriptor is live, and cuDNN copies `count` values of the type that it is told.
        check(unsafe { sys::cudnnBackendSetAttribute(self.raw(), attribute, V::TYPE, count, values.as_ptr().cast()) })?;
        Ok(self)
    }

    pub fn finalise(self) -> Result<Self> {
        // SAFETY: the descriptor is live.
        check(unsafe { sys::cudnnBackendFinalize(self.raw()) }).map(|()| self)
    }

    /// Reads an attribute into `values`, and returns how many of them it filled.
    pub fn read<V: Value>(&self, attribute: Attribute, values: &mut [V]) -> Result<usize> {
        // SAFETY: `V` has the layout of its attribute type.
        unsafe { self.read_as(attribute, V::TYPE, values) }
    }

    /// An engine's numerical or behaviour notes. They are numbers, since a newer cuDNN has more than cudarc's enums.
    pub fn notes(&self, attribute: Attribute, note_type: AttributeType) -> Result<Vec<u32>> {
        assert!(matches!(note_type, CUDNN_TYPE_NUMERICAL_NOTE | CUDNN_TYPE_BEHAVIOR_NOTE));
        let mut notes = [0_u32; 32];
        // SAFETY: both kinds of note are C enums of 32 bits.
        let count = unsafe { self.read_as(attribute, note_type, &mut notes) }?;
        Ok(notes[..count].to_vec())
    }

    /// # Safety
    ///
    /// `V` must have the layout of `value_type`.
    unsafe fn read_as<V>(&self, attribute: Attribute, value_type: AttributeType, values: &mut [V]) -> Result<usize> {
        let capacity = values.len() as i64;
        let pointer: *mut c_void = values.as_mut_ptr().cast();
        let mut count = 0;
        // SAFETY: the descriptor is live, and cuDNN writes at most `capacity` values.
        check(unsafe {
            sys::cudnnBackendGetAttribute(self.raw(), attribute, value_type, capacity, &raw mut count, pointer)
        })?;
        Ok(count.min(capacity) as usize)
    }
}

impl Raw {
    fn new(kind: Kind) -> Result<Self> {
        let mut raw = std::ptr::null_mut();
        // SAFETY: it only writes the pointer.
        check(unsafe { sys::cudnnBackendCreateDescriptor(kind, &raw mut raw) }).map(|()| Self(raw))
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        // SAFETY: `new` made it, and nothing else destroys it.
        unsafe { sys::cudnnBackendDestroyDescriptor(self.0) };
    }
}
