pub type Rgb = [u8; 3];

pub const BACKGROUND: Rgb = [24, 24, 28];
pub const TEXT: Rgb = [235, 235, 235];
pub const FAINT_TEXT: Rgb = [160, 160, 168];

/// Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
const LABELS: [Rgb; 7] =
    [[86, 180, 233], [230, 159, 0], [213, 94, 0], [0, 158, 115], [240, 228, 66], [204, 121, 167], [0, 114, 178]];

/// The colour of a label from 1. They repeat after seven.
pub fn label(label: u8) -> Rgb {
    LABELS[(usize::from(label) + LABELS.len() - 1) % LABELS.len()]
}

/// Blue at -1, white at 0 and red at 1.
pub fn diverging(value: f32) -> Rgb {
    blend([247; 3], if value < 0.0 { [33, 102, 172] } else { [178, 24, 43] }, value.abs().min(1.0))
}

pub fn blend(from: Rgb, to: Rgb, share: f32) -> Rgb {
    std::array::from_fn(|i| (f32::from(from[i]) + share * (f32::from(to[i]) - f32::from(from[i])) + 0.5) as u8)
}
