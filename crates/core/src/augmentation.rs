//! The traits for the four kinds of step.
//!
//! A step first draws its random parameters, which are recorded, and then applies them. Applying uses no randomness of
//! its own, which is why a record replays exactly.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::warp::{Mapping, WarpInput};
use crate::{Draws, Frame, Pipeline, Result, Sample};

/// [`Intensity::apply`] for copies of one sample, with the work that they share already done.
pub type Prepared<'a, D> = Box<dyn Fn(&D, &mut Sample) -> Result<()> + Send + Sync + 'a>;

/// A step that changes the image alone.
pub trait Intensity: Send + Sync + 'static {
    /// The random parameters of one application, which the record stores.
    type Draw: Serialize + DeserializeOwned;

    /// Checks the parameters against each other when a pipeline is built or parsed. Each is already within its bounds.
    fn validate(&self) -> Result<()> {
        Ok(())
    }

    /// Draws the random parameters for this sample.
    fn draw(&self, sample: &Sample, draws: &mut Draws) -> Result<Self::Draw>;

    /// Changes the image, and the scale if the value of air moves.
    fn apply(&self, draw: &Self::Draw, sample: &mut Sample) -> Result<()>;

    /// Does once what every copy of `sample` would repeat, such as a forward transform. The result must equal that
    /// of [`apply`](Self::apply).
    fn prepare<'a>(&'a self, _sample: &Sample) -> Option<Prepared<'a, Self::Draw>> {
        None
    }
}

/// A spatial transform. It gives a coordinate map, and consecutive warps are composed and resampled once.
pub trait Warp: Send + Sync + 'static {
    /// The random parameters of one application, which the record stores.
    type Draw: Serialize + DeserializeOwned;

    /// Checks the parameters against each other when a pipeline is built or parsed. Each is already within its bounds.
    fn validate(&self) -> Result<()> {
        Ok(())
    }

    /// Draws the random parameters, given the grid and the labels that the earlier steps produce.
    fn draw(&self, input: &WarpInput, draws: &mut Draws) -> Result<Self::Draw>;

    /// Where in `frame` each voxel of the result comes from.
    fn mapping(&self, draw: &Self::Draw, frame: Frame) -> Result<Mapping>;
}

/// A step that combines a sample with a partner of the same size. The steps before it run on the partner too, with
/// their own draws.
pub trait Mix: Send + Sync + 'static {
    /// The random parameters of one application, which the record stores.
    type Draw: Serialize + DeserializeOwned;

    /// Checks the parameters against each other when a pipeline is built or parsed. Each is already within its bounds.
    fn validate(&self) -> Result<()> {
        Ok(())
    }

    /// Picks the partner's index. The default is uniform.
    fn choose(&self, partners: &dyn Partners, draws: &mut Draws) -> usize {
        draws.below(partners.count())
    }

    /// Draws the random parameters for this pair.
    fn draw(&self, sample: &Sample, partner: &Sample, draws: &mut Draws) -> Result<Self::Draw>;

    /// Mixes the partner into the sample, usually through [`Sample::blend`].
    fn apply(&self, draw: &Self::Draw, sample: &mut Sample, partner: &Sample) -> Result<()>;
}

/// A step that runs one of several pipelines, such as `one_of` or a preset.
pub trait Group: Send + Sync + 'static {
    /// Checks the parameters against each other when a pipeline is built or parsed. Each is already within its bounds.
    fn validate(&self) -> Result<()> {
        Ok(())
    }

    /// The pipelines to choose from.
    fn branches(&self) -> &[Pipeline];

    /// The index of the branch to run.
    fn choose(&self, frame: Frame, draws: &mut Draws) -> Result<usize>;
}

/// The samples that a mix may take its partner from.
pub trait Partners: Sync {
    /// The number of samples.
    fn count(&self) -> usize;

    /// The sample at an index below [`count`](Self::count).
    fn get(&self, index: usize) -> Result<Sample<'_>>;

    /// For each label, the indices of the samples that hold it. The default reads every sample, so a large set should
    /// keep the answer.
    fn by_class(&self) -> std::borrow::Cow<'_, [Vec<usize>]> {
        let mut holders = vec![Vec::new(); 256];
        for index in 0..self.count() {
            let Ok(sample) = self.get(index) else { continue };
            let Some(labels) = sample.labels() else { continue };
            for label in labels.hard().distinct() {
                holders[usize::from(label)].push(index);
            }
        }
        holders.retain(|indices| !indices.is_empty());
        holders.into()
    }
}

impl Partners for Sample<'_> {
    fn count(&self) -> usize {
        1
    }

    fn get(&self, _: usize) -> Result<Sample<'_>> {
        Ok(self.borrowed())
    }
}

impl Partners for Vec<Sample<'_>> {
    fn count(&self) -> usize {
        self.len()
    }

    fn get(&self, index: usize) -> Result<Sample<'_>> {
        Ok(self[index].borrowed())
    }
}
