//! Reruns that give records in another order, or other records.

use crate::support::*;

const COUNT: u64 = 100_000;
const WIDTH: usize = 8;

/// Distinct numbers out of a shuffle, in another order each time that they are read.
fn shuffled_numbers(ctx: &Context) -> Rdd<u64> {
    let reads = Calls::default();
    let pairs = ctx.parallelize(0..COUNT, WIDTH).map(|n| (n, ())).partition_by(WIDTH);
    pairs.keys().map_partitions(move |records| {
        let mut records: Vec<_> = records.collect();
        records.rotate_left(reads.note());
        records
    })
}

/// Loses an executor once `stages` stages and two more tasks have finished, and collects.
fn collect_through_a_loss<T: Data + Ord>(
    ctx: &Context,
    rdd: &Rdd<T>,
    stages: usize,
) -> Result<Vec<T>> {
    let events = Log::of(ctx);
    kill_executor_after(ctx, stages * WIDTH + 2);
    let records = rdd.collect().map(sorted);
    let first_runs = (stages + 2) * WIDTH;
    let noticed = events.fetch_failures() > 0 || events.launches().len() > first_runs + 1;
    assert!(noticed, "nothing missed the lost output");
    records
}

fn two_executors() -> Context {
    on("local-threads[2,1]").build().unwrap()
}

#[track_caller]
fn assert_advises_checkpoint<T>(outcome: Result<T>) {
    let error = outcome.err().expect("results of two runs were mixed");
    assert!(
        error.kind() == ErrorKind::Aborted && error.to_string().contains("checkpoint"),
        "{error}"
    );
}

fn every_number() -> Vec<u64> {
    (0..COUNT).collect()
}

// SCH-16 RDD-20
#[test]
fn a_repartition_that_loses_output_after_some_results_says_to_checkpoint() {
    let ctx = two_executors();
    let spread = shuffled_numbers(&ctx).repartition(WIDTH);
    assert_advises_checkpoint(collect_through_a_loss(&ctx, &spread, 2));
}

// SCH-15 RDD-20
#[test]
fn a_repartition_that_loses_output_after_some_reducers_still_gives_each_number_once() {
    let ctx = two_executors();
    let spread = shuffled_numbers(&ctx).repartition(WIDTH);
    let again = spread.map(|n| (n, ())).partition_by(WIDTH).keys();
    assert!(collect_through_a_loss(&ctx, &again, 2).unwrap() == every_number());
}

// SCH-16 RDD-25
#[test]
fn with_the_advised_checkpoint_the_same_loss_is_survived() {
    let (ctx, folder) = (two_executors(), tempfile::tempdir().unwrap());
    ctx.set_checkpoint_dir(folder.path()).unwrap();
    let stable = shuffled_numbers(&ctx).checkpoint().unwrap();
    stable.count().unwrap();
    assert!(collect_through_a_loss(&ctx, &stable.repartition(WIDTH), 1).unwrap() == every_number());
}

/// Each number by its index, through a shuffle. The job that counts the partitions has run.
fn numbered(ctx: &Context) -> Rdd<(u64, u64)> {
    let indexed = shuffled_numbers(ctx).zip_with_index();
    indexed.count().unwrap();
    indexed.map(|(n, index)| (index, n)).partition_by(WIDTH)
}

// SCH-16 RDD-20
#[test]
fn zip_with_index_that_loses_output_after_some_results_says_to_checkpoint() {
    let ctx = two_executors();
    assert_advises_checkpoint(collect_through_a_loss(&ctx, &numbered(&ctx), 1));
}

// SCH-15 RDD-20
#[test]
fn zip_with_index_that_loses_output_after_some_reducers_still_numbers_each_once() {
    let ctx = two_executors();
    let again = numbered(&ctx).map(|(index, n)| (n, index)).partition_by(WIDTH);
    let (numbers, indexes): (Vec<_>, _) =
        collect_through_a_loss(&ctx, &again, 1).unwrap().into_iter().unzip();
    assert!(numbers == every_number() && sorted(indexes) == every_number());
}

// SCH-16
#[test]
fn zip_with_index_never_uses_the_counts_of_a_run_that_was_rolled_back() {
    let ctx = two_executors();
    let uneven = shuffled_numbers(&ctx).repartition(WIDTH).filter(|n| n % 3 == 0);
    let indexes = uneven.zip_with_index().values();
    indexes.count().unwrap();
    ctx.local().kill_executor(ExecutorId(0));
    match indexes.collect() {
        Ok(indexes) => assert!(sorted(indexes).into_iter().eq(0..COUNT.div_ceil(3))),
        Err(error) => assert!(error.to_string().contains("checkpoint"), "{error}"),
    }
}

// SCH-16
#[test]
fn blocks_cached_before_a_rollback_are_not_mixed_with_those_after() {
    let ctx = two_executors();
    let spread = shuffled_numbers(&ctx).repartition(WIDTH).cache().unwrap();
    spread.count().unwrap();
    ctx.local().kill_executor(ExecutorId(0));
    assert!(sorted(spread.collect().unwrap()) == every_number());
}

// SCH-17
#[test]
fn keys_that_change_on_a_rerun_are_noticed_though_nobody_declared_it() {
    let by_chance = |ctx: &Context| {
        let runs = Calls::default();
        let keyed = ctx.parallelize(0..COUNT, WIDTH).map_partitions(move |records| {
            let salt = runs.note() as u64 * COUNT;
            records.map(move |n| (n + salt, n))
        });
        keyed.partition_by(WIDTH).values()
    };
    let ctx = two_executors();
    assert_advises_checkpoint(collect_through_a_loss(&ctx, &by_chance(&ctx), 1));

    let ctx = two_executors();
    let again = by_chance(&ctx).map(|n| (n, ())).partition_by(WIDTH).keys();
    assert!(collect_through_a_loss(&ctx, &again, 1).unwrap() == every_number());
}

// SCH-17
#[test]
fn a_rerun_that_combines_its_keys_in_another_way_is_not_taken_for_a_change() {
    const EACH: u64 = 40_000;
    let (ctx, runs) = (two_executors(), Calls::default());
    // Whichever keys come first decide whether the short ones are packed.
    let words = ctx.parallelize(0..WIDTH, WIDTH).flat_map(move |_| {
        let word =
            |n: u64| format!("{:0width$}", n % 100, width = if n < EACH / 2 { 5 } else { 25 });
        let mut words: Vec<_> = (0..EACH).map(|n| (word(n), 1u64)).collect();
        if runs.note() >= WIDTH {
            words.reverse();
        }
        words
    });
    let counts = words.reduce_by_key_with(WIDTH, |a, b| a + b).values();
    assert_eq!(collect_through_a_loss(&ctx, &counts, 1).unwrap(), [EACH * WIDTH as u64 / 200; 200]);
}

// SCH-17
#[test]
fn long_runs_of_one_key_give_the_same_sums_and_fingerprint_as_mixed_keys() {
    const EACH: u64 = 40_000;
    let (ctx, runs) = (two_executors(), Calls::default());
    let pairs = ctx.parallelize(0..WIDTH, WIDTH).flat_map(move |_| {
        let mut pairs: Vec<_> = (0..EACH).map(|n| (n % 20, n % 20 + 1)).collect();
        if runs.note() < WIDTH {
            pairs.sort();
        }
        pairs
    });
    let sums = pairs.reduce_by_key_with(WIDTH, |a, b| a + b);
    let expected = Vec::from_iter((0..20).map(|key| (key, (key + 1) * EACH / 20 * WIDTH as u64)));
    assert_eq!(collect_through_a_loss(&ctx, &sums, 1).unwrap(), expected);
}
