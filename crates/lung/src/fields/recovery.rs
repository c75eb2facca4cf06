//! Gives the lung back what is too dense for a threshold: vessels, nodules and consolidation.

use super::rays::Rays;
use super::tissues::Tissues;
use crate::plane::Plane;

/// Half the width of a vessel or a septum that reaches the lung's edge.
const CRACK_MM: f64 = 3.0;
/// A hole of up to 25 mm across is a vessel or a nodule. A larger one may be the dome of the diaphragm.
const NODULE_MM2: f64 = 500.0;
/// Half of what lies between healthy lung and a rib, with the dents that ribs make.
const PLEURA_MM: f64 = 4.0;
/// The depth of lung that shows whether its border is sharp.
const BORDER_MM: f64 = 8.0;
/// A border is ragged if this share of that lung is airless streaks and nodules.
const RAGGED: f64 = 0.08;

/// What the other slices tell about one.
pub struct Surroundings<'a> {
    /// The middle of the chest, in pixels.
    pub centre: [f64; 2],
    /// The bone of the nearby slices. Ribs slope, so together they close the cage.
    pub ribs: Plane,
    /// Where there is aerated lung both above and below, unless the slice stands alone.
    pub spanned: Option<&'a Plane>,
}

pub struct Recovery {
    pub lung: Plane,
    /// The pixels that were taken in without air to outline them.
    pub recovered: usize,
    /// The pixels that were left out, and may be lung.
    pub unexplained: usize,
}

/// Each lung with its vessels and nodules.
pub fn smoothed(side: &Plane) -> Plane {
    side.closed(CRACK_MM).filled(NODULE_MM2)
}

pub fn recover(sides: &[Plane; 2], tissues: &Tissues, around: &Surroundings) -> Recovery {
    let aerated = sides[0].or(&sides[1]);
    if aerated.is_empty() {
        return Recovery { lung: aerated, recovered: 0, unexplained: 0 };
    }
    let rays = Rays::cast(around.centre, &aerated, &around.ribs);
    let (mut lung, mut unexplained) = (aerated.clone(), 0);

    // Towards the ribs a lung is convex, so a dent there is disease, unless it is the diaphragm.
    for side in sides {
        let dents = side.hull().without(&aerated).without(&tissues.bone);
        let deep = dents.opened(PLEURA_MM / 2.0);
        let (behind, enclosed) = (rays.behind_lung(&deep), side.filled(f64::INFINITY));
        let taken = deep.keeping(|dent| match around.spanned {
            _ if dent.share_in(&behind) < 0.8 && dent.share_in(&enclosed) < 1.0 => false,
            _ if dent.count() as f64 * side.raster.pixel_area() <= 2.0 * NODULE_MM2 => true,
            Some(spanned) => dent.share_in(spanned) > 0.25,
            None => {
                unexplained += dent.count();
                false
            }
        });
        lung = lung.or(&taken.grown(PLEURA_MM / 2.0).and(&dents));
        around.spanned.iter().for_each(|spanned| lung = lung.or(&behind.and(spanned)));
    }

    // Consolidation has a ragged border or holds air, while muscle and fluid end at a smooth pleura.
    let (margin, bronchograms) = (rays.before_ribs().without(&lung), tissues.aerated.without(&aerated));
    for pocket in margin.opened(PLEURA_MM).parts().iter().filter(|pocket| pocket.share_in(&tissues.dense) > 0.5) {
        let reach = lung.raster.paint(pocket.runs()).grown(BORDER_MM);
        let border = reach.and(&aerated);
        let is_ragged = border.without(&tissues.aerated).count() as f64 > RAGGED * border.count() as f64;
        if is_ragged || pocket.share_in(&bronchograms) > 0.005 {
            lung = lung.or(&reach.and(&margin));
        } else if pocket.share_in(&tissues.dense) > 0.85 {
            unexplained += pocket.count();
        }
    }
    if lung != aerated {
        lung = lung.or(&lung.without(&aerated).grown(BORDER_MM).and(&lung.closed(BORDER_MM))).filled(NODULE_MM2);
    }
    let lung = lung.without(&tissues.padding);
    Recovery { recovered: lung.without(&aerated).count(), lung, unexplained }
}
