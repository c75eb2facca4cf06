//! Exports a run or an ensemble as one ONNX model.

mod builder;
mod input;
mod network;
mod proto;

use builder::{Builder, INPUT};
use input::ModelInput;
use prost::Message;
use proto::Attribute;
use serde_json::json;

use crate::ensemble::matching_class;
use crate::{Domain, Error, Preprocessing, Result, Run};

/// Those of ONNX 1.12.
const IR_VERSION: i64 = 8;
const OPSET: i64 = 17;
/// The limit of Protocol Buffers.
const MAX_BYTES: usize = i32::MAX as usize;
/// It keeps the logarithm of an ensemble's probabilities finite.
const MIN_PROBABILITY: f32 = 1e-30;

impl Run {
    /// The contents of an ONNX file that maps `image` to `logits`.
    ///
    /// `image` is float32 of shape (batch, 1, \[z,\] y, x) and of any size, in the run's units and at its spacing.
    /// `logits` has one channel for each class. An ensemble's are the logarithms of its members' mean probabilities.
    /// The metadata holds the spacing, the labels and the rest of what a caller needs, each as JSON.
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        let input = ModelInput::of(self)?;
        let mut onnx = Builder::new(input.dimensions);
        let logits = match self.members() {
            [only] => logits(&mut onnx, only, INPUT)?,
            _ => ensemble_logits(&mut onnx, self, &input)?,
        };
        let model = proto::Model {
            ir_version: IR_VERSION,
            producer_name: "lungaug".into(),
            producer_version: env!("CARGO_PKG_VERSION").into(),
            opset_import: vec![proto::OperatorSet { version: OPSET }],
            metadata_props: metadata(&onnx, self, &input),
            graph: onnx.finish(logits, self.classes.classes.len()),
        };
        if model.encoded_len() > MAX_BYTES {
            return Err(Error::data("it is over the 2 GB that an ONNX file holds; export the folder of each member"));
        }
        Ok(model.encode_to_vec())
    }
}

/// A single run's logits, for images at its own resolution.
fn logits(onnx: &mut Builder, run: &Run, images: &str) -> Result<String> {
    let graph = run.network.graph()?;
    let Preprocessing { window, mean, std, .. } = run.preprocessing;
    let [low, high, mean, std] = [window[0], window[1], mean, std].map(|value| onnx.scalar(value));
    let clipped = onnx.op("Clip", &[images, &low, &high]);
    let centred = onnx.op("Sub", &[&clipped, &mean]);
    let normalised = onnx.op("Div", &[&centred, &std]);
    let Some(patch_size) = run.patch_size else {
        return Ok(network::logits(onnx, &graph, run.weights(), &normalised));
    };

    // As in training and prediction, a volume that is smaller than the patch is centred in it and padded with air.
    let size = onnx.size_of(images);
    let [patch_size, two, unpadded] = [&patch_size[..], &[2], &[0, 0]].map(|values| onnx.ints(values));
    let padded_size = onnx.op("Max", &[&size, &patch_size]);
    let missing = onnx.op("Sub", &[&padded_size, &size]);
    let before = onnx.op("Div", &[&missing, &two]);
    let after = onnx.op("Sub", &[&missing, &before]);
    let pads = onnx.concat(&[&unpadded, &before, &unpadded, &after], 0);
    let air = onnx.scalar(run.preprocessing.normalise(f32::NEG_INFINITY));
    let padded = onnx.op("Pad", &[&normalised, &pads, &air]);

    let logits = network::logits(onnx, &graph, run.weights(), &padded);
    let end = onnx.op("Add", &[&before, &size]);
    Ok(onnx.crop(&logits, Some(&before), &end))
}

/// The logarithm of the members' mean probabilities.
fn ensemble_logits(onnx: &mut Builder, ensemble: &Run, input: &ModelInput) -> Result<String> {
    let mut terms = Vec::new();
    for member in ensemble.members() {
        let logits = resampled_logits(onnx, member, input.factors_for(&member.preprocessing))?;
        let probabilities = onnx.op_with("Softmax", &[&logits], [Attribute::of_int("axis", 1)]);
        let weights = class_weights(onnx, ensemble, member);
        terms.push(onnx.op("Conv", &[&probabilities, &weights]));
    }
    let mean = onnx.op("Sum", &terms.iter().map(String::as_str).collect::<Vec<_>>());
    let floor = onnx.scalar(MIN_PROBABILITY);
    let positive = onnx.op("Max", &[&mean, &floor]);
    Ok(onnx.op("Log", &[&positive]))
}

/// A member's logits on the input's grid. `factors` resize that grid to its own.
fn resampled_logits(onnx: &mut Builder, member: &Run, factors: [f64; 3]) -> Result<String> {
    if factors == [1.0; 3] {
        return logits(onnx, member, INPUT);
    }
    let size = onnx.size_of(INPUT);
    let own_size = onnx.scaled_size(&size, factors);
    let images = onnx.resize(INPUT, &own_size);
    let logits = logits(onnx, member, &images)?;
    Ok(onnx.resize(&logits, &size))
}

/// The 1x1 filters that give a member's term of the mean, in the ensemble's classes, of which it may lack some.
fn class_weights(onnx: &mut Builder, ensemble: &Run, member: &Run) -> String {
    let [all, own] = [ensemble, member].map(|run| &run.classes.classes);
    let mut weights = vec![0.0; all.len() * own.len()];
    for (column, class) in own.iter().enumerate() {
        let row = matching_class(all, class).expect("an ensemble has its members' classes");
        weights[row * own.len() + column] = (ensemble.members().len() as f32).recip();
    }
    onnx.filters([all.len(), own.len()], [1; 3], weights)
}

/// It holds nothing of the training cases, so that the file can be shared.
fn metadata(onnx: &Builder, run: &Run, input: &ModelInput) -> Vec<proto::Property> {
    let classes = || run.classes.classes.iter();
    let patch_size = run.members().iter().find_map(|member| member.patch_size.map(Vec::from));
    let properties = [
        ("spacing_mm", json!(onnx.spatial([input.slice_mm, input.pixel_mm, input.pixel_mm]))),
        ("zoom", json!(onnx.spatial([1.0, input.zoom, input.zoom]))),
        ("orientation", json!("LPS")),
        ("units", json!(if input.domain == Domain::Hu { "HU" } else { "stored" })),
        ("labels", classes().map(|class| class.label).collect()),
        ("names", classes().map(|class| class.name.as_str()).collect()),
        ("patch_size", json!(patch_size.or(run.tile.map(|side| vec![side; 2])))),
        ("lung_only", json!(run.lung_only)),
        ("closing", json!(run.closing)),
        ("postprocessing", json!(run.postprocessing)),
    ];
    properties.map(|(key, value)| proto::Property { key: key.into(), value: value.to_string() }).into()
}
