//! Normalizes a text to lowercase words between single spaces, and lists its tokens.
//!
//! Each character is normalized on its own, and every token is a substring of the result, so
//! standard ONNX operators can reproduce both steps. Unicode's word segmentation could not be.

use std::ops::Range;

use super::params::{MAX_TOKEN_CHARACTERS, NGRAM_CHARACTERS};

/// The base of a polynomial hash, from which any substring's key follows in constant time.
const HASH_BASE: u64 = 0x9e37_79b9_7f4a_7c15;
const HASH_POWERS: [u64; MAX_TOKEN_CHARACTERS + 1] = {
    let (mut powers, mut length) = ([1u64; MAX_TOKEN_CHARACTERS + 1], 0);
    while length < MAX_TOKEN_CHARACTERS {
        powers[length + 1] = powers[length].wrapping_mul(HASH_BASE);
        length += 1;
    }
    powers
};

/// A character after normalization.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Symbol {
    Separator,
    /// A part of a word.
    Letter(char),
    /// A word by itself: punctuation, an emoji, or a Chinese, Japanese or Korean character.
    Word(char),
}

impl Symbol {
    pub fn new(character: char) -> Self {
        let halfwidth = match character {
            '\u{ff01}'..='\u{ff5e}' => char::from((u32::from(character) - 0xfee0) as u8),
            '\u{2018}' | '\u{2019}' => '\'',
            'ς' => 'σ',
            _ => character,
        };
        let lowercase = halfwidth.to_lowercase().next().unwrap_or(halfwidth);
        match lowercase {
            '\u{200b}' | '\u{fe0f}' | '\u{feff}' | '\u{fffd}' => Self::Separator,
            _ if lowercase.is_whitespace() || lowercase.is_control() => Self::Separator,
            '\u{2e80}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{f900}'..='\u{faff}' => {
                Self::Word(lowercase)
            }
            '\u{ff5f}'..='\u{ffef}' | '\u{20000}'..='\u{3ffff}' => Self::Word(lowercase),
            _ if lowercase.is_alphanumeric() => Self::Letter(lowercase),
            // Full stops and commas of Arabic and Indic scripts.
            '\u{60c}' | '\u{61b}' | '\u{61f}' | '\u{6d4}' | '\u{964}' | '\u{965}' => {
                Self::Word(lowercase)
            }
            // Combining marks, such as accents, viramas and Thai tones, are not alphabetic.
            '\u{300}'..='\u{1fff}' | '\u{200c}' | '\u{200d}' => Self::Letter(lowercase),
            _ => Self::Word(lowercase),
        }
    }

    pub fn get_character(self) -> Option<char> {
        match self {
            Self::Separator => None,
            Self::Letter(character) | Self::Word(character) => Some(character),
        }
    }
}

/// Maps characters to symbols, with a table for ASCII.
pub struct Normalizer<F> {
    ascii: [Symbol; 128],
    get_symbol: F,
}

impl<F: Fn(char) -> Symbol> Normalizer<F> {
    pub fn new(get_symbol: F) -> Self {
        Self { ascii: std::array::from_fn(|code| get_symbol(char::from(code as u8))), get_symbol }
    }

    #[inline(always)]
    pub fn get_symbol(&self, character: char) -> Symbol {
        let ascii = self.ascii.get(character as usize).copied();
        ascii.unwrap_or_else(|| (self.get_symbol)(character))
    }
}

/// A normalized text, such as " drama | horror ". Its buffers are reused.
#[derive(Default)]
pub struct NormalizedText {
    characters: Vec<char>,
    /// The hash of each prefix of `characters`.
    prefix_hashes: Vec<u64>,
    /// The indices of the spaces in `characters`.
    spaces: Vec<usize>,
}

impl NormalizedText {
    /// Replaces the contents with the first `max_characters` of `text`.
    pub fn read(
        &mut self,
        text: &str,
        max_characters: usize,
        normalizer: &Normalizer<impl Fn(char) -> Symbol>,
    ) {
        self.characters.clear();
        self.spaces.clear();
        self.characters.reserve(text.len().min(max_characters) + 2);
        self.end_word();
        for character in text.chars().take(max_characters) {
            match normalizer.get_symbol(character) {
                Symbol::Letter(letter) => self.characters.push(letter),
                Symbol::Separator => self.end_word(),
                Symbol::Word(word) => {
                    self.end_word();
                    self.characters.push(word);
                    self.end_word();
                }
            }
        }
        self.end_word();
        self.prefix_hashes.clear();
        self.prefix_hashes.push(0);
        let mut hash = 0;
        self.prefix_hashes.extend(self.characters.iter().map(|&character| {
            hash = extend_hash(hash, character);
            hash
        }));
    }

    #[inline(always)]
    fn end_word(&mut self) {
        if self.characters.last() != Some(&' ') {
            self.spaces.push(self.characters.len());
            self.characters.push(' ');
        }
    }

    /// The range of each word, with the spaces around it.
    pub fn list_words(&self) -> impl Iterator<Item = Range<usize>> {
        self.spaces.array_windows().map(|[start, end]| *start..end + 1)
    }

    /// Calls `visit` with the range of each word, each pair of words and each n-gram of a word.
    #[inline(always)]
    pub fn visit_tokens(&self, mut visit: impl FnMut(Range<usize>)) {
        let mut previous_start = None;
        for word in self.list_words() {
            if word.len() <= MAX_TOKEN_CHARACTERS && word.len() != NGRAM_CHARACTERS {
                visit(word.clone());
            }
            if let Some(start) = previous_start.replace(word.start)
                && word.end - start <= MAX_TOKEN_CHARACTERS
            {
                visit(start..word.end);
            }
            for ngram in list_ngrams(word) {
                visit(ngram);
            }
        }
    }

    pub fn get_characters(&self, range: Range<usize>) -> &[char] {
        &self.characters[range]
    }

    /// Equals [`compute_key`] of the substring.
    #[inline(always)]
    pub fn get_key(&self, range: Range<usize>) -> u64 {
        let prefix = self.prefix_hashes[range.start].wrapping_mul(HASH_POWERS[range.len()]);
        self.prefix_hashes[range.end].wrapping_sub(prefix)
    }
}

#[inline(always)]
pub fn list_ngrams(word: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    (word.start + NGRAM_CHARACTERS..word.end + 1).map(|end| end - NGRAM_CHARACTERS..end)
}

/// The 64-bit hash that identifies `token`.
pub fn compute_key(token: &str) -> u64 {
    token.chars().fold(0, extend_hash)
}

#[inline(always)]
fn extend_hash(hash: u64, character: char) -> u64 {
    hash.wrapping_mul(HASH_BASE).wrapping_add(u64::from(character))
}
