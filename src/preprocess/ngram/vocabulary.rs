//! The tokens that a model knows, and the lookup of a text's tokens among them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::params::{MAX_TEXT_CHARACTERS, MAX_TOKENS, WEIGHT_RESOLUTION};
use super::tokenizer::{NormalizedText, Normalizer, Symbol, compute_key};
use crate::error::{Error, Result};

/// Tokens and their weights. A token that a text contains has the feature value `weight / norm`,
/// where `norm` is the Euclidean norm of the weights of all the text's tokens.
pub struct Vocabulary {
    tokens: Vec<String>,
    weights: Vec<u16>,
    indices_by_key: FxHashMap<u64, u16>,
    normalizer: Normalizer<Box<dyn Fn(char) -> Symbol + Send + Sync>>,
}

impl Vocabulary {
    pub fn new(tokens: Vec<String>, weights: Vec<u16>) -> Result<Self> {
        let indices_by_key =
            FxHashMap::from_iter(tokens.iter().map(|token| compute_key(token)).zip(0..=u16::MAX));
        let (n_tokens, n_distinct) = (tokens.len(), indices_by_key.len());
        let n_weights = weights.iter().filter(|&&weight| weight > 0).count();
        if [n_distinct, n_weights, weights.len()] != [n_tokens; 3] {
            return Err(Error::Data(format!(
                "a vocabulary needs at most {MAX_TOKENS} distinct tokens with a positive weight \
                 each, got {n_tokens} tokens ({n_distinct} distinct) and {n_weights} such weights"
            )));
        }
        // A character of no token separates words, so an ONNX graph need not recognize it.
        let alphabet = FxHashSet::from_iter(tokens.iter().flat_map(|token| token.chars()));
        let get_symbol = move |character| {
            let symbol = Symbol::new(character);
            let is_known = symbol.get_character().is_some_and(|known| alphabet.contains(&known));
            if is_known { symbol } else { Symbol::Separator }
        };
        let normalizer = Normalizer::new(Box::new(get_symbol) as _);
        Ok(Self { tokens, weights, indices_by_key, normalizer })
    }

    pub fn tokens(&self) -> &[String] {
        &self.tokens
    }

    pub fn weights(&self) -> &[u16] {
        &self.weights
    }

    /// The fraction of the training rows that had each token, as far as its weight shows.
    pub fn estimate_frequencies(&self) -> Vec<f64> {
        let invert = |&weight: &u16| (1.0 - f64::from(weight) / WEIGHT_RESOLUTION).exp();
        self.weights.iter().map(invert).collect()
    }

    /// Each character that is not a separator, and the text that it is normalized to.
    pub fn list_replacements(&self) -> Vec<(char, String)> {
        let get_replacement = |character| match self.normalizer.get_symbol(character) {
            Symbol::Separator => None,
            Symbol::Letter(letter) => Some((character, letter.to_string())),
            Symbol::Word(word) => Some((character, format!(" {word} "))),
        };
        (char::MIN..=char::MAX).filter_map(get_replacement).collect()
    }

    /// Appends the indices of the tokens of `text` to `out`, ascending and distinct.
    pub(super) fn find_tokens(&self, text: &str, buffers: &mut LookupBuffers, out: &mut Vec<u16>) {
        let LookupBuffers { normalized, found } = buffers;
        normalized.read(text, MAX_TEXT_CHARACTERS, &self.normalizer);
        normalized.visit_tokens(
            #[inline(always)]
            |range| {
                if let Some(&index) = self.indices_by_key.get(&normalized.get_key(range)) {
                    found.insert(index);
                }
            },
        );
        found.drain_into(out);
    }
}

#[derive(Default)]
pub(super) struct LookupBuffers {
    normalized: NormalizedText,
    found: IndexSet,
}

/// A two-level bit set, which sorts and deduplicates in time linear in its members.
struct IndexSet {
    words: [u64; MAX_TOKENS / 64],
    /// A bit for each nonzero element of `words`.
    summary: [u64; MAX_TOKENS / 64 / 64],
}

impl Default for IndexSet {
    fn default() -> Self {
        Self { words: [0; _], summary: [0; _] }
    }
}

impl IndexSet {
    #[inline(always)]
    fn insert(&mut self, index: u16) {
        let word = usize::from(index) / 64;
        self.words[word] |= 1 << (index % 64);
        self.summary[word / 64] |= 1 << (word % 64);
    }

    fn drain_into(&mut self, out: &mut Vec<u16>) {
        for (group, summary) in self.summary.iter_mut().enumerate() {
            for word in drain_bits(summary).map(|bit| 64 * group + bit) {
                out.extend(drain_bits(&mut self.words[word]).map(|bit| (64 * word + bit) as u16));
            }
        }
    }
}

/// Clears `bits`, and yields the indices of those that were set.
#[inline(always)]
fn drain_bits(bits: &mut u64) -> impl Iterator<Item = usize> + use<> {
    let mut remaining = std::mem::take(bits);
    (0..remaining.count_ones()).map(move |_| {
        let bit = remaining.trailing_zeros() as usize;
        remaining &= remaining - 1;
        bit
    })
}
