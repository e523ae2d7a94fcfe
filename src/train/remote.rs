//! Runs and merges the passes that a fit requests from remote partitions.

use super::column_storage::TermSumsPass;
use super::extension::{EXTENSION_REQUEST, Extension};
use crate::bel::{FactorizationPass, InputRangePass};
use crate::data::{
    ColumnSelection, Dataset, Pass, SELECTION_REQUEST, SamplingPass, Statistic, decode, encode,
    wrap_error,
};
use crate::error::Result;
use crate::learner::{KernelGradientPass, LeafGradientPass, LinearGradientPass};
use crate::parallel::Runner;
use crate::preprocess::ColumnStatisticsPass;
use crate::validation::dependence::RunSamplingPass;

/// Calls a generic function with the pass type that `message` names.
macro_rules! dispatch_pass {
    ($message:expr, $function:ident $arguments:tt) => {
        dispatch_pass!($message, $function $arguments,
            ColumnStatisticsPass,
            FactorizationPass,
            InputRangePass,
            KernelGradientPass,
            LeafGradientPass,
            LinearGradientPass,
            RunSamplingPass,
            SamplingPass,
            TermSumsPass,
        )
    };
    ($message:expr, $function:ident $arguments:tt, $($pass:ident,)*) => {
        match postcard::take_from_bytes::<&str>($message).map_err(wrap_error)?.0 {
            $($pass::NAME => $function::<$pass> $arguments,)*
            name => Err(wrap_error(format!("unknown pass {name:?}"))),
        }
    };
}

impl Dataset<'_> {
    /// Runs the pass in `request`, from a fit on [`Partitions`](crate::Partitions), on these rows.
    pub fn answer(&self, request: &[u8], runner: &Runner) -> Result<Vec<u8>> {
        fn run_pass<P: Pass>(data: &Dataset, request: &[u8], runner: &Runner) -> Result<Vec<u8>> {
            Ok(encode(P::NAME, &decode::<P>(P::NAME, request)?.run(data, runner)?))
        }
        match postcard::take_from_bytes::<(&str, &str)>(request).map_err(wrap_error)? {
            ((SELECTION_REQUEST, _), body) => {
                let (selection, request) =
                    postcard::take_from_bytes::<ColumnSelection>(body).map_err(wrap_error)?;
                self.with_columns(&selection, |data| data.answer(request, runner))
            }
            ((EXTENSION_REQUEST, _), body) => {
                let (extension, request) =
                    postcard::take_from_bytes::<Extension>(body).map_err(wrap_error)?;
                extension.extend_dataset(self, |data| data.answer(request, runner))
            }
            _ => dispatch_pass!(request, run_pass(self, request, runner)),
        }
    }
}

/// Merges the responses to one request, in order. Merged responses can be merged again.
pub fn merge(answers: &[&[u8]]) -> Result<Vec<u8>> {
    fn merge_all<P: Pass>(first: &[u8], rest: &[&[u8]]) -> Result<Vec<u8>> {
        let mut merged = decode::<P::Statistic>(P::NAME, first)?;
        for response in rest {
            merged = merged.merge(decode(P::NAME, response)?);
        }
        Ok(encode(P::NAME, &merged))
    }
    let (first, rest) = answers.split_first().ok_or_else(|| wrap_error("answers is empty"))?;
    dispatch_pass!(first, merge_all(first, rest))
}
