//! A text column as a sparse table with a column for each token, and one for their number.

use std::ops::Range;

use super::vocabulary::{LookupBuffers, Vocabulary};
use crate::data::{Table, copy_stored_columns};
use crate::error::{Error, Result};
use crate::linalg::RowsMut;
use crate::parallel::Runner;

/// The texts that one task tokenizes.
const TEXTS_PER_CHUNK: usize = 256;
const NANOSECONDS_PER_BYTE: usize = 10;

/// Stores two bytes for each token of each distinct text, and derives the values from the weights.
pub struct TokenTable<'a> {
    weights: &'a [u16],
    /// Each row's index into the distinct texts.
    text_indices: Vec<u32>,
    chunks: Vec<Chunk>,
    n_stored: usize,
}

struct Chunk {
    tokens: Vec<u16>,
    /// Each text's range in `tokens`, and the norm of those tokens' weights.
    texts: Vec<(Range<u32>, f64)>,
}

impl Chunk {
    fn new(vocabulary: &Vocabulary, texts: &[&str]) -> Self {
        let (mut tokens, mut buffers) = (Vec::new(), LookupBuffers::default());
        let get_square = |&token: &u16| u64::from(vocabulary.weights()[usize::from(token)]).pow(2);
        let texts = Vec::from_iter(texts.iter().map(|text| {
            let start = tokens.len();
            vocabulary.find_tokens(text, &mut buffers, &mut tokens);
            let squared_norm: u64 = tokens[start..].iter().map(get_square).sum();
            (start as u32..tokens.len() as u32, (squared_norm as f64).sqrt())
        }));
        tokens.shrink_to_fit();
        Self { tokens, texts }
    }
}

impl<'a> TokenTable<'a> {
    /// Row `i` has the text `texts[text_indices[i]]`.
    pub fn new(
        vocabulary: &'a Vocabulary,
        texts: &[&str],
        text_indices: Vec<u32>,
        runner: &Runner,
    ) -> Result<Self> {
        let n_texts = texts.len();
        if let Some(index) = text_indices.iter().find(|&&index| index as usize >= n_texts) {
            return Err(Error::Data(format!(
                "text index {index} is out of range for {n_texts} texts"
            )));
        }
        let nanoseconds = NANOSECONDS_PER_BYTE * texts.iter().map(|text| text.len()).sum::<usize>();
        let tokenize = |texts| Ok(Chunk::new(vocabulary, texts));
        let chunks = runner.map(texts.chunks(TEXTS_PER_CHUNK), nanoseconds, tokenize)?;
        let table = Self { weights: vocabulary.weights(), text_indices, chunks, n_stored: 0 };
        let n_stored = (0..table.n_rows()).map(|row| table.get_row(row).0.len() + 1).sum();
        Ok(Self { n_stored, ..table })
    }

    /// The row's tokens, and the norm of their weights.
    fn get_row(&self, row: usize) -> (&[u16], f64) {
        let index = self.text_indices[row] as usize;
        let chunk = &self.chunks[index / TEXTS_PER_CHUNK];
        let (range, norm) = &chunk.texts[index % TEXTS_PER_CHUNK];
        (&chunk.tokens[range.start as usize..range.end as usize], *norm)
    }

    fn list_stored(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let (tokens, norm) = self.get_row(row);
        let columns = tokens.iter().map(|&token| usize::from(token));
        let values = columns.map(move |column| (column, f64::from(self.weights[column]) / norm));
        values.chain([(self.weights.len(), tokens.len() as f64)])
    }
}

impl Table for TokenTable<'_> {
    fn n_rows(&self) -> usize {
        self.text_indices.len()
    }

    fn n_columns(&self) -> usize {
        self.weights.len() + 1
    }

    fn copy_row(&self, row: usize, out: &mut [f64]) {
        out.fill(0.0);
        self.list_stored(row).for_each(|(column, value)| out[column] = value);
    }

    fn copy_columns(&self, rows: Range<usize>, columns: &[usize], out: RowsMut<f64>) {
        copy_stored_columns(self, rows, columns, out);
    }

    fn density(&self) -> Option<f64> {
        Some(self.n_stored as f64 / (self.n_rows() as f64 * self.n_columns() as f64).max(1.0))
    }

    fn copy_stored(&self, row: usize, out: &mut Vec<(usize, f64)>) {
        out.extend(self.list_stored(row));
    }
}
