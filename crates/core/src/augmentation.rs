//! The kinds of step. Each draws first, into a value that is recorded, and then applies what it drew. Applying uses
//! no randomness of its own, which is why a record replays exactly.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::warp::{Mapping, WarpInput};
use crate::{Draws, Frame, Pipeline, Result, Sample};

/// [`Intensity::apply`] for copies of one sample, with the work that they share already done.
pub type Prepared<'a, D> = Box<dyn Fn(&D, &mut Sample) -> Result<()> + Send + Sync + 'a>;

/// A step that changes the image alone.
pub trait Intensity: Send + Sync + 'static {
    /// All that is random about one use of the step.
    type Draw: Serialize + DeserializeOwned;

    /// Draws for this sample.
    fn draw(&self, sample: &Sample, draws: &mut Draws) -> Result<Self::Draw>;

    /// Changes the image, and the scale if the value of air moves.
    fn apply(&self, draw: &Self::Draw, sample: &mut Sample) -> Result<()>;

    /// Does once what every copy of `sample` would repeat, such as a forward transform. The result must equal that
    /// of [`apply`](Self::apply).
    fn prepare<'a>(&'a self, _sample: &Sample) -> Option<Prepared<'a, Self::Draw>> {
        None
    }
}

/// A step that moves voxels. It gives a coordinate map, and neighbouring warps are resampled together, once.
pub trait Warp: Send + Sync + 'static {
    /// All that is random about one use of the step.
    type Draw: Serialize + DeserializeOwned;

    /// Draws for the grid and the labels as the steps before leave them.
    fn draw(&self, input: &WarpInput, draws: &mut Draws) -> Result<Self::Draw>;

    /// Where in `frame` each voxel of the result comes from.
    fn mapping(&self, draw: &Self::Draw, frame: Frame) -> Result<Mapping>;
}

/// A step that combines a sample with a partner of the same size. The steps before it run on the partner too, with
/// their own draws.
pub trait Mix: Send + Sync + 'static {
    /// All that is random about one use of the step.
    type Draw: Serialize + DeserializeOwned;

    /// Picks the partner's index. The default is uniform.
    fn choose(&self, partners: &dyn Partners, draws: &mut Draws) -> usize {
        draws.below(partners.count())
    }

    /// Draws for this pair.
    fn draw(&self, sample: &Sample, partner: &Sample, draws: &mut Draws) -> Result<Self::Draw>;

    /// Mixes the partner into the sample, usually through [`Sample::blend`].
    fn apply(&self, draw: &Self::Draw, sample: &mut Sample, partner: &Sample) -> Result<()>;
}

/// A step that runs one of several pipelines, such as `one_of` or a preset.
pub trait Group: Send + Sync + 'static {
    /// The pipelines to choose from.
    fn branches(&self) -> &[Pipeline];

    /// The index of the branch to run.
    fn choose(&self, frame: Frame, draws: &mut Draws) -> Result<usize>;
}

/// The samples that a mix may take its partner from.
pub trait Partners: Sync {
    /// How many there are.
    fn count(&self) -> usize;

    /// The one with an index below [`count`](Self::count).
    fn get(&self, index: usize) -> Result<Sample<'_>>;

    /// For each label, the indices of the samples that hold it. The default reads every sample, so a large set should
    /// keep the answer.
    fn by_class(&self) -> std::borrow::Cow<'_, [Vec<usize>]> {
        let mut holders = vec![Vec::new(); 256];
        for index in 0..self.count() {
            let labels = self.get(index).ok().and_then(|sample| Some(sample.labels()?.hard().distinct()));
            labels.into_iter().flatten().for_each(|label| holders[usize::from(label)].push(index));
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
