//! Algorithm 1 with `lungaug-spectral` as the only dependency: no file formats and no networks are compiled.

use lungaug_spectral::core::{Pipeline, Result, Sample, Seed, Voxels};

fn main() -> Result<()> {
    let disc = Voxels::from_fn([1, 128, 128], |[_, y, x]| {
        if y.abs_diff(64).pow(2) + x.abs_diff(64).pow(2) < 2500 { 40.0 } else { -1000.0 }
    });
    let scan = Sample::new(disc)?;
    let pipeline: Pipeline = "dwt(eta=0.005)".parse()?;
    for copy in pipeline.copies(&scan, None, 5, Seed::new(7)).iter() {
        let copy = copy?;
        let largest = copy
            .sample
            .image()
            .values()
            .iter()
            .zip(scan.image().values())
            .map(|(new, old)| (new - old).abs())
            .fold(0.0, f32::max);
        println!("rho {}: pixels moved by up to {largest:.1} HU", copy.record.steps[0].drawn["rho"]);
    }
    Ok(())
}
