//! The preprocessor's saved arrays. Their names are part of the file format.

use itertools::izip;

use super::layout::{CategoryLookup, FeatureLayout};
use super::preprocessor::{Affine, Preprocessor};
use crate::data::{MAX_VALUE, State, StateReader, Tensor, encode_list, encode_ragged, require};
use crate::error::Result;

fn encode_affine(name: &str, affine: Affine) -> [(String, Tensor); 2] {
    let center = encode_list(&format!("{name}_centre"), affine.center);
    [center, encode_list(&format!("{name}_scale"), affine.scale)]
}

pub fn write_preprocessor(state: &mut State, preprocessor: Preprocessor) {
    let Preprocessor { layout, scaling, compression, .. } = preprocessor;
    state.extend([
        encode_list("levels", layout.levels),
        encode_list("flagged_columns", layout.indicator_columns),
        encode_list("fill", preprocessor.fill_values),
    ]);
    state.extend(encode_affine("input", scaling));
    if !layout.sentinels.is_empty() {
        let (columns, values): (Vec<_>, Vec<_>) = layout.sentinels.into_iter().unzip();
        state.extend([encode_list("sentinel_columns", columns), encode_list("sentinels", values)]);
    }
    if let lookups @ [_, ..] = &layout.lookups[..] {
        let columns = lookups.iter().map(|lookup| lookup.column as u32);
        state.extend([encode_list("statistic_columns", columns)]);
        state.extend(encode_ragged("statistics", lookups.iter().map(|lookup| &lookup.values[..])));
    }
    if let Some([low, high]) = preprocessor.clip_range {
        state.extend([encode_list("input_low", low), encode_list("input_high", high)]);
    }
    state.extend(compression.into_iter().flat_map(|affine| encode_affine("compressed", affine)));
}

fn read_affine(
    reader: &mut StateReader,
    name: &str,
    n_inputs: usize,
    limit: f64,
) -> Result<Affine> {
    Ok(Affine {
        center: reader.read_vec(&format!("{name}_centre"), Some(n_inputs), limit)?,
        scale: reader.read_vec(&format!("{name}_scale"), Some(n_inputs), limit)?,
    })
}

fn read_lookups(reader: &mut StateReader, levels: &[u32]) -> Result<Vec<CategoryLookup>> {
    if !reader.contains("statistic_columns") {
        return Ok(Vec::new());
    }
    let columns = reader.read_indices("statistic_columns", None, levels.len())?;
    let tables = reader.read_ragged("statistics", columns.len(), MAX_VALUE)?;
    let make_lookup = |(column, values): (u32, Vec<f32>)| {
        let is_valid = levels[column as usize] > 0 && values.len() > 1;
        require!(is_valid, "statistics of column {column} need levels and at least 2 values");
        Ok(CategoryLookup { column: column as usize, values })
    };
    columns.into_iter().zip(tables).map(make_lookup).collect()
}

pub fn read_preprocessor(reader: &mut StateReader) -> Result<Preprocessor> {
    let levels = reader.read_vec("levels", None, MAX_VALUE)?;
    require!(!levels.is_empty(), "levels is empty");
    let indicators = reader.read_indices("flagged_columns", None, levels.len())?;
    let mut sentinels = Vec::new();
    if reader.contains("sentinel_columns") {
        let columns = reader.read_indices("sentinel_columns", None, levels.len())?;
        let values = reader.read_vec("sentinels", Some(columns.len()), f64::MAX)?;
        sentinels.extend(izip!(columns, values));
    }
    let layout = FeatureLayout {
        sentinels,
        lookups: read_lookups(reader, &levels)?,
        levels,
        indicator_columns: indicators,
    };
    let n_inputs = layout.n_inputs();
    let fill_values = reader.read_vec("fill", Some(n_inputs), f64::MAX)?;
    let (mut clip_range, mut compression) = (None, None);
    if reader.contains("input_low") {
        let bounds = ["input_low", "input_high"];
        let [low, high] = bounds.map(|name| reader.read_vec(name, Some(n_inputs), f64::MAX));
        clip_range = Some([low?, high?]);
    }
    let scaling = read_affine(reader, "input", n_inputs, f64::MAX)?;
    if reader.contains("compressed_centre") {
        compression = Some(read_affine(reader, "compressed", n_inputs, MAX_VALUE)?);
    }
    Ok(Preprocessor { layout, fill_values, clip_range, scaling, compression })
}
