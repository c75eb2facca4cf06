//! Five wavelet-noise copies with `lungaug-spectral` as the only dependency: no file formats and no networks are
//! compiled.

use lungaug_spectral::Dwt;
use lungaug_spectral::core::Result;
use lungaug_spectral::core::prelude::*;

fn main() -> Result<()> {
    let disc = Voxels::from_fn([1, 128, 128], |[_, y, x]| {
        if y.abs_diff(64).pow(2) + x.abs_diff(64).pow(2) < 2500 { 40.0 } else { -1000.0 }
    });
    let scan = Sample::new(disc)?;
    let pipeline = Dwt::new().eta(0.005).build()?;
    for copy in pipeline.copies(&scan, None, 5, Seed::new(7)).iter() {
        let copy = copy?;
        let change = &copy.sample.image().view() - &scan.image().view();
        let largest = change.fold(0.0f32, |largest, hu| largest.max(hu.abs()));
        println!("rho {}: pixels changed by up to {largest:.1} HU", copy.record.steps[0].drawn["rho"]);
    }
    Ok(())
}
