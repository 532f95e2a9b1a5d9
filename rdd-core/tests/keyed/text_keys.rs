//! Keys that are texts, which the map side packs once it has seen enough of them.

use std::collections::HashMap;

use crate::Setup;

const RECORDS: u64 = 120_000;

/// Mostly short, but also empty, long, and with zeros or letters of several bytes.
fn word(number: u64) -> String {
    let key = number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 52;
    match key % 16 {
        0 => "\0".repeat(key as usize / 16 % 20),
        1 => "é".repeat(key as usize / 16 % 10),
        2 => format!("a rather long word {key}"),
        width => format!("{key:0width$}", width = width as usize),
    }
}

// SHF-08
#[test]
fn texts_of_every_length_are_counted_whatever_the_budget() {
    let mut expected = HashMap::<String, u64>::new();
    (0..RECORDS).for_each(|number| *expected.entry(word(number)).or_default() += 1);
    for budget in [4 << 20, 256 << 20] {
        let setup = Setup::new(budget, false);
        let words = setup.ctx.range(0..RECORDS, 2).map(|number| (word(number), 1u64));
        assert_eq!(words.reduce_by_key(|a, b| a + b).collect_as_map().unwrap(), expected);
        assert!(budget == 4 << 20 || setup.records_shuffled() <= 4 * expected.len() as u64);
    }
}
