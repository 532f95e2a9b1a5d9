use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::*;

const BUDGET: usize = 4 << 20;

/// A key whose hash ignores its `id`, so that keys collide as often as a test wants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Id {
    id: u32,
    hash: u32,
}

impl Hash for Id {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.hash.hash(hasher);
    }
}

type Pairs = Vec<(Id, u32)>;

fn pairs(count: u32, key: impl Fn(u32) -> (u32, u32)) -> Pairs {
    (0..count).map(|n| (key(n), n)).map(|((id, hash), n)| (Id { id, hash }, n)).collect()
}

/// Inputs that defeat one table in different ways.
fn inputs(count: u32) -> [Pairs; 3] {
    let scattered = |n: u32| n.wrapping_mul(2_654_435_761) % (count / 2);
    let distinct = pairs(count, |n| (scattered(n), scattered(n)));
    let colliding = pairs(count, |n| (scattered(n), 0));
    let half_hot = pairs(count, |n| if n % 2 == 0 { (1, 1) } else { (scattered(n), scattered(n)) });
    [distinct, colliding, half_hot]
}

/// A value of 8 kB, which no guess at the size foresees.
fn heavy(n: u32) -> String {
    n.to_string() + &" ".repeat(8_000)
}

fn number(text: &str) -> u32 {
    text[..text.find(' ').unwrap()].parse().unwrap()
}

impl Setup {
    fn heavy(&self, pairs: &Pairs) -> Rdd<(Id, String)> {
        self.ctx.parallelize(pairs.clone(), 1).map_values(heavy)
    }

    #[track_caller]
    fn assert_spilled_within_budget(&self) {
        let tasks = self.take_metrics();
        assert!(tasks.iter().any(|task| task.spilled_bytes > 0), "nothing was spilled");
        let peak = tasks.iter().map(|task| task.peak_memory).max().unwrap();
        assert!(peak <= BUDGET as u64, "a task held {peak} bytes");
    }
}

fn groups(pairs: &Pairs) -> BTreeMap<Id, Vec<u32>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    pairs.iter().for_each(|&(key, value)| groups.entry(key).or_default().push(value));
    groups
}

fn numbers(values: impl IntoIterator<Item = String>) -> Vec<u32> {
    let mut numbers: Vec<u32> = values.into_iter().map(|text| number(&text)).collect();
    numbers.sort_unstable();
    numbers
}

// SHF-10, STO-15
#[test]
fn reducing_spills_with_unchanged_results() {
    let setup = Setup::new(BUDGET, false);
    for input in inputs(1_500) {
        let expected: Pairs = groups(&input).into_iter().map(|(key, all)| (key, all[0])).collect();
        for pairs in [setup.heavy(&input), setup.heavy(&input).partition_by(1)] {
            let least = pairs.reduce_by_key(|a, b| if number(&a) < number(&b) { a } else { b });
            assert_eq!(sorted(&least.map_values(|text| number(&text))), expected);
            setup.assert_spilled_within_budget();
        }
    }
}

// SHF-10
#[test]
fn a_key_larger_than_the_budget_streams_through_grouping() {
    let setup = Setup::new(BUDGET, false);
    for input in inputs(1_500) {
        let grouped = setup.heavy(&input).group_by_key_streaming().map_values(numbers);
        assert_eq!(sorted(&grouped), Vec::from_iter(groups(&input)));
        setup.assert_spilled_within_budget();
    }
}

// SHF-10
#[test]
fn cogrouping_spills_with_unchanged_results() {
    let setup = Setup::new(BUDGET, false);
    for input in &inputs(1_000)[..2] {
        let (left, right) = (input[..700].to_vec(), input[600..].to_vec());
        let both = setup.heavy(&left).cogroup(&setup.heavy(&right));
        let (left, right) = (groups(&left), groups(&right));
        let side =
            |groups: &BTreeMap<_, Vec<u32>>, key| groups.get(&key).cloned().unwrap_or_default();
        let expected =
            groups(input).into_keys().map(|key| (key, (side(&left, key), side(&right, key))));
        let found = sorted(&both.map_values(|(left, right)| (numbers(left), numbers(right))));
        assert_eq!(found, Vec::from_iter(expected));
        setup.assert_spilled_within_budget();
    }
}

// SHF-10, RDD-17
#[test]
fn joins_spill_even_when_one_key_is_too_large_on_both_sides() {
    let setup = Setup::new(BUDGET, false);
    for input in inputs(1_000) {
        let (left, right) = (input[..600].to_vec(), input[600..].to_vec());
        let mut expected = Vec::new();
        let (left_groups, right_groups) = (groups(&left), groups(&right));
        for key in groups(&input).into_keys() {
            let side = |groups: &BTreeMap<Id, Vec<u32>>| {
                groups.get(&key).map_or(vec![None], |all| all.iter().copied().map(Some).collect())
            };
            for v in side(&left_groups) {
                expected.extend(side(&right_groups).into_iter().map(|w| (key, (v, w))));
            }
        }
        let (left, right) = (setup.heavy(&left), setup.heavy(&right));
        for left in [left.clone(), left.partition_by(1)] {
            let rows = left.full_outer_join(&right);
            let rows = rows.map_values(|(v, w)| (v.map(|v| number(&v)), w.map(|w| number(&w))));
            assert_eq!(sorted(&rows), expected);
            setup.assert_spilled_within_budget();
        }
    }
}

// SHF-10, RDD-17
#[test]
fn subtract_spills_and_keeps_duplicates() {
    let setup = Setup::new(BUDGET, false);
    let texts = |numbers: std::ops::Range<u32>| setup.ctx.parallelize(numbers, 1).map(heavy);
    let rest = texts(0..600).union(&texts(0..10)).subtract_with(&texts(5..595), 1);
    let expected = [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 595, 596, 597, 598, 599];
    assert_eq!(sorted(&rest.map(|text| number(&text))), expected);
    setup.assert_spilled_within_budget();
}

// SHF-09, SHF-10
#[test]
fn sorting_merges_runs_in_several_passes_and_in_both_directions() {
    let setup = Setup::new(BUDGET, false);
    let [distinct, _, half_hot] = inputs(3_000);
    let keys =
        |pairs: &Pairs| groups(pairs).into_iter().flat_map(|(key, all)| vec![key; all.len()]);
    let within = setup.heavy(&distinct).repartition_and_sort_within_partitions(1);
    assert_eq!(within.keys().collect().unwrap(), Vec::from_iter(keys(&distinct)));
    setup.assert_spilled_within_budget();

    // So many partitions have one lane each, and the hot key must share its own with others.
    let descending = setup.heavy(&half_hot).sort_by_key_with(false, 200);
    let found = descending.map_values(|text| number(&text)).collect().unwrap();
    assert!(found.iter().map(|pair| pair.0).eq(keys(&half_hot).rev()));
    assert_eq!(
        groups(&found).values().flatten().map(|&n| u64::from(n)).sum::<u64>(),
        2_999 * 1_500
    );
    setup.assert_spilled_within_budget();
}

#[test]
fn many_small_texts_are_encoded_on_their_way_and_come_back_whole() {
    const COUNT: u32 = 30_000;
    let setup = Setup::new(256 << 20, false);
    let input = pairs(COUNT, |n| (n % 1_000, n % 1_000));
    let texts = setup.ctx.parallelize(input.clone(), 1).map_values(|n| format!("{n} "));
    assert_eq!(
        sorted(&texts.group_by_key_streaming().map_values(numbers)),
        Vec::from_iter(groups(&input))
    );
    let written: u64 = setup.take_metrics().iter().map(|task| task.shuffle_write_bytes).sum();
    assert!(written < u64::from(COUNT) * 48, "unencoded, each takes more than that");
    let ascending = texts.sort_by_key_with(true, 2).keys().collect().unwrap();
    assert!(ascending.is_sorted() && ascending.len() == input.len());
}

#[test]
fn sorting_streams_keys_that_are_too_common_to_hold() {
    let setup = Setup::new(BUDGET, false);
    let key = |n: u32| [1000, 2000, 3000, 2000, n][n as usize % 5];
    let input = pairs(4000, |n| (key(n), 0));
    for (ascending, partitions) in [(true, 1), (false, 1), (true, 3), (false, 2)] {
        let output = setup.heavy(&input).sort_by_key_with(ascending, partitions);
        let mut found = output.map_values(|text| number(&text)).collect().unwrap();
        assert!(found.is_sorted_by(|a, b| if ascending { a.0 <= b.0 } else { a.0 >= b.0 }));
        found.sort();
        assert_eq!(found, sorted(&setup.ctx.parallelize(input.clone(), 1)));
    }
    setup.take_metrics();
    let one_key = setup.heavy(&pairs(4000, |_| (7, 0))).sort_by_key();
    assert_eq!(one_key.count().unwrap(), 4000);
    assert!(setup.take_metrics().iter().all(|task| task.spilled_bytes == 0));
}

#[test]
fn a_large_map_keeps_the_last_value_of_each_key() {
    const KEYS: u64 = 200_000;
    let setup = Setup::new(64 << 20, false);
    // Repeats that are far apart, and then one key that is combined as it is read.
    let pairs =
        setup.ctx.range(0..3 * KEYS, 2).map(|n| (if n < 2 * KEYS { n % KEYS } else { KEYS }, n));
    let expected = (0..KEYS).map(|key| (key, key + KEYS)).chain([(KEYS, 3 * KEYS - 1)]);
    assert!(pairs.collect_as_map().unwrap() == expected.collect());
}
