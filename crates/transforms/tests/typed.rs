//! Pipelines built from typed steps are those that the text gives.

use lungaug_core::params::{Length, ParamType, Parameter, Unit, Value};
use lungaug_core::prelude::*;
use lungaug_core::{Draws, Error, Intensity, Result, augmentation, choice};
use lungaug_transforms::*;

#[track_caller]
fn assert_builds(steps: impl Into<PipelineBuilder>, text: &str) {
    assert_eq!(steps.into().build().unwrap().to_string(), text.parse::<Pipeline>().unwrap().to_string());
}

#[test]
fn every_type_of_parameter_can_be_set() {
    assert_builds(Flip::new(), "flip");
    assert_builds(Affine::new().degrees(-15.0..15.0).scale(1).p(0.5), "affine(degrees=-15..15, scale=1, p=0.5)");
    assert_builds(Affine::new().degrees([-9.0..9.0, 0.0..1.0, 2.0..3.0]), "affine(degrees=[-9..9, 0..1, 2..3])");
    assert_builds(Affine::new().scale(0.8..=1.2).shift(Mm(-3.0..3.0)), "affine(scale=0.8..1.2, shift=-3..3mm)");
    assert_builds(
        Elastic::new().grid(6).shift(Mm(2.5)).interpolation(Interpolation::Cubic).border(Border::Edge),
        "elastic(grid=6, shift=2.5mm, interpolation=cubic, border=edge)",
    );
    assert_builds(Crop::new().size(64).at(CropPosition::Centre).on([2, 3]), "crop(size=64, at=centre, on=[2, 3])");
    assert_builds(Crop::new().size([32, 48]).on(vec![2]), "crop(size=[32, 48], on=[2])");
    assert_builds(Resample::new().spacing([Mm(1.0), Mm(0.5)]), "resample(spacing=[1mm, 0.5mm])");
    assert_builds(Pad::new().size(Length { value: 9.0, unit: Unit::Millimetres }), "pad(size=9mm)");
    assert_builds(Flip::new().axes([FlipAxis::X]).swap([[1, 2]]), "flip(axes=[x], swap=[[1, 2]])");
    assert_builds(Window::new().to(None) + Window::new().to(-1.0..1.0), "window(to=none) + window(to=-1..1)");
    assert_builds(Normalise::new().mean(-500.0).std(Some(250.0)), "normalise(mean=-500, std=250)");
    assert_builds(
        Gamma::new().invert(true).gamma(2.0).gamma(0.1 + 0.2),
        "gamma(invert=true, gamma=0.30000000000000004)",
    );
}

#[test]
fn groups_nest_and_parsed_pipelines_join_in() {
    let inner = OneOf::new().choices([Flip::new().into(), Identity::new().into()]);
    let outer = OneOf::new().weights([2.0, 1.0]).choices([Blur::new() + Gamma::new(), inner.into()]).p(0.5);
    let parsed: Pipeline = "crop(size=8)".parse().unwrap();
    assert_builds(
        parsed.clone() + outer + parsed,
        "crop(size=8) + one_of(blur + gamma, one_of(flip, identity), weights=[2, 1], p=0.5) + crop(size=8)",
    );
}

#[test]
fn bad_values_are_refused_as_in_the_text() {
    let cases: [(PipelineBuilder, &str); 6] = [
        (Affine::new().degrees(-400.0..0.0).into(), "from -360 to 360 degrees"),
        (Affine::new().degrees(5.0..-5.0).into(), "the range runs backwards"),
        (Affine::new().scale(f64::NAN).into(), "`scale` cannot be `nan`"),
        (Flip::new().p(1.5).into(), "`p` cannot be `1.5`"),
        (OneOf::new().choices([Blur::new().sigma(-1.0).into()]).into(), "`sigma` cannot be `-1`"),
        (OneOf::new().choices([Blur::new().into()]).weights([1.0, 2.0]).into(), "give 1 weight,"),
    ];
    for (steps, expected) in cases {
        let message = steps.build().unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_built_pipeline_draws_and_records_as_the_parsed_one() {
    let built = (Flip::new() + Affine::new().degrees(-15.0..15.0) + GaussianNoise::new().p(0.9)).build().unwrap();
    let parsed: Pipeline = "flip + affine(degrees=-15..15) + gaussian_noise(p=0.9)".parse().unwrap();
    let sample = Sample::new(Voxels::from_fn([1, 9, 11], |[_, y, x]| (y * x) as f32)).unwrap();
    let from_built = built.apply(sample.borrowed(), None, Seed::new(3)).unwrap();
    let from_parsed = parsed.apply(sample.borrowed(), None, Seed::new(3)).unwrap();
    assert_eq!(from_built.record, from_parsed.record);
    assert_eq!(from_built.sample, from_parsed.sample);
    assert_ne!(from_built.sample, sample);
}

/// A parameter type that implements `Parameter` alone.
struct Percent(f64);

impl Parameter for Percent {
    const TYPE: ParamType = ParamType::Number;

    fn from_value(value: &Value) -> Option<Self> {
        f64::from_value(value).map(Self)
    }
}

choice! {
    enum Sign {
        Plus = "plus",
        Minus = "minus",
    }
}

augmentation! {
    /// A gain, with private parameter types and with methods whose names its builder has too.
    #[augmentation(name = "custom_gain", kind = Intensity)]
    pub struct CustomGain {
        /// The gain.
        #[param(default = "50")]
        gain: Percent,
        /// The largest gain allowed.
        #[param(default = "100")]
        limit: f64,
        /// The gain's sign.
        #[param(default = "plus")]
        sign: Sign,
    }
}

impl CustomGain {
    fn new(gain: f64) -> Self {
        Self { gain: Percent(gain), limit: 100.0, sign: Sign::Plus }
    }

    fn gain(&self) -> f32 {
        let sign = if self.sign == Sign::Plus { 1.0 } else { -1.0 };
        sign * self.gain.0 as f32 / 100.0
    }
}

impl Intensity for CustomGain {
    type Draw = ();

    fn validate(&self) -> Result<()> {
        if self.gain.0 > self.limit { Err(Error::invalid("`gain` is over `limit`")) } else { Ok(()) }
    }

    fn draw(&self, _: &Sample, _: &mut Draws) -> Result<()> {
        Ok(())
    }

    fn apply(&self, (): &(), sample: &mut Sample) -> Result<()> {
        sample.set_image(sample.image().map(|value| value * self.gain()));
        Ok(())
    }
}

#[test]
fn a_step_keeps_its_own_methods_and_types_and_is_validated() {
    assert_eq!(CustomGain::new(25.0).gain(), 0.25);
    let builder = <CustomGain as TypedStep>::new();
    assert_builds(builder.clone().sign(Sign::Minus), "custom_gain(sign=minus)");
    assert_eq!(builder.limit(10.0).build().unwrap_err().to_string(), "custom_gain: `gain` is over `limit`");
}
