use super::tokenizer::{NormalizedText, Normalizer, Symbol, compute_key};
use super::{MAX_TEXT_CHARACTERS, TokenTable, Vocabulary, fit_vocabulary, is_free_text};
use crate::data::{JoinedTable, Table};
use crate::linalg::Block;
use crate::parallel::Runner;

fn list_tokens(text: &str) -> Vec<String> {
    let (mut normalized, mut tokens) = (NormalizedText::default(), Vec::new());
    normalized.read(text, MAX_TEXT_CHARACTERS, &Normalizer::new(Symbol::new));
    normalized.visit_tokens(|range| {
        let token = String::from_iter(normalized.get_characters(range.clone()));
        assert_eq!(normalized.get_key(range), compute_key(&token));
        tokens.push(token);
    });
    tokens
}

#[test]
fn tokens_are_words_pairs_and_ngrams() {
    let expected = [" red ", " red", "red ", " | ", " red | ", " | ox ", " ox "];
    assert_eq!(list_tokens("\tRed|  ＯX"), expected);
    assert_eq!(list_tokens("東京"), [" 東 ", " 京 ", " 東 京 "]);
    assert!(list_tokens(" \n").is_empty());
}

#[test]
fn vocabulary_counts_rows_and_not_occurrences() {
    let values = [("a a a b", 1), ("b", 1), ("b c", 1), ("d", 4)];
    let vocabulary = fit_vocabulary(&values, &Runner::default()).unwrap();
    assert_eq!(vocabulary.tokens(), [" d ", " b "]);
    assert!((vocabulary.estimate_frequencies()[1] - 0.5).abs() < 0.02);
}

#[test]
fn joined_table_reads_alike_by_row_column_and_entry() {
    let tokens = [" a ", " b ", " c "].map(String::from).to_vec();
    let vocabulary = Vocabulary::new(tokens, vec![3, 4, 1]).unwrap();
    let texts = ["b a b", "x", "c"];
    let text = TokenTable::new(&vocabulary, &texts, vec![2, 0, 1], &Runner::default()).unwrap();
    let dense = ndarray::array![[7.0], [8.0], [9.0]];
    let table = JoinedTable::new([&dense as &dyn Table, &text, &dense]).unwrap();
    let expected = [[7., 0., 0., 1., 1., 7.], [8., 0.6, 0.8, 0., 2., 8.], [9., 0., 0., 0., 0., 9.]];
    assert_eq!(table.density(), Some(4.0 / 6.0));
    let columns = [3, 1, 1, 5, 0, 2, 4];
    let mut block = Block::from_fn(columns.len(), 3, |_, _| f64::NAN);
    table.copy_columns(0..3, &columns, block.view_mut());
    for (row, expected) in expected.iter().enumerate() {
        let (mut values, mut entries) = ([f64::NAN; 6], Vec::new());
        table.copy_row(row, &mut values);
        assert_eq!(&values, expected);
        table.copy_stored(row, &mut entries);
        entries.retain(|entry| entry.1 != 0.0);
        assert!(entries.into_iter().eq((0..).zip(values).filter(|entry| entry.1 != 0.0)));
        assert!((0..).zip(columns).all(|(i, column)| block.row(i)[row] == expected[column]));
    }
}

#[test]
fn replacements_cover_only_characters_of_tokens() {
    let vocabulary = Vocabulary::new(vec![" é | ".into()], vec![1]).unwrap();
    let expected = [('|', " | "), ('É', "é"), ('é', "é"), ('｜', " | ")];
    assert_eq!(vocabulary.list_replacements(), expected.map(|(from, to)| (from, to.to_owned())));
}

#[test]
fn free_text_needs_words_that_only_some_values_share() {
    let is_detected = |words: &[&str]| {
        let texts = Vec::from_iter((0..100).map(|i| format!("{} {i}", words[i % words.len()])));
        is_free_text(&Vec::from_iter(texts.iter().map(|text| (text.as_str(), 1))))
    };
    assert!(is_detected(&["refund", "late fee"]) && is_detected(&["東", "西"]));
    assert!(!is_detected(&["customer"]) && !is_detected(&["AB", "CD", "x9yz"]));
}
