//! The wavelets and their filter banks.

lungaug_core::choice! {
    /// The wavelets, under PyWavelets' names.
    pub enum Wavelet {
        /// The Haar wavelet.
        Haar = "haar",
        /// Daubechies, with 2 vanishing moments.
        Db2 = "db2",
        /// Daubechies, with 3 vanishing moments.
        Db3 = "db3",
        /// Daubechies, with 4 vanishing moments.
        Db4 = "db4",
        /// Daubechies, with 5 vanishing moments.
        Db5 = "db5",
        /// Daubechies, with 6 vanishing moments.
        Db6 = "db6",
        /// Daubechies, with 7 vanishing moments.
        Db7 = "db7",
        /// Daubechies, with 8 vanishing moments.
        Db8 = "db8",
        /// Daubechies, with 9 vanishing moments.
        Db9 = "db9",
        /// Daubechies, with 10 vanishing moments.
        Db10 = "db10",
        /// Symlet, with 4 vanishing moments.
        Sym4 = "sym4",
        /// Symlet, with 5 vanishing moments.
        Sym5 = "sym5",
        /// Symlet, with 6 vanishing moments.
        Sym6 = "sym6",
        /// Symlet, with 7 vanishing moments.
        Sym7 = "sym7",
        /// Symlet, with 8 vanishing moments.
        Sym8 = "sym8",
        /// Coiflet of order 1.
        Coif1 = "coif1",
        /// Coiflet of order 2.
        Coif2 = "coif2",
        /// Coiflet of order 3.
        Coif3 = "coif3",
        /// Biorthogonal 2.2.
        Bior22 = "bior2.2",
        /// Biorthogonal 4.4.
        Bior44 = "bior4.4",
    }
}

/// A wavelet's low-pass and high-pass filters in each direction, all of one even length.
pub struct Filters {
    pub analysis: [Vec<f32>; 2],
    pub synthesis: [Vec<f32>; 2],
}

impl Wavelet {
    pub(crate) fn filters(self) -> Filters {
        let analysis = self.low_pass().to_vec();
        let synthesis = self.dual_low_pass().map_or_else(|| analysis.iter().rev().copied().collect(), <[f32]>::to_vec);
        let alternate = |filter: &[f32], first: f32| {
            filter.iter().zip([first, -first].iter().cycle()).map(|(tap, sign)| tap * sign).collect()
        };
        let analysis_high = alternate(&synthesis, -1.0);
        let synthesis_high = alternate(&analysis, 1.0);
        Filters { analysis: [analysis, analysis_high], synthesis: [synthesis, synthesis_high] }
    }

    /// The low-pass filter of the analysis.
    #[rustfmt::skip]
    fn low_pass(self) -> &'static [f32] {
        match self {
            Self::Haar => &[0.70710677, 0.70710677],
            Self::Db2 => &[-0.12940952, 0.22414386, 0.8365163, 0.4829629],
            Self::Db3 => &[0.035226293, -0.08544128, -0.13501102, 0.4598775, 0.8068915, 0.33267054],
            Self::Db4 => &[
                -0.010597402, 0.03288301, 0.030841382, -0.18703482, -0.02798377, 0.6308808, 0.71484655, 0.23037781,
            ],
            Self::Db5 => &[
                0.0033357253, -0.012580752, -0.00624149, 0.0775715, -0.03224487, -0.2422949, 0.13842815, 0.72430855,
                0.60382926, 0.1601024,
            ],
            Self::Db6 => &[
                -0.0010773011, 0.0047772573, 0.0005538422, -0.03158204, 0.027522866, 0.097501606, -0.12976687,
                -0.2262647, 0.31525034, 0.7511339, 0.4946239, 0.11154074,
            ],
            Self::Db7 => &[
                0.0003537138, -0.0018016407, 0.00042957798, 0.0125509985, -0.016574541, -0.038029935, 0.08061261,
                0.07130922, -0.22403619, -0.143906, 0.4697823, 0.7291321, 0.39653933, 0.077852055,
            ],
            Self::Db8 => &[
                -0.00011747678, 0.0006754494, -0.00039174038, -0.004870353, 0.008746094, 0.0139810275, -0.044088256,
                -0.0173693, 0.12874743, 0.00047248456, -0.28401554, -0.015829105, 0.5853547, 0.67563075, 0.3128716,
                0.05441584,
            ],
            Self::Db9 => &[
                3.934732e-05, -0.00025196318, 0.00023038576, 0.0018476469, -0.0042815036, -0.0047232048, 0.022361662,
                0.0002509471, -0.06763283, 0.030725682, 0.14854075, -0.096840784, -0.29327378, 0.13319738, 0.6572881,
                0.6048231, 0.24383467, 0.038077947,
            ],
            Self::Db10 => &[
                -1.3264203e-05, 9.358867e-05, -0.00011646686, -0.0006858567, 0.0019924054, 0.0013953517, -0.010733175,
                0.0036065537, 0.033212673, -0.029457537, -0.071394145, 0.093057364, 0.12736934, -0.19594628,
                -0.24984643, 0.28117234, 0.68845904, 0.5272012, 0.1881768, 0.026670057,
            ],
            Self::Sym4 => &[
                -0.075765714, -0.029635528, 0.49761868, 0.8037388, 0.2978578, -0.099219546, -0.012603967, 0.0322231,
            ],
            Self::Sym5 => &[
                0.027333068, 0.02951949, -0.03913425, 0.19939753, 0.7234077, 0.63397896, 0.016602106, -0.17532809,
                -0.021101834, 0.019538883,
            ],
            Self::Sym6 => &[
                0.015404109, 0.003490712, -0.117990114, -0.048311744, 0.49105594, 0.78764117, 0.33792943, -0.07263752,
                -0.021060292, 0.0447249, 0.0017677118, -0.0078007085,
            ],
            Self::Sym7 => &[
                0.0026818146, -0.0010473849, -0.012636303, 0.030515512, 0.06789269, -0.049552836, 0.017441256,
                0.53610194, 0.76776433, 0.28862962, -0.14004724, -0.10780824, 0.0040102447, 0.010268177,
            ],
            Self::Sym8 => &[
                -0.003382416, -0.00054213236, 0.031695087, 0.0076074875, -0.14329425, -0.06127336, 0.48135966,
                0.77718574, 0.3644419, -0.05194584, -0.02721903, 0.04913718, 0.003808752, -0.014952258, -0.00030292053,
                0.0018899504,
            ],
            Self::Coif1 => &[-0.015655728, -0.07273262, 0.38486484, 0.852572, 0.33789766, -0.07273262],
            Self::Coif2 => &[
                -0.00072054943, -0.0018232089, 0.005611435, 0.023680173, -0.059434418, -0.0764886, 0.41700518,
                0.81272364, 0.38611007, -0.06737255, -0.041464936, 0.016387336,
            ],
            Self::Coif3 => &[
                -3.4599772e-05, -7.0983304e-05, 0.00046621697, 0.0011175188, -0.0025745176, -0.009007976, 0.015880546,
                0.03455503, -0.08230193, -0.07179982, 0.4284835, 0.7937772, 0.4051769, -0.06112339, -0.06577191,
                0.023452695, 0.0077825966, -0.003793513,
            ],
            Self::Bior22 => &[0.0, -0.17677669, 0.35355338, 1.0606601, 0.35355338, -0.17677669],
            Self::Bior44 => &[
                0.0, 0.037828457, -0.023849465, -0.1106244, 0.37740284, 0.8526987, 0.37740284, -0.1106244, -0.023849465,
                0.037828457,
            ],
        }
    }

    /// The low-pass filter of the synthesis, where it is not the mirror of the analysis.
    #[rustfmt::skip]
    fn dual_low_pass(self) -> Option<&'static [f32]> {
        match self {
            Self::Bior22 => Some(&[0.0, 0.35355338, 0.70710677, 0.35355338, 0.0, 0.0]),
            Self::Bior44 => Some(&[
                0.0, -0.06453888, -0.040689416, 0.41809228, 0.7884856, 0.41809228, -0.040689416, -0.06453888, 0.0, 0.0,
            ]),
            _ => None,
        }
    }
}
