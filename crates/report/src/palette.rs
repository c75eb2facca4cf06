//! The colours of images and their overlays.

pub type Rgb = [u8; 3];

pub const BACKGROUND: Rgb = [24, 24, 28];
pub const TEXT: Rgb = [235, 235, 235];
pub const FAINT_TEXT: Rgb = [160, 160, 168];

/// The Okabe-Ito palette, whose colours stay distinct under the common kinds of colour blindness.
const LABELS: [Rgb; 7] =
    [[86, 180, 233], [230, 159, 0], [213, 94, 0], [0, 158, 115], [240, 228, 66], [204, 121, 167], [0, 114, 178]];

/// The colour of a label. Label 1 has the first, and the colours repeat after seven.
pub fn label(label: u8) -> Rgb {
    LABELS[(usize::from(label) + LABELS.len() - 1) % LABELS.len()]
}

/// A diverging colour map: blue at -1, white at 0 and red at 1.
pub fn diverging(value: f32) -> Rgb {
    const BLUE: Rgb = [33, 102, 172];
    const WHITE: Rgb = [247, 247, 247];
    const RED: Rgb = [178, 24, 43];
    let extreme = if value < 0.0 { BLUE } else { RED };
    blend(WHITE, extreme, value.abs().min(1.0))
}

/// Draws `foreground` over `background` with an opacity from 0 to 1.
pub fn blend(background: Rgb, foreground: Rgb, opacity: f32) -> Rgb {
    std::array::from_fn(|channel| {
        let from = f32::from(background[channel]);
        let to = f32::from(foreground[channel]);
        (from + opacity * (to - from) + 0.5) as u8
    })
}
