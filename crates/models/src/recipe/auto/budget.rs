//! The sizes that suit a budget. A short run learns most at a low resolution, where a small patch shows much anatomy.

use super::Planner;
use crate::Device;

/// A GPU trains about as fast as this many threads.
const THREADS_PER_GPU: f64 = 200.0;

/// The kind of machine that a training is planned for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compute {
    /// The threads of the current pool.
    #[default]
    Cpu,
    /// One GPU, which affords a finer spacing, a larger patch and a wider network.
    Gpu,
}

impl From<Device> for Compute {
    /// `device` is that of an open [`Hardware`](crate::Hardware).
    fn from(device: Device) -> Self {
        if matches!(device, Device::Cuda(_)) { Self::Gpu } else { Self::Cpu }
    }
}

/// The least budget that a tier applies from: either of the two.
pub struct Threshold {
    /// The time limit, multiplied by the number of threads.
    thread_seconds: f64,
    steps: usize,
}

/// The sizes for a 2D network.
pub struct SliceTier {
    from: Threshold,
    /// Slices are downsampled until their longer side has this many pixels.
    pub longer_side: f64,
    pub patch_size: usize,
    pub batch_size: usize,
    pub width: usize,
}

/// The sizes for a 3D network.
pub struct VolumeTier {
    from: Threshold,
    /// Volumes are downsampled until the median one has this many voxels.
    pub case_voxels: f64,
    pub patch_voxels: usize,
    pub batch_size: usize,
    pub width: usize,
    pub max_depth: usize,
    /// The finest levels that convolve within slices only, which is cheaper.
    pub planar_levels: usize,
    /// A short run needs a higher one than the default.
    pub learning_rate: Option<f64>,
}

const fn from(thread_seconds: f64, steps: usize) -> Threshold {
    Threshold { thread_seconds, steps }
}

#[rustfmt::skip]
const SLICE_TIERS: [SliceTier; 3] = [
    SliceTier { from: from(0.0, 0),        longer_side: 144.0, patch_size: 56, batch_size: 10, width: 16 },
    SliceTier { from: from(400.0, 12000),  longer_side: 224.0, patch_size: 80, batch_size: 6,  width: 16 },
    SliceTier { from: from(4000.0, 30000), longer_side: 256.0, patch_size: 96, batch_size: 8,  width: 32 },
];

#[rustfmt::skip]
const VOLUME_TIERS: [VolumeTier; 4] = [
    VolumeTier { from: from(0.0, 0),         case_voxels: 5e5, patch_voxels: 16 * 32 * 32, batch_size: 3, width: 16, max_depth: 3, planar_levels: 1, learning_rate: Some(0.008) },
    VolumeTier { from: from(400.0, 1500),    case_voxels: 7e5, patch_voxels: 24 * 40 * 40, batch_size: 2, width: 16, max_depth: 3, planar_levels: 1, learning_rate: Some(0.006) },
    VolumeTier { from: from(4000.0, 12000),  case_voxels: 3e6, patch_voxels: 40 * 64 * 64, batch_size: 2, width: 16, max_depth: 4, planar_levels: 0, learning_rate: None },
    VolumeTier { from: from(24000.0, 30000), case_voxels: 8e6, patch_voxels: 64 * 96 * 96, batch_size: 2, width: 32, max_depth: 4, planar_levels: 0, learning_rate: None },
];
/// With a limit in steps or epochs, which says nothing of time, a GPU gets at least this tier.
const GPU_VOLUME_TIER: usize = 3;

impl Planner<'_> {
    fn affords(&self, threshold: &Threshold) -> bool {
        let threads = match self.settings.compute() {
            Compute::Cpu => rayon::current_num_threads() as f64,
            Compute::Gpu => THREADS_PER_GPU,
        };
        self.recipe.max_seconds.unwrap_or(0.0) * threads >= threshold.thread_seconds
            || self.recipe.steps.unwrap_or(0) >= threshold.steps
    }

    pub(super) fn slice_tier(&self) -> &'static SliceTier {
        &SLICE_TIERS[SLICE_TIERS.iter().rposition(|tier| self.affords(&tier.from)).unwrap_or(0)]
    }

    pub(super) fn volume_tier(&self) -> &'static VolumeTier {
        let affordable = VOLUME_TIERS.iter().rposition(|tier| self.affords(&tier.from)).unwrap_or(0);
        let is_untimed_gpu = self.settings.compute() == Compute::Gpu && self.recipe.max_seconds.is_none();
        &VOLUME_TIERS[if is_untimed_gpu { affordable.max(GPU_VOLUME_TIER) } else { affordable }]
    }
}
