//! Conversion of a network to and from named arrays. The array names are part of the file format.

use std::sync::Arc;

use ndarray::{Array1, Array3, Ix0, arr0};

use super::background::Background;
use super::network::{ABSENT_CLASS_BIAS, Network};
use super::weights::Weights;
use crate::data::{
    ColumnSelection, MAX_VALUE, State, StateReader, encode_array, encode_list, require,
};
use crate::error::{Error, Result};
use crate::learner::{Predictor, read_forest, read_kernel, read_linear};
use crate::objective::Link;
use crate::preprocess::{
    MAX_INPUTS, Preprocessor, Thalamic, read_expressions, read_preprocessor, write_expressions,
    write_preprocessor,
};

impl TryFrom<State> for Network {
    type Error = Error;

    fn try_from(state: State) -> Result<Self> {
        let mut reader = StateReader(state);
        let preprocessor = read_preprocessor(&mut reader)?;
        let selection = read_selection(&mut reader, preprocessor.layout.levels.len())?;
        let n_columns =
            selection.as_ref().map_or(preprocessor.layout.levels.len(), |each| each.indices.len());
        let expressions = read_expressions(&mut reader, n_columns)?.into();
        let predictors = read_predictors(&mut reader, &preprocessor, n_columns)?;
        let width =
            preprocessor.n_inputs() + predictors.iter().map(|each| each.n_outputs()).sum::<usize>();
        let weights = read_weights(&mut reader, width)?;
        let uses_thalamic = weights.amygdala.column(width).iter().any(|&weight| weight != 0.0);
        let is_valid = predictors.is_empty() || !uses_thalamic;
        require!(is_valid, "the last column of amygdala_weights must be 0 with kernels or trees");
        let thalamic = reader.read_enum("thalamic", &Thalamic::ALL)?;
        let link = Link::read_state(&mut reader, weights.amygdala_bias.len())?;
        let background = read_background(&mut reader, preprocessor.layout.levels.len())?;
        require!(reader.0.is_empty(), "unknown arrays {:?}", reader.0.keys());
        let network = Self::new(preprocessor.into(), predictors, weights, thalamic);
        Ok(Self { expressions, selection: selection.map(Arc::new), ..network }
            .with_link(link)
            .with_background(background))
    }
}

impl From<Network> for State {
    fn from(network: Network) -> Self {
        let weights = network.readout.weights;
        let mut state = Self::from([
            encode_array("thalamic", arr0(network.readout.thalamic as u32)),
            encode_array("amygdala_weights", weights.amygdala),
            encode_array("amygdala_bias", weights.amygdala_bias),
            encode_array("orbitofrontal_weights", weights.orbitofrontal),
            encode_array("orbitofrontal_bias", weights.orbitofrontal_bias),
        ]);
        network.link.export_state(&mut state);
        if let Some(selection) = &network.selection {
            let columns = selection.columns.iter().map(|&column| column as u32);
            state.extend([
                encode_list("dense_columns", columns),
                encode_array("n_columns", arr0(selection.indices.len() as u32)),
            ]);
        }
        write_expressions(&mut state, &network.expressions);
        write_preprocessor(&mut state, Arc::unwrap_or_clone(network.preprocessor));
        network.predictors.iter().for_each(|predictor| predictor.export_state(&mut state));
        if let Some(Background { cells, weights, max_rows }) =
            network.background.map(Arc::unwrap_or_clone)
        {
            state.extend([encode_array("background/cells", cells)]);
            state.extend([encode_list("background/weights", weights)]);
            state.extend(max_rows.map(|limit| encode_array("background/max_rows", arr0(limit))));
        }
        state
    }
}

fn read_background(reader: &mut StateReader, n_columns: usize) -> Result<Option<Background>> {
    if !reader.contains("background/cells") {
        return Ok(None);
    }
    let cells: Array3<f64> =
        reader.read_array("background/cells", &[None, None, Some(n_columns)], f64::INFINITY)?;
    let weights: Vec<f64> = reader.read_vec("background/weights", Some(cells.dim().0), 1.0)?;
    require!(!cells.is_empty(), "background/cells is empty, with shape {:?}", cells.shape());
    let is_positive = weights.iter().all(|&weight| weight > 0.0);
    require!(is_positive, "background/weights must be positive, got {weights:?}");
    let name = "background/max_rows";
    let max_rows = reader
        .contains(name)
        .then(|| reader.read_array::<u32, Ix0>(name, &[], MAX_VALUE))
        .transpose()?;
    Ok(Some(Background { cells, weights, max_rows: max_rows.map(|limit| limit.into_scalar()) }))
}

fn read_weights(reader: &mut StateReader, width: usize) -> Result<Weights> {
    let amygdala_bias: Array1<f64> = reader.read_array("amygdala_bias", &[None], MAX_VALUE)?;
    require!(!amygdala_bias.is_empty(), "amygdala_bias is empty");
    let rows = Some(amygdala_bias.len());
    let mut read = |name, width| reader.read_array(name, &[rows, Some(width)], MAX_VALUE);
    Ok(Weights {
        amygdala: read("amygdala_weights", width + 1)?,
        amygdala_bias,
        orbitofrontal: read("orbitofrontal_weights", width)?,
        orbitofrontal_bias: reader.read_array("orbitofrontal_bias", &[rows], ABSENT_CLASS_BIAS)?,
    })
}

fn read_predictors(
    reader: &mut StateReader,
    preprocessor: &Preprocessor,
    n_columns: usize,
) -> Result<Vec<Arc<dyn Predictor>>> {
    let mut predictors = Vec::<Arc<dyn Predictor>>::new();
    while reader.contains(&format!("radial/{}/inputs", predictors.len())) {
        predictors.push(Arc::new(read_kernel(reader, predictors.len(), preprocessor.n_inputs())?));
    }
    if reader.contains("trees/columns") {
        predictors.push(Arc::new(read_forest(reader, &preprocessor.layout.levels)?));
    }
    for index in 0.. {
        if !reader.contains(&format!("linear/{index}/columns")) {
            break;
        }
        predictors.push(Arc::new(read_linear(reader, index, n_columns)?));
    }
    Ok(predictors)
}

fn read_selection(reader: &mut StateReader, n_dense: usize) -> Result<Option<ColumnSelection>> {
    if !reader.contains("dense_columns") {
        return Ok(None);
    }
    let n_columns =
        reader.read_array::<u32, Ix0>("n_columns", &[], MAX_INPUTS as f64)?.into_scalar() as usize;
    let columns = reader.read_indices("dense_columns", Some(n_dense), n_columns)?;
    require!(columns.is_sorted_by(|a, b| a < b), "dense_columns must be ascending");
    Ok(Some(ColumnSelection::new(
        columns.into_iter().map(|column| column as usize).collect(),
        n_columns,
    )))
}
