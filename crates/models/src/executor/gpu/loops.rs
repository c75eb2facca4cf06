//! The [`Library`] from its definitions, in plain loops on the CPU. It insists on all that cuDNN does.

use candle_core::{DType, Device, Result, Tensor};
use lungaug_core::ndarray::{Array1, Array4, Axis, indices};
use lungaug_kernels::NORM_EPSILON;

use super::layout::dims;
use super::{Convolution, Library, Pass};

pub struct Loops;

fn values(tensor: &Tensor) -> Vec<f64> {
    assert!(tensor.is_contiguous());
    tensor.to_dtype(DType::F64).and_then(|wide| wide.flatten_all()?.to_vec1()).unwrap()
}

fn array(tensor: &Tensor) -> Array4<f64> {
    Array4::from_shape_vec(dims(tensor).unwrap(), values(tensor)).unwrap()
}

fn row(tensor: &Tensor) -> Array1<f64> {
    assert_eq!(tensor.dtype(), DType::F32);
    values(tensor).into()
}

fn tensor(array: &Array4<f64>, like: &Tensor) -> Result<Tensor> {
    Tensor::from_iter(array.iter().copied(), &Device::Cpu)?.reshape(array.shape())?.to_dtype(like.dtype())
}

fn row_tensor(row: &Array1<f64>) -> Result<Tensor> {
    Tensor::from_iter(row.iter().map(|&value| value as f32), &Device::Cpu)
}

fn by_channel(map: &Array4<f64>) -> Array1<f64> {
    map.axis_iter(Axis(3)).map(|channel| channel.sum()).collect()
}

fn per_std(variances: Array1<f64>) -> Array1<f64> {
    variances.mapv(|variance| (variance + f64::from(NORM_EPSILON)).sqrt().recip())
}

/// Where the first of the largest values of a pooled pixel lies.
fn winner(map: &Array4<f64>, (image, y, x, channel): (usize, usize, usize, usize)) -> [usize; 4] {
    let places = (0..4).map(|tap| [image, 2 * y + tap / 2, 2 * x + tap % 2, channel]);
    places.min_by(|&a, &b| map[b].total_cmp(&map[a])).unwrap()
}

impl Library for Loops {
    fn convolve(&mut self, shapes: Convolution, pass: Pass, operands: [&Tensor; 2]) -> Result<Tensor> {
        let (expected, result_dims) = shapes.operands(pass);
        let [result, first, second] = match pass {
            Pass::Output => [2, 0, 1],
            Pass::InputGradient => [0, 1, 2],
            Pass::FilterGradient => [1, 0, 2],
        };
        assert!([dims(operands[0])?, dims(operands[1])?] == expected && operands[0].dtype() == operands[1].dtype());
        let ([a, b], mut sums) = (operands.map(array), Array4::zeros(result_dims));
        for (image, y, x, output) in indices(shapes.output()) {
            for (row, column, input) in indices([shapes.filters[1], shapes.filters[2], shapes.filters[3]]) {
                let [from_y, from_x] =
                    [(y, row), (x, column)].map(|(at, tap)| (at * shapes.stride + tap).wrapping_sub(shapes.padding));
                if from_y < shapes.input[1] && from_x < shapes.input[2] {
                    let places = [[image, from_y, from_x, input], [output, row, column, input], [image, y, x, output]];
                    sums[places[result]] += a[places[first]] * b[places[second]];
                }
            }
        }
        tensor(&sums, operands[0])
    }

    fn norm(&mut self, map: &Tensor, [factors, offsets]: [&Tensor; 2]) -> Result<[Tensor; 3]> {
        let (values, count) = (array(map), (map.elem_count() / map.dim(3)?) as f64);
        let means = by_channel(&values) / count;
        let per_std = per_std(by_channel(&(&values - &means).pow2()) / count);
        Ok([
            tensor(&((values - &means) * &per_std * row(factors) + row(offsets)), map)?,
            row_tensor(&means)?,
            row_tensor(&per_std)?,
        ])
    }

    fn fixed_norm(
        &mut self,
        map: &Tensor,
        [factors, offsets]: [&Tensor; 2],
        [means, variances]: [&Tensor; 2],
    ) -> Result<Tensor> {
        tensor(&((array(map) - row(means)) * per_std(row(variances)) * row(factors) + row(offsets)), map)
    }

    fn norm_gradient(
        &mut self,
        map: &Tensor,
        out_gradient: &Tensor,
        factors: &Tensor,
        [means, per_std]: [&Tensor; 2],
    ) -> Result<[Tensor; 3]> {
        let (standard, arriving) = ((array(map) - row(means)) * row(per_std), array(out_gradient));
        let (of_factors, of_offsets) = (by_channel(&(&standard * &arriving)), by_channel(&arriving));
        let given_back = (standard * &of_factors + &of_offsets) / (map.elem_count() / map.dim(3)?) as f64;
        Ok([
            tensor(&((arriving - given_back) * row(factors) * row(per_std)), map)?,
            row_tensor(&of_factors)?,
            row_tensor(&of_offsets)?,
        ])
    }

    fn pool(&mut self, map: &Tensor) -> Result<Tensor> {
        let ([images, height, width, channels], values) = (dims(map)?, array(map));
        assert!(height % 2 == 0 && width % 2 == 0);
        tensor(
            &Array4::from_shape_fn([images, height / 2, width / 2, channels], |place| values[winner(&values, place)]),
            map,
        )
    }

    fn pool_gradient(&mut self, map: &Tensor, out: &Tensor, out_gradient: &Tensor) -> Result<Tensor> {
        assert_eq!(out.dims(), out_gradient.dims());
        let (values, mut result) = (array(map), Array4::zeros(dims(map)?));
        array(out_gradient).indexed_iter().for_each(|(place, &arriving)| result[winner(&values, place)] = arriving);
        tensor(&result, map)
    }
}
