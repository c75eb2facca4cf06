//! Lung fields on phantoms, changed as patients and scanners differ.

use lungaug_core::{Geometry, Normals, Sample, Voxels};
use lungaug_lung::{Error, Fields, LEFT, RIGHT, covers_lungs, find, is_dark_against_surroundings, sides};
use lungaug_phantom::{Grid, Phantom, patient, patient_with_effusion};

fn phantom() -> Phantom {
    patient(0, 2, Grid::covering(24, 160))
}

fn fields(image: &Voxels<f32>, geometry: &Geometry) -> Fields {
    find(&Sample::new(image.borrowed()).unwrap(), geometry).unwrap()
}

/// Voxels on the wrong side do not agree.
fn dice(found: &Voxels<u8>, truth: &Voxels<u8>) -> f64 {
    let agreed = found.values().iter().zip(truth.values()).filter(|(a, b)| a == b && **a != 0).count();
    2.0 * agreed as f64 / found.values().iter().chain(truth.values()).filter(|side| **side != 0).count() as f64
}

#[track_caller]
fn assert_found(image: &Voxels<f32>, geometry: &Geometry, truth: &Voxels<u8>) {
    let dice = dice(&fields(image, geometry).mask, truth);
    assert!(dice > 0.975, "Dice {dice}");
}

/// The image with `change` of each voxel's LPS position, side and HU.
fn changed(scan: &Phantom, change: impl Fn([f64; 3], u8, f32) -> f32) -> Voxels<'static, f32> {
    let point = |at: [usize; 3]| scan.geometry.point(at.map(|index| index as f64)).unwrap();
    Voxels::from_fn(scan.image.shape(), |at| change(point(at), scan.lungs.at(at), scan.image.at(at)))
}

fn distance(a: [f64; 3], b: [f64; 3]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()
}

/// The voxels at which two images differ, and how many of them are in `mask`.
fn changed_in(before: &Voxels<f32>, after: &Voxels<f32>, mask: &Voxels<u8>) -> [usize; 2] {
    let changed = || (0..mask.values().len()).filter(|&index| before.values()[index] != after.values()[index]);
    [changed().count(), changed().filter(|&index| mask.values()[index] != 0).count()]
}

#[test]
fn volumes_gapped_stacks_and_single_slices_with_or_without_a_spacing() {
    for (number, slices) in [(1, 40), (3, 8), (4, 1)] {
        let scan = patient(0, number, Grid::covering(slices, 128));
        assert_found(&scan.image, &scan.geometry, &scan.lungs);
        assert!(dice(&fields(&scan.image, &Geometry::default()).mask, &scan.lungs) > 0.96);
    }
}

#[test]
fn the_way_a_scan_is_stored_changes_no_voxel() {
    let scan = phantom();
    let expected = fields(&scan.image, &scan.geometry).mask;
    let [z, y, x] = scan.geometry.direction.unwrap();
    let [gap, pixel, _] = scan.geometry.spacing.unwrap();
    let reversed = |axis: [f64; 3]| axis.map(|component| -component);
    type Source = fn([usize; 3]) -> [usize; 3];
    let cases: [(_, _, _, Source); 3] = [
        ([24, 160, 160], [z, reversed(y), reversed(x)], [gap, pixel, pixel], |[z, y, x]| [z, 159 - y, 159 - x]),
        ([24, 160, 160], [reversed(z), y, reversed(x)], [gap, pixel, pixel], |[z, y, x]| [23 - z, y, 159 - x]),
        ([160, 24, 160], [x, reversed(z), y], [pixel, gap, pixel], |[x, z, y]| [23 - z, y, x]),
    ];
    for (shape, direction, spacing, source) in cases {
        let geometry = Geometry { direction: Some(direction), spacing: Some(spacing), origin: None };
        let found = fields(&Voxels::from_fn(shape, |at| scan.image.at(source(at))), &geometry).mask;
        assert!(found == Voxels::from_fn(shape, |at| expected.at(source(at))), "{direction:?}");
    }
}

#[test]
fn noise_and_emphysema_do_not_lose_the_lung() {
    let scan = patient(0, 2, Grid::covering(48, 160));
    let mut noisy = scan.image.clone();
    Normals::new(1).add(noisy.values_mut(), 70.0);
    assert_found(&noisy, &scan.geometry, &scan.lungs);
    let emptied = changed(&scan, |_, side, hu| if side != 0 && hu < -700.0 { hu * 0.2 - 800.0 } else { hu });
    assert_found(&emptied, &scan.geometry, &scan.lungs);
}

#[test]
fn a_field_of_view_may_cut_the_lungs_open() {
    let scan = phantom();
    let padded = changed(&scan, |[x, y, _], _, hu| if x.hypot(y) < 95.0 { hu } else { -2048.0 });
    let seen = Voxels::from_fn(padded.shape(), |at| if padded.at(at) > -2048.0 { scan.lungs.at(at) } else { 0 });
    assert_found(&padded, &scan.geometry, &seen);
    let block = |[z, y, x]: [usize; 3]| [z, y + 30, x + 40];
    let cropped = Voxels::from_fn([24, 100, 85], |at| scan.image.at(block(at)));
    assert_found(&cropped, &scan.geometry, &Voxels::from_fn([24, 100, 85], |at| scan.lungs.at(block(at))));
}

#[test]
fn one_lung_keeps_its_side_and_touching_lungs_are_parted() {
    let scan = phantom();
    for lost in [RIGHT, LEFT] {
        let image = changed(&scan, |_, side, hu| if side == lost { 20.0 } else { hu });
        let truth = scan.lungs.map(|side| if side == lost { 0 } else { side });
        assert_found(&image, &scan.geometry, &truth);
        assert!(sides(&image, &truth.map(|side| side.min(1)), &scan.geometry) == truth);
    }
    let is_bridge = |[x, y, z]: [f64; 3]| x.abs() < 45.0 && (-60.0..-35.0).contains(&y) && (30.0..60.0).contains(&z);
    let joined = changed(&scan, |point, _, hu| if is_bridge(point) { -850.0 } else { hu });
    let found = fields(&joined, &scan.geometry).mask;
    assert!(found.values().array_windows().any(|pair| pair == &[RIGHT, LEFT]));
    assert!(dice(&found, &scan.lungs) > 0.975);
}

#[test]
fn trachea_and_stomach_gas_stay_out() {
    let scan = phantom();
    // Across the gap, the bubble lies directly under the left lung.
    let is_stomach = |[x, y, z]: [f64; 3]| z < -110.0 && (x - 62.0).hypot(y + 18.0) < 24.0;
    let image = changed(&scan, |point, side, hu| if side == 0 && is_stomach(point) { -1000.0 } else { hu });
    let found = fields(&image, &scan.geometry);
    // A model that has seen no abdomen calls all air lung.
    let extended = found.extended(&image.map(|hu| u8::from(hu < -900.0)));
    let found = found.mask;
    for mask in [&found, &extended] {
        let [bubble, taken] = changed_in(&scan.image, &image, mask);
        assert!(bubble > 200 && taken == 0, "{taken} of {bubble}");
    }
    let airways =
        changed(&scan, |[x, y, _], side, hu| if side == 0 && x.hypot(y) < 30.0 && hu < -900.0 { 0.0 } else { hu });
    let [trachea, taken] = changed_in(&scan.image, &airways, &found);
    assert!(trachea > 100 && taken < trachea / 20, "{taken} of {trachea}");
}

#[test]
fn consolidation_at_the_pleura_is_recovered_and_a_smooth_layer_is_reported() {
    let scan = phantom();
    let plain = fields(&scan.image, &scan.geometry);
    let image =
        changed(&scan, |at, side, hu| if side != 0 && distance(at, [-105.0, 10.0, -10.0]) < 32.0 { 40.5 } else { hu });
    let found = fields(&image, &scan.geometry);
    let [lesion, taken] = changed_in(&scan.image, &image, &found.mask);
    assert!(taken as f64 > 0.8 * lesion as f64 && found.recovered > plain.recovered + 0.01, "{taken} of {lesion}");

    let layered =
        fields(&changed(&scan, |[_, y, _], side, hu| if side != 0 && y > 45.0 { 20.0 } else { hu }), &scan.geometry);
    assert!(layered.recovered + layered.unexplained > plain.recovered + plain.unexplained + 0.02);
}

#[test]
fn an_effusion_stays_out_even_behind_a_ragged_border() {
    let scan = patient_with_effusion(0, 0, Grid::covering(48, 128));
    // On some slices, streaks of compressed lung make the border look like that of consolidation.
    let is_streak = |[z, y, x]: [usize; 3]| z % 3 != 0 && x % 3 == 0 && scan.labels.at([z, (y + 3).min(127), x]) == 1;
    let image =
        Voxels::from_fn(
            [48, 128, 128],
            |at| if scan.lungs.at(at) != 0 && is_streak(at) { 60.0 } else { scan.image.at(at) },
        );
    let found = fields(&image, &scan.geometry).mask;
    let [effusion, taken] = changed_in(&scan.labels.map(f32::from), &scan.labels.map(|_| 0.0), &found);
    assert!(effusion > 2000 && 100 * taken < 6 * effusion, "{taken} of {effusion}");
}

#[test]
fn muscle_behind_a_layer_of_fat_stays_out_even_behind_a_ragged_border() {
    // The effusion's place is given to chest wall that lies within the ribs.
    let scan = patient_with_effusion(0, 0, Grid::covering(48, 128));
    let is_wall = |at: [usize; 3]| scan.labels.at(at) == 1;
    let hu = |at @ [z, y, x]: [usize; 3]| {
        let borders_lung = || (1..=2).any(|rows| scan.lungs.at([z, y - rows, x]) != 0);
        let is_streak = scan.lungs.at(at) != 0 && x % 3 == 0 && is_wall([z, (y + 3).min(127), x]);
        match is_wall(at) {
            true if borders_lung() => -100.0,
            true => 55.0,
            false if is_streak => 60.0,
            false => scan.image.at(at),
        }
    };
    let found = fields(&Voxels::from_fn([48, 128, 128], hu), &scan.geometry).mask;
    let [wall, taken] = changed_in(&scan.labels.map(f32::from), &scan.labels.map(|_| 0.0), &found);
    assert!(wall > 2000 && 100 * taken < 10 * wall, "{taken} of {wall}");
}

#[test]
fn a_mass_on_the_diaphragm_or_the_heart_is_lung_and_they_are_not() {
    let scan = patient(0, 2, Grid::covering(60, 128));
    let plain = fields(&scan.image, &scan.geometry).mask;
    let organs = scan.lungs.values().iter().zip(plain.values()).filter(|(truth, found)| **truth == 0 && **found != 0);
    assert!(100 * organs.count() < 2 * scan.lungs.histogram()[1..].iter().sum::<usize>());

    let point = |at: [usize; 3]| scan.geometry.point(at.map(|index| index as f64)).unwrap();
    let on_diaphragm = (0..60).map(|z| [z, 58, 40]).find(|&at| scan.lungs.at(at) != 0).unwrap();
    let on_heart = (75..128).map(|x| [20, 54, x]).find(|&at| scan.lungs.at(at) != 0).unwrap();
    for centre in [on_diaphragm, on_heart].map(point) {
        let image = changed(&scan, |at, side, hu| if side != 0 && distance(at, centre) < 17.0 { 45.5 } else { hu });
        let [mass, taken] = changed_in(&scan.image, &image, &fields(&image, &scan.geometry).mask);
        assert!(mass > 150 && 2 * taken > mass, "{taken} of {mass} at {centre:?}");
    }
}

#[test]
fn the_top_slice_of_a_gapped_stack_keeps_its_lungs_and_a_mass_in_them() {
    let scan = patient_with_effusion(0, 0, Grid::covering(6, 128));
    let centre = scan.geometry.point([5.0, 64.0, 88.0]).unwrap();
    let image = changed(&scan, |at, side, hu| if side != 0 && distance(at, centre) < 12.0 { 10.5 } else { hu });
    let [mass, taken] = changed_in(&scan.image, &image, &fields(&image, &scan.geometry).mask);
    assert!(mass > 40 && taken == mass, "{taken} of {mass}");
}

#[test]
fn an_emptied_base_across_a_gap_is_reported() {
    let scan = patient(0, 2, Grid::covering(12, 160));
    let is_base = |[_, y, z]: [f64; 3]| (-80.0..-60.0).contains(&z) && y > -40.0;
    let image = changed(
        &scan,
        |at, side, hu| if side != 0 && at[2] < -60.0 { if is_base(at) { -1000.0 } else { 30.0 } } else { hu },
    );
    let found = fields(&image, &scan.geometry);
    let emptied = image.map(|hu| f32::from(hu == -1000.0));
    let in_lung = Voxels::from_fn(image.shape(), |at| emptied.at(at) * f32::from(scan.lungs.at(at).min(1)));
    let [base, taken] = changed_in(&in_lung, &in_lung.map(|_| 0.0), &found.mask);
    let missed = (base - taken) as f64 / found.mask.histogram()[1..].iter().sum::<usize>() as f64;
    assert!(base > 1000 && found.unexplained > 0.7 * missed, "{taken} of {base}, {}", found.unexplained);
}

#[test]
fn what_is_not_ct_in_hu_is_refused_and_ct_without_lung_is_empty() {
    let scan = phantom();
    let refusal = |image: Voxels<f32>| find(&Sample::new(image).unwrap(), &Geometry::default()).err();
    assert_eq!(refusal(scan.image.map(|hu| hu + 1024.0)), Some(Error::NotHu));
    let ray = |[_, z, x]: [usize; 3]| (0..160).map(|y| scan.image.at([z, y, x]) + 1000.0).sum::<f32>() / 40.0;
    assert_eq!(refusal(Voxels::from_fn([1, 24, 160], ray).map(|grey| grey - 1024.0)), Some(Error::NotCt));

    let [z, y, x] = scan.geometry.direction.unwrap();
    let coronal = Geometry { direction: Some([y, z, x]), spacing: Some([2.25, 10.0, 2.25]), origin: None };
    let slice = Sample::new(Voxels::from_fn([1, 24, 160], |[_, z, x]| scan.image.at([z, 80, x]))).unwrap();
    assert_eq!(find(&slice, &coronal).err(), Some(Error::NotAxial));

    let belly = changed(&scan, |_, side, hu| if side == 0 { hu } else { 50.0 });
    assert_eq!(fields(&belly.slice(2), &scan.geometry).mask.distinct(), [0]);
    for shape in [[1, 1, 2], [3, 2, 1], [2, 1, 64]] {
        let tiny = Voxels::from_fn(shape, |[z, y, x]| if (z + y + x) % 2 == 0 { -1000.0 } else { 0.0 });
        assert!(refusal(tiny).is_none_or(|error| error == Error::NotCt));
    }
}

#[test]
fn maps_of_lungs_and_of_lesions_are_told_apart() {
    let scan = phantom();
    let sample = Sample::new(scan.image.borrowed()).unwrap();
    let lesions = scan.labels.map(|label| u8::from(label == 2));
    assert!(covers_lungs(&sample, &scan.labels, &scan.lungs) && !covers_lungs(&sample, &lesions, &scan.lungs));
    let grey = scan.image.map(|hu| (hu + 1350.0).min(1500.0) / 6.0);
    assert!(is_dark_against_surroundings(&grey, &scan.labels) && !is_dark_against_surroundings(&grey, &lesions));
}

#[test]
fn only_what_is_connected_to_the_lungs_extends_them() {
    let scan = phantom();
    let found = fields(&scan.image, &scan.geometry);
    let edge = (0..160).find(|&x| found.mask.at([12, 80, x]) != 0).unwrap();
    let marking = |columns: &[usize]| {
        Voxels::from_fn([24, 160, 160], |[z, y, x]| u8::from([z, y] == [12, 80] && columns.contains(&x)))
    };
    let expected = Voxels::from_fn([24, 160, 160], |at| found.mask.at(at).min(1) | u8::from(at == [12, 80, edge - 1]));
    assert!(found.extended(&marking(&[edge - 1, edge - 10])) == expected);
}
