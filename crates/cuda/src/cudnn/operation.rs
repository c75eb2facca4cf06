//! One pass of a convolution, described as an operation of cuDNN's graph API. Describing it needs no GPU.

use candle_core::Result;
use candle_core::cuda_backend::cudarc::cudnn::sys::cudnnBackendAttributeName_t::*;
use candle_core::cuda_backend::cudarc::cudnn::sys::cudnnBackendDescriptorType_t::*;
use candle_core::cuda_backend::cudarc::cudnn::sys::cudnnConvolutionMode_t::CUDNN_CROSS_CORRELATION;
use candle_core::cuda_backend::cudarc::cudnn::sys::cudnnDataType_t::{CUDNN_DATA_BFLOAT16, CUDNN_DATA_FLOAT};
use lungaug_network::Precision;

use super::descriptor::Descriptor;
use crate::kernels::Dims;

/// What identifies a pass's two operands and its result to cuDNN, in that order.
pub const TENSOR_IDS: [i64; 3] = [1, 2, 3];
/// Every buffer starts at a multiple of this many bytes.
const ALIGNMENT: i64 = 16;

/// The shapes of a convolution without a bias. Filters are output, slice, row, column, input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Convolution {
    pub input: Dims,
    pub filters: Dims,
    /// The zeros at both ends of z, y and x.
    pub padding: [usize; 3],
    pub stride: [usize; 3],
}

impl Convolution {
    pub fn output(&self) -> Dims {
        let size = |axis: usize| {
            (self.input[1 + axis] + 2 * self.padding[axis] - self.filters[1 + axis]) / self.stride[axis] + 1
        };
        [self.input[0], size(0), size(1), size(2), self.filters[0]]
    }

    /// 2 if the filters stay within a slice. cuDNN then gets a batch of slices, for which it has more kernels.
    fn spatial_axes(&self) -> usize {
        if self.filters[1] == 1 { 2 } else { 3 }
    }
}

/// The three passes of a convolution, named after their results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pass {
    /// From the input and the filters.
    Output,
    /// From the filters and the output's gradient.
    InputGradient,
    /// From the input and the output's gradient.
    FilterGradient,
}

/// A channels-last tensor. cuDNN lists the channels second, whatever the layout.
fn tensor(dims: Dims, spatial_axes: usize, id: i64, precision: Precision) -> Result<Descriptor> {
    let [first, depth, height, width, channels] = dims.map(|size| size as i64);
    let row = width * channels;
    let slice = height * row;
    let (sizes, strides) = match spatial_axes {
        2 => (vec![first * depth, channels, height, width], vec![slice, 1, row, channels]),
        _ => (vec![first, channels, depth, height, width], vec![depth * slice, 1, slice, row, channels]),
    };
    let data_type = match precision {
        Precision::F32 => CUDNN_DATA_FLOAT,
        Precision::Bf16 => CUDNN_DATA_BFLOAT16,
    };
    Descriptor::new(CUDNN_BACKEND_TENSOR_DESCRIPTOR)?
        .with(CUDNN_ATTR_TENSOR_DATA_TYPE, &data_type)?
        .with_all(CUDNN_ATTR_TENSOR_DIMENSIONS, &sizes)?
        .with_all(CUDNN_ATTR_TENSOR_STRIDES, &strides)?
        .with(CUDNN_ATTR_TENSOR_UNIQUE_ID, &id)?
        .with(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, &ALIGNMENT)?
        .finalise()
}

/// Accumulation is in float32.
fn convolution(shapes: Convolution) -> Result<Descriptor> {
    let axes = shapes.spatial_axes();
    let by_axis = |values: [usize; 3]| values.map(|value| value as i64)[3 - axes..].to_vec();
    Descriptor::new(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)?
        .with(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, &CUDNN_DATA_FLOAT)?
        .with(CUDNN_ATTR_CONVOLUTION_CONV_MODE, &CUDNN_CROSS_CORRELATION)?
        .with(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, &(axes as i64))?
        .with_all(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, &by_axis(shapes.padding))?
        .with_all(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, &by_axis(shapes.padding))?
        .with_all(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, &by_axis(shapes.stride))?
        .with_all(CUDNN_ATTR_CONVOLUTION_DILATIONS, &by_axis([1; 3]))?
        .finalise()
}

pub fn describe(shapes: Convolution, pass: Pass, precision: Precision) -> Result<Descriptor> {
    let Convolution { input, filters, .. } = shapes;
    let output = shapes.output();
    let (kind, [alpha, beta, parameters], tensors) = match pass {
        Pass::Output => (
            CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
            [
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
            ],
            [
                (CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, input),
                (CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, filters),
                (CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, output),
            ],
        ),
        Pass::InputGradient => (
            CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
            [
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
            ],
            [
                (CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, filters),
                (CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, output),
                (CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, input),
            ],
        ),
        Pass::FilterGradient => (
            CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
            [
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
                CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
            ],
            [
                (CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, input),
                (CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, output),
                (CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW, filters),
            ],
        ),
    };
    // Alpha scales the result, and beta what its tensor held before. A pass can so be repeated to time it.
    let mut operation = Descriptor::new(kind)?
        .with(alpha, &1.0_f32)?
        .with(beta, &0.0_f32)?
        .with_descriptor(parameters, convolution(shapes)?)?;
    for ((attribute, dims), id) in tensors.into_iter().zip(TENSOR_IDS) {
        operation = operation.with_descriptor(attribute, tensor(dims, shapes.spatial_axes(), id, precision)?)?;
    }
    operation.finalise()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cudnn_accepts_every_kind_of_convolution() {
        let kinds = [([1, 3, 3], [0, 1, 1], 1), ([1, 4, 4], [0, 1, 1], 1), ([3; 3], [1; 3], 1), ([1, 2, 2], [0; 3], 2)];
        for ([depth, height, width], padding, step) in kinds {
            let filters = [7, depth, height, width, 5];
            let shapes = Convolution { input: [2, 6, 10, 14, 5], filters, padding, stride: [1, step, step] };
            for pass in [Pass::Output, Pass::InputGradient, Pass::FilterGradient] {
                for precision in [Precision::F32, Precision::Bf16] {
                    describe(shapes, pass, precision).unwrap();
                }
            }
        }
    }
}
