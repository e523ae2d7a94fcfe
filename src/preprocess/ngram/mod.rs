//! Free text as sparse features: the words, word pairs and character n-grams of a vocabulary.

mod counting;
mod params;
mod table;
#[cfg(test)]
mod tests;
mod tokenizer;
mod vocabulary;

pub use counting::{fit_vocabulary, is_free_text};
pub use params::MAX_TEXT_CHARACTERS;
pub use table::TokenTable;
pub use vocabulary::Vocabulary;
