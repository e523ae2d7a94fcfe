//! Counts the tokens of a column's distinct values, to detect free text and to fit a vocabulary.
//!
//! Values are sampled by their hashes, so no result depends on their order or their partitions.

use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::ops::Range;

use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::params::{
    MAX_CATEGORICAL_VALUES, MAX_COUNTED_BYTES, MAX_SHARED_FRACTION, MAX_TEXT_CHARACTERS,
    MAX_TOKENS, MAX_VALUE_ROWS, MIN_FREQUENT_VALUE_ROWS, MIN_TEXT_FRACTION, MIN_TOKEN_ROWS,
    MIN_WORD_CHARACTERS, N_DETECTION_CHARACTERS, N_DETECTION_VALUES, WEIGHT_RESOLUTION,
};
use super::tokenizer::{NormalizedText, Normalizer, Symbol, list_ngrams};
use super::vocabulary::Vocabulary;
use crate::error::Result;
use crate::parallel::Runner;
use crate::rng::hash_u64;

/// A distinct value of a column, and its row count.
type ValueCount<'a> = (&'a str, u64);

/// The most frequent tokens of `values`, weighted by inverse document frequency.
pub fn fit_vocabulary(values: &[ValueCount], runner: &Runner) -> Result<Vocabulary> {
    let (normalizer, mut normalized) = (Normalizer::new(Symbol::new), NormalizedText::default());
    // A token's row count, and the number of the last value that had it.
    let mut counters = FxHashMap::<u64, (u32, u32)>::default();
    let (mut frequent, mut n_counted_rows, mut n_counted_bytes) = (Vec::new(), 0, 0);
    for (&(text, n_rows), number) in sample_by_hash(values.iter(), values.len()).zip(1..) {
        if n_counted_bytes >= MAX_COUNTED_BYTES {
            break;
        }
        if number % 1024 == 0 {
            runner.check_cancelled()?;
        }
        n_counted_bytes += text.len().min(MAX_TEXT_CHARACTERS);
        n_counted_rows += n_rows;
        normalized.read(text, MAX_TEXT_CHARACTERS, &normalizer);
        normalized.visit_tokens(
            #[inline(always)]
            |range| {
                let key = normalized.get_key(range.clone());
                let (count, last_number) = counters.entry(key).or_default();
                let previous = u64::from(*count);
                let added =
                    if std::mem::replace(last_number, number) == number { 0 } else { n_rows };
                *count = (previous + added).try_into().unwrap_or(u32::MAX);
                if previous < MIN_TOKEN_ROWS && previous + added >= MIN_TOKEN_ROWS {
                    frequent.push((key, String::from_iter(normalized.get_characters(range))));
                }
            },
        );
    }
    let counted = frequent.into_iter().map(|(key, token)| (Reverse(counters[&key].0), token));
    let compute_weight = |count: u32| {
        let inverse_frequency = (1 + n_counted_rows) as f64 / (1.0 + f64::from(count));
        (WEIGHT_RESOLUTION * (1.0 + inverse_frequency.ln())).round() as u16
    };
    let selected = counted.sorted_unstable().take(MAX_TOKENS);
    let (tokens, weights) =
        selected.map(|(Reverse(count), token)| (token, compute_weight(count))).unzip();
    Vocabulary::new(tokens, weights)
}

/// Whether many rows have a value that is too rare for a category, but shares part of a word with
/// other values. Ids do not: their words have digits, are random, or are the same in all.
pub fn is_free_text(values: &[ValueCount]) -> bool {
    let rare = || values.iter().filter(|(_, n_rows)| *n_rows < MIN_FREQUENT_VALUE_ROWS);
    let n_rows: u64 = values.iter().map(|(_, n_rows)| MAX_VALUE_ROWS.min(*n_rows)).sum();
    let rare_fraction = rare().map(|(_, n_rows)| n_rows).sum::<u64>() as f64 / n_rows as f64;
    if values.len() <= MAX_CATEGORICAL_VALUES || rare_fraction < MIN_TEXT_FRACTION {
        return false;
    }
    let (normalizer, mut normalized) = (Normalizer::new(Symbol::new), NormalizedText::default());
    let keys_by_value = Vec::from_iter(sample_by_hash(rare(), N_DETECTION_VALUES).map(|value| {
        normalized.read(value.0, N_DETECTION_CHARACTERS, &normalizer);
        let ranges = normalized.list_words().flat_map(|word| list_word_parts(&normalized, word));
        Vec::from_iter(ranges.map(|range| normalized.get_key(range)).sorted_unstable().dedup())
    }));
    let counts = keys_by_value.iter().flatten().counts_with_hasher(FxBuildHasher);
    let n_sampled = keys_by_value.len() as f64;
    let shared = MIN_TOKEN_ROWS as usize..=(MAX_SHARED_FRACTION * n_sampled) as usize;
    let has_shared_key = |keys: &&Vec<u64>| keys.iter().any(|key| shared.contains(&counts[key]));
    let shared_fraction = keys_by_value.iter().filter(has_shared_key).count() as f64 / n_sampled;
    rare_fraction * shared_fraction >= MIN_TEXT_FRACTION
}

/// The n-grams of a word of natural language, or an ideograph itself; nothing for a code.
fn list_word_parts(
    normalized: &NormalizedText,
    word: Range<usize>,
) -> impl Iterator<Item = Range<usize>> {
    let letters = normalized.get_characters(word.start + 1..word.end - 1);
    let is_ideograph =
        letters[0].is_alphabetic() && matches!(Symbol::new(letters[0]), Symbol::Word(_));
    let is_word =
        letters.len() >= MIN_WORD_CHARACTERS && !letters.iter().any(|letter| letter.is_numeric());
    is_ideograph.then(|| word.clone()).into_iter().chain(list_ngrams(if is_word {
        word
    } else {
        0..0
    }))
}

/// The `count` values with the smallest hashes, in ascending order of hash.
fn sample_by_hash<'a, 'text>(
    values: impl Iterator<Item = &'a ValueCount<'text>>,
    count: usize,
) -> impl Iterator<Item = &'a ValueCount<'text>>
where
    'text: 'a,
{
    let hashed = values.map(|value| (hash_u64(FxBuildHasher.hash_one(value.0)), value));
    hashed.k_smallest_relaxed(count).map(|(_, value)| value)
}
