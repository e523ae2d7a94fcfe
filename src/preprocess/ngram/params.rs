//! Empirically tuned constants, each with its reason.

/// A text is cut here, which bounds the time per row. The ONNX graph needs a power of two.
pub const MAX_TEXT_CHARACTERS: usize = 1 << 13;
/// The length of a character n-gram, including the spaces around its word.
pub const NGRAM_CHARACTERS: usize = 4;
/// Longer words and pairs rarely repeat, so only their n-grams are tokens.
pub const MAX_TOKEN_CHARACTERS: usize = 32;
/// A token's index fits in two bytes, which is all that a row stores for it.
pub const MAX_TOKENS: usize = 1 << 16;
/// As for categories, a model stores no token that occurs in fewer rows.
pub const MIN_TOKEN_ROWS: u64 = 3;
/// The text that a vocabulary is counted on: enough to fill it, in about 100 MB of counters.
pub const MAX_COUNTED_BYTES: usize = 16 << 20;
/// Weights are integers, so that a row's norm is exact in any order of summation.
pub const WEIGHT_RESOLUTION: f64 = 16.0;

/// With this few distinct values, each is a category.
pub const MAX_CATEGORICAL_VALUES: usize = 32;
/// A value with this many rows is learned well enough as a category.
pub const MIN_FREQUENT_VALUE_ROWS: u64 = 10;
/// The cap on a value's rows, so that a placeholder like "no comment" does not hide the text.
pub const MAX_VALUE_ROWS: u64 = 1000;
/// The fraction of a column's rows that tokens must describe better than a category does.
pub const MIN_TEXT_FRACTION: f64 = 0.1;
/// The values that detection reads, and the characters of each. Among so few, random ids share
/// almost no n-gram.
pub const N_DETECTION_VALUES: usize = 1024;
pub const N_DETECTION_CHARACTERS: usize = 64;
/// A token in more of the values is a fixed part of their format, like the prefix of an id.
pub const MAX_SHARED_FRACTION: f64 = 0.9;
/// Shorter runs of letters repeat by chance in codes.
pub const MIN_WORD_CHARACTERS: usize = 3;
