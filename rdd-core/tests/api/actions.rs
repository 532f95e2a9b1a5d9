use std::num::ParseIntError;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use crate::*;

// RDD-04
#[test]
fn parallelize_and_range_cut_at_the_same_floors() -> Result<()> {
    let ctx = strict();
    let slices = [vec![], vec![0], vec![], vec![1], vec![2]];
    assert_eq!(ctx.parallelize(0..3, 5).glom().collect()?, slices);
    assert_eq!(ctx.range(0..3, 5).glom().collect()?, slices);
    Ok(())
}

#[test]
fn a_range_reaches_the_ends_of_its_type() -> Result<()> {
    let ctx = strict();
    let wide = ctx.range_step(i64::MIN, i64::MAX, i64::MAX, 2);
    assert_eq!(wide.collect()?, [i64::MIN, -1, i64::MAX - 1]);
    assert_eq!(ctx.range_step(i64::MAX, i64::MIN, i64::MIN, 3).collect()?, [i64::MAX, -1]);
    assert_eq!(ctx.range_step(0, 5, -1, 3).count()?, 0);
    let halves = ctx.range(0..u64::MAX, 2).run_job([1], |mut records, _| records.next())?;
    assert_eq!(halves, [Some(u64::MAX / 2)]);
    assert_eq!(kind(ctx.range_step(0, 5, 0, 1).count()), ErrorKind::InvalidArgument);
    Ok(())
}

// RDD-05
#[test]
fn take_tries_one_partition_and_then_four_times_those_scanned() -> Result<()> {
    let ctx = strict();
    let events = Events::of(&ctx);
    assert_eq!(ctx.range(0..100, 100).filter(|&n| n >= 98).take(5)?, [98, 99]);
    assert_eq!(events.stages(), [1, 4, 20, 75]);
    assert_eq!(ctx.range(0..1000, 100).take(25)?, Vec::from_iter(0..25));
    assert_eq!(events.stages(), [1, 3]);
    assert_eq!(ctx.range(0..9, 3).take(usize::MAX)?.len(), 9);
    events.stages();
    assert_eq!((ctx.range(0..9, 3).take(0)?, events.stages()), (vec![], vec![]));
    Ok(())
}

#[test]
fn take_one_of_a_billion_computes_one_record() -> Result<()> {
    static COMPUTED: AtomicU64 = AtomicU64::new(0);
    let ctx = strict();
    let counted = |n: u64| n + COMPUTED.fetch_add(1, SeqCst) / u64::MAX;
    assert_eq!(ctx.range(0..1_000_000_000, 8).map(counted).take(1)?, [0]);
    let exploded = ctx.parallelize([1_000_000_000], 1).flat_map(move |end| (0..end).map(counted));
    assert!(!exploded.is_empty()?);
    assert_eq!(COMPUTED.load(SeqCst), 2);
    Ok(())
}

// RDD-05
#[test]
fn a_local_iterator_runs_each_partition_when_it_is_reached() -> Result<()> {
    let ctx = strict();
    let events = Events::of(&ctx);
    let mut bytes = ctx.range(254..260, 3).try_map(u8::try_from).to_local_iterator();
    assert!(events.stages().is_empty());
    assert_eq!(bytes.by_ref().take(2).collect::<Result<Vec<_>>>()?, [254, 255]);
    assert_eq!(events.stages(), [1]);
    assert_eq!(kind(bytes.next().unwrap()), ErrorKind::User);
    assert!(bytes.next().is_none());
    Ok(())
}

// RDD-06
#[test]
fn partitions_merge_in_their_order_even_if_the_first_ends_last() -> Result<()> {
    let ctx = threads();
    let (last_ended, wait_for_last) = channel();
    ctx.local().add_listener(move |event: &Event| {
        if matches!(event, Event::TaskEnded { task, .. } if task.partition == 3) {
            let _ = last_ended.send(());
        }
    });
    let wait_for_last = Arc::new(Mutex::new(wait_for_last));
    let digits = ctx.range(0..4, 4).map(move |n| {
        if n == 0 {
            wait_for_last.lock().recv().unwrap();
        }
        n.to_string()
    });
    assert_eq!(digits.reduce(|a, b| a + &b)?, "0123");
    assert_eq!(digits.fold(String::new(), |a, b| a + &b)?, "0123");
    Ok(())
}

// RDD-06
#[test]
fn a_tree_merges_in_partition_order_and_in_as_many_rounds_as_asked() -> Result<()> {
    let ctx = strict();
    let events = Events::of(&ctx);
    let letters = ctx.parallelize(('a'..='z').map(String::from), 64);
    for (depth, stages) in [(1, vec![64]), (2, vec![64, 8]), (3, vec![64, 16, 4])] {
        assert_eq!(letters.tree_reduce(|a, b| a + &b, depth)?, String::from_iter('a'..='z'));
        assert_eq!(events.stages(), stages);
    }
    assert_eq!(kind(letters.tree_reduce(|a, _| a, 0)), ErrorKind::InvalidArgument);
    Ok(())
}

// RDD-07
#[test]
fn the_zero_starts_each_partition_and_the_merge() -> Result<()> {
    let ctx = strict();
    let add = |a, b| a + b;
    assert_eq!(ctx.parallelize([1, 2, 3], 4).fold(10, add)?, 56);
    assert_eq!(ctx.parallelize([1, 2, 3], 20).tree_aggregate(10, add, add, 3)?, 216);
    assert_eq!(ctx.empty_rdd().tree_aggregate(10, add, add, 2)?, 10);
    Ok(())
}

// RDD-08
#[test]
fn actions_that_need_a_record_fail_without_one() -> Result<()> {
    let ctx = strict();
    for nothing in [ctx.empty_rdd(), ctx.range(0..0, 3)] {
        let reduced = [nothing.reduce(i32::max), nothing.tree_reduce(i32::max, 2)];
        for result in reduced.into_iter().chain([nothing.first(), nothing.min(), nothing.max()]) {
            assert_eq!(kind(result), ErrorKind::EmptyCollection);
        }
        assert_eq!(kind(nothing.mean()), ErrorKind::EmptyCollection);
        assert_eq!((nothing.sum()?, nothing.stats()?.mean()), (0, None));
    }
    Ok(())
}

#[test]
fn the_earliest_of_equal_extremes_win() -> Result<()> {
    let numbers = strict().range(0..5000, 3);
    let by_digit = |a: &i32, b: &i32| (a % 10).cmp(&(b % 10));
    assert_eq!(numbers.top_by(3, by_digit)?, [9, 19, 29]);
    assert_eq!(numbers.take_ordered_by(usize::MAX, by_digit)?[..2], [0, 10]);
    assert_eq!(numbers.take_ordered_by(0, by_digit)?, [0; 0]);
    Ok(())
}

#[test]
fn extremes_equal_a_stable_sort_whichever_way_the_input_runs() -> Result<()> {
    let by_key = |a: &(u32, u32), b: &(u32, u32)| a.0.cmp(&b.0);
    let keys: [fn(u32) -> u32; 3] = [|n| n / 7, |n| (9000 - n) / 7, |n| n * 7919 % 601];
    for key in keys {
        let mut pairs: Vec<_> = (0..9000).map(|n| (key(n), n)).collect();
        let rdd = threads().parallelize(pairs.clone(), 2);
        pairs.sort_by(by_key);
        for count in [1, 5, 100, 3000] {
            assert_eq!(rdd.take_ordered_by(count, by_key)?, pairs[..count]);
        }
    }
    Ok(())
}

#[test]
fn the_greatest_of_rising_records_is_found_without_cloning_each() -> Result<()> {
    static CLONES: AtomicU64 = AtomicU64::new(0);
    #[derive(serde::Serialize, serde::Deserialize, PartialEq, Eq, PartialOrd, Ord)]
    struct Counted(u64);
    impl Clone for Counted {
        fn clone(&self) -> Self {
            CLONES.fetch_add(1, SeqCst);
            Self(self.0)
        }
    }
    assert_eq!(threads().range(0..100_000, 2).map(Counted).max()?.0, 99_999);
    assert!(CLONES.load(SeqCst) < 50_000, "{CLONES:?}");
    Ok(())
}

#[test]
fn a_fallible_closures_error_reaches_the_caller_with_its_source() {
    let parsed = |ctx: Context| {
        let texts = ctx.parallelize(["1", "two"].map(String::from), 1);
        let parse = |text: String| text.parse::<u8>();
        [
            failure(texts.try_map(parse).count()),
            failure(texts.try_filter(|text| text.parse().map(|n: u8| n > 0)).count()),
            failure(texts.try_map(parse).repartition(2).count()),
            failure(texts.try_for_each(move |text| parse(text).map(drop))),
        ]
    };
    for error in parsed(threads()) {
        assert_eq!(error.kind(), ErrorKind::User);
        assert!(error.find_source::<ParseIntError>().is_some(), "{error:?}");
    }
    for error in parsed(strict()) {
        let source = std::error::Error::source(&error).unwrap().to_string();
        assert!(error.kind() == ErrorKind::User && source.contains("invalid digit"), "{error:?}");
    }
}

#[test]
fn code_that_holds_an_iterator_cannot_hide_its_error() {
    let bytes = strict().range(250..260, 1).try_map(u8::try_from);
    assert_eq!(kind(bytes.map_partitions(|records| [records.count()]).first()), ErrorKind::User);
    let counts = bytes.zip_partitions3(&bytes, &bytes, |_, _, third| [third.count()]);
    assert_eq!(kind(counts.collect()), ErrorKind::User);
}

// RDD-16
#[test]
fn zip_refuses_unequal_partition_counts_and_lengths() {
    let ctx = strict();
    let zipped = |ours, theirs, partitions| {
        ctx.range(0..ours, 2).zip(&ctx.range(0..theirs, partitions)).count()
    };
    assert_eq!(kind(zipped(4, 4, 3)), ErrorKind::ZipPartitionCount);
    assert_eq!(kind(zipped(5000, 5001, 2)), ErrorKind::ZipLength);
    assert_eq!(kind(zipped(5001, 5000, 2)), ErrorKind::ZipLength);
}

// RDD-16
#[test]
fn records_are_numbered_in_partition_order() -> Result<()> {
    let uneven = strict().range(0..9, 3).filter(|n| !(2..6).contains(n));
    assert_eq!(uneven.zip_with_index().collect()?, [(0, 0), (1, 1), (6, 2), (7, 3), (8, 4)]);
    assert_eq!(uneven.zip_with_unique_id().values().collect()?, [0, 3, 2, 5, 8]);
    Ok(())
}

// RDD-16
#[test]
fn an_input_that_changes_after_it_was_counted_gives_no_duplicate_indexes() {
    static RUNS: AtomicU64 = AtomicU64::new(0);
    let growing = strict().range(0..2, 2).flat_map(|_| 0..RUNS.fetch_add(1, SeqCst));
    assert!(failure(growing.zip_with_index().collect()).to_string().contains("checkpoint"));
}

#[test]
fn cartesian_computes_its_inner_partition_once_and_spills_it() -> Result<()> {
    static COMPUTED: AtomicU64 = AtomicU64::new(0);
    let ctx = settings().memory(4 << 20).build()?;
    let events = Events::of(&ctx);
    let wide = ctx.range(0..600, 1).map(|n| {
        COMPUTED.fetch_add(1, SeqCst);
        (n, "-".repeat(10_000))
    });
    let numbers = ctx.range(0..3, 1).cartesian(&wide).map(|(high, (low, _))| high * 600 + low);
    assert_eq!((numbers.collect()?, COMPUTED.load(SeqCst)), (Vec::from_iter(0..1800), 600));
    let spilled = events.take(|event| match event {
        Event::TaskEnded { metrics, .. } => Some(metrics.spilled_bytes),
        _ => None,
    });
    assert!(spilled[0] > 4_000_000, "{spilled:?}");
    Ok(())
}

// RDD-28
#[test]
fn an_endless_list_of_partitions_is_refused() {
    let numbers = threads().range(0..4, 2);
    let counts = numbers.run_job(0..usize::MAX, |records, _| records.count());
    assert_eq!(kind(counts), ErrorKind::InvalidArgument);
}
