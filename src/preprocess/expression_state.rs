//! Conversion of expressions to and from named arrays, as programs in postfix order.

use itertools::izip;
use ndarray::{Array2, arr0};

use super::expression::{Expression, Operator};
use super::group_lookup::{GroupLookup, KeyColumn, LookupKind, MAX_KEY_COLUMNS, MAX_KEY_VALUES};
use crate::data::{State, StateReader, encode_array, encode_list, require};
use crate::error::{Error, Result};

/// An instruction is an opcode and an argument. The opcodes are part of the file format.
const COLUMN: u32 = 0;
const CONSTANT: u32 = 1;
const OPERATOR: u32 = 2;
const CROSS: u32 = 3;
const MEAN: u32 = 4;
const SLOPE: u32 = 5;
/// Bounds the recursion depth of an expression from a file.
const MAX_INSTRUCTIONS: usize = 256;

pub fn write_expressions(state: &mut State, expressions: &[Expression]) {
    for (index, expression) in expressions.iter().enumerate() {
        let mut program = Vec::new();
        expression.visit_nodes(&mut |node| {
            let prefix = format!("expressions/{index}/{}", program.len());
            program.push(match node {
                Expression::Column(column) => [COLUMN, *column as u32],
                Expression::Constant(value) => {
                    state.extend([encode_array(&format!("{prefix}/value"), arr0(*value))]);
                    [CONSTANT, 0]
                }
                Expression::Binary(operator, _) => [OPERATOR, *operator as u32],
                Expression::Lookup(lookup) => write_lookup(state, &prefix, lookup),
            });
        });
        state
            .extend([encode_array(&format!("expressions/{index}/program"), Array2::from(program))]);
    }
}

fn write_lookup(state: &mut State, prefix: &str, lookup: &GroupLookup) -> [u32; 2] {
    let mut group_keys = vec![0.0; lookup.n_groups()];
    lookup.indices.iter().for_each(|(&key, &index)| group_keys[index as usize] = key as f64);
    let keys = || lookup.keys.iter();
    state.extend([
        encode_list(&format!("{prefix}/key_columns"), keys().map(|key| key.column as u32)),
        encode_list(&format!("{prefix}/first_values"), keys().map(|key| key.first_value)),
        encode_list(&format!("{prefix}/value_counts"), keys().map(|key| key.n_values)),
        encode_list(&format!("{prefix}/group_keys"), group_keys),
        encode_list(&format!("{prefix}/values"), lookup.values.iter().copied()),
    ]);
    match lookup.kind {
        LookupKind::Cross => [CROSS, 0],
        LookupKind::Mean(column) => [MEAN, column as u32],
        LookupKind::Slope(column) => [SLOPE, column as u32],
    }
}

/// `n_columns` includes one column for each expression.
pub fn read_expressions(reader: &mut StateReader, n_columns: usize) -> Result<Vec<Expression>> {
    let count = (0..).take_while(|i| reader.contains(&format!("expressions/{i}/program"))).count();
    require!(count == 0 || count < n_columns, "{count} expressions for {n_columns} columns");
    let read = |index| read_expression(reader, &format!("expressions/{index}"), n_columns - count);
    (0..count).map(read).collect()
}

fn read_expression(reader: &mut StateReader, prefix: &str, n_columns: usize) -> Result<Expression> {
    let name = format!("{prefix}/program");
    let program: Array2<u32> = reader.read_array(&name, &[None, Some(2)], u32::MAX.into())?;
    let length = program.nrows();
    require!(length <= MAX_INSTRUCTIONS, "{name} has {length} rows, above {MAX_INSTRUCTIONS}");
    let mut stack = Vec::new();
    for (index, instruction) in program.outer_iter().enumerate() {
        let (opcode, argument) = (instruction[0], instruction[1] as usize);
        let prefix = format!("{prefix}/{index}");
        let mut read_lookup = |kind| read_lookup(reader, &prefix, kind, n_columns);
        let node = match opcode {
            COLUMN if argument < n_columns => Expression::Column(argument),
            CROSS => read_lookup(LookupKind::Cross)?,
            MEAN if argument < n_columns => read_lookup(LookupKind::Mean(argument))?,
            SLOPE if argument < n_columns => read_lookup(LookupKind::Slope(argument))?,
            CONSTANT => {
                let value = reader.read_array(&format!("{prefix}/value"), &[], f64::MAX)?;
                Expression::Constant(ndarray::Array0::into_scalar(value))
            }
            OPERATOR
                if let Some(operator) = Operator::ALL.get(argument)
                    && let (Some(right), Some(left)) = (stack.pop(), stack.pop()) =>
            {
                operator.combine(left, right)
            }
            _ => {
                let message = format!("{name}[{index}] is invalid: [{opcode}, {argument}]");
                return Err(Error::InvalidNetwork(message));
            }
        };
        stack.push(node);
    }
    require!(stack.len() == 1, "{name} must leave 1 value, got {}", stack.len());
    require!(!stack[0].list_columns().is_empty(), "{name} reads no column");
    Ok(stack.remove(0))
}

fn read_lookup(
    reader: &mut StateReader,
    prefix: &str,
    kind: LookupKind,
    n_columns: usize,
) -> Result<Expression> {
    let name = |name| format!("{prefix}/{name}");
    let columns = reader.read_indices(&name("key_columns"), None, n_columns)?;
    let n_keys = columns.len();
    let is_valid = (1..=MAX_KEY_COLUMNS).contains(&n_keys);
    require!(is_valid, "{prefix} must have 1 to {MAX_KEY_COLUMNS} key columns, got {n_keys}");
    let first_values = reader.read_vec(&name("first_values"), Some(n_keys), f64::MAX)?;
    let counts = reader.read_vec(&name("value_counts"), Some(n_keys), MAX_KEY_VALUES.into())?;
    let group_keys: Vec<f64> = reader.read_vec(&name("group_keys"), None, 2f64.powi(53))?;
    let values = reader.read_vec(&name("values"), Some(group_keys.len()), f64::MAX)?;
    let keys = izip!(columns, first_values, counts).map(|(column, first_value, n_values)| {
        KeyColumn { column: column as usize, first_value, n_values }
    });
    let indices = izip!(group_keys, 0..).map(|(key, index)| (key as u64, index)).collect();
    let lookup = GroupLookup { indices, values, ..GroupLookup::new(kind, keys.collect()) };
    require!(lookup.indices.len() == lookup.n_groups(), "{prefix}/group_keys has duplicates");
    Ok(Expression::Lookup(lookup.into()))
}
