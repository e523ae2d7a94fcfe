//! The kernel ridge predictor: each output is the kernel value between a row and one center.

use ndarray::{Array2, arr0};
use serde::{Deserialize, Serialize};

use super::explanation::KernelExplainer;
use super::kernel::{Kernel, KernelShape, apply_kernel};
use crate::data::{MAX_VALUE, State, StateReader, encode_array, encode_list, require};
use crate::error::{Error, Result};
use crate::learner::predictor::{
    ExplainContext, FeatureBatch, Predictor, PredictorExplainer, PredictorInput,
};
use crate::linalg::{Block, RowsMut};
use crate::simd::{Centers, SparseCenters};

/// A kernel and its centers.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(into = "State", try_from = "State")]
pub struct KernelPredictor {
    pub kernel: Kernel,
    /// Each center is a weighted mean of the points of several training rows.
    pub centers: Centers,
    sparse: Option<SparseCenters>,
}

impl KernelPredictor {
    pub fn new(kernel: Kernel, centers: Centers) -> Self {
        let sparse = SparseCenters::new(kernel.shape.metric(), &centers);
        Self { kernel, centers, sparse }
    }

    pub fn n_centers(&self) -> usize {
        self.centers.count()
    }
}

impl Predictor for KernelPredictor {
    fn input(&self) -> PredictorInput {
        PredictorInput::Scaled
    }

    fn n_outputs(&self) -> usize {
        self.n_centers()
    }

    fn estimated_nanoseconds_per_row(&self) -> usize {
        self.n_centers() * (self.kernel.inputs.len() + 12) / 64
    }

    fn compute_outputs(&self, batch: &FeatureBatch, mut out: RowsMut<f32>) {
        let mut points = Block::zeros(batch.inputs.n_rows(), self.kernel.inputs.len());
        for (inputs, point) in batch.inputs.iter().zip(points.view_mut().iter()) {
            self.kernel.project_row(inputs, point);
        }
        let Some(sparse) = &self.sparse else {
            return self.kernel.compute_matrix(points.view(), &self.centers, out);
        };
        sparse.compute_distances(points.view(), out.reborrow());
        apply_kernel(self.kernel.shape, self.kernel.inverse_length_scale, out.into_slice());
    }

    fn make_explainer(
        &self,
        weights: Array2<f64>,
        context: ExplainContext,
    ) -> Box<dyn PredictorExplainer + '_> {
        Box::new(KernelExplainer::new(&self.kernel, &self.centers, weights, context))
    }

    fn is_monotonic(&self, get_direction: &dyn Fn(usize) -> i8, _: &[f64]) -> bool {
        self.kernel.inputs.iter().all(|&input| get_direction(input as usize) == 0)
    }

    fn export_state(&self, state: &mut State) {
        let index = state.keys().filter(|name| name.ends_with("/centres")).count();
        let name = |array: &str| format!("radial/{index}/{array}");
        let (kernel, shape) = (&self.kernel, (self.n_centers(), self.kernel.inputs.len()));
        let centers = Array2::from_shape_fn(shape, |(row, input)| self.centers.get(row, input));
        state.extend([
            encode_list(&name("inputs"), kernel.inputs.iter().copied()),
            encode_list(&name("gains"), kernel.relevance_weights.iter().copied()),
            encode_array(&name("centres"), centers),
            encode_array(&name("shape"), arr0(kernel.shape as u32)),
            encode_array(&name("sharpness"), arr0(kernel.inverse_length_scale)),
        ]);
    }
}

pub fn read_kernel(
    reader: &mut StateReader,
    index: usize,
    n_inputs: usize,
) -> Result<KernelPredictor> {
    let name = |array: &str| format!("radial/{index}/{array}");
    let inputs = reader.read_indices(&name("inputs"), None, n_inputs)?;
    let width = inputs.len();
    require!(width > 0, "radial/{index}/inputs is empty");
    let centers = reader.read_array(&name("centres"), &[None, Some(width)], MAX_VALUE)?;
    let centers = Vec::from_iter::<Array2<f32>>(centers);
    let kernel = Kernel {
        inputs,
        relevance_weights: reader.read_vec(&name("gains"), Some(width), MAX_VALUE)?,
        shape: reader.read_enum(&name("shape"), &KernelShape::ALL)?,
        inverse_length_scale: reader.read_positive(&name("sharpness"))?,
    };
    Ok(KernelPredictor::new(kernel, Centers::new(width, centers.chunks_exact(width))))
}

impl From<KernelPredictor> for State {
    fn from(predictor: KernelPredictor) -> Self {
        let mut state = Self::new();
        predictor.export_state(&mut state);
        state
    }
}

impl TryFrom<State> for KernelPredictor {
    type Error = Error;

    fn try_from(state: State) -> Result<Self> {
        read_kernel(&mut StateReader(state), 0, u32::MAX as usize)
    }
}
