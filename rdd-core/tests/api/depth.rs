//! Long lineages, from a caller with a small stack.

use crate::*;

type Pairs = Rdd<(u64, u64)>;

/// Builds, runs, prints and drops a chain, plainly and in strict mode. Every step adds 1 in all.
fn survives(steps: u64, step: fn(&Pairs, &Pairs) -> Pairs) {
    let run = move || {
        for ctx in [threads(), strict()] {
            let one = ctx.parallelize([(0, 1)], 1);
            let chain = (0..steps).fold(one.clone(), |chain, _| step(&chain, &one));
            assert_eq!(chain.values().sum()?, steps + 1);
            let text = chain.to_debug_string()?;
            assert!(text.lines().count() as u64 > steps);
            assert!(text.lines().all(|line| line.len() < 200), "the text should grow linearly");
        }
        Ok::<(), Error>(())
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(run).unwrap().join().unwrap().unwrap();
}

// SCH-03
#[test]
fn ten_thousand_chained_maps() {
    survives(10_000, |chain, _| chain.map(|(key, n)| (key, n + 1)));
}

// SCH-03
#[test]
fn ten_thousand_chained_maps_of_records_that_own_memory() {
    survives(1, |chain, _| {
        let owning = chain.map(|pair| (pair, String::new(), [0u8; 200]));
        let steps = (0..5000).fold(owning, |chain, _| chain.map(|all| all).filter(|_| true));
        steps.map(|((key, n), _, _)| (key, n + 1))
    });
}

// SCH-03
#[test]
fn a_thousand_chained_unions() {
    survives(1000, Pairs::union);
}

// SCH-03
#[test]
fn a_thousand_chained_shuffles() {
    survives(1000, |chain, _| chain.map(|(key, n)| (key, n + 1)).reduce_by_key(|a, b| a + b));
}

// SCH-03
#[test]
fn hundreds_of_chained_joins_in_one_stage() {
    survives(300, |chain, one| chain.join(one).map_values(|(a, b)| a + b));
}

#[test]
fn a_long_lineage_that_never_ran_is_dropped_without_recursion() {
    let build = || (0..50_000).fold(threads().range(0..1, 1), |chain, _| chain.coalesce(1)).id();
    let last = std::thread::Builder::new().stack_size(256 << 10).spawn(build).unwrap().join();
    assert_eq!(last.unwrap().0, 50_000);
}

// SCH-03
#[test]
fn a_hundred_stacked_diamonds_are_planned_and_printed_at_once() -> Result<()> {
    let twice = |chain: Rdd<i32>, _| chain.zip(&chain).keys().repartition(1);
    let chain = (0..100).fold(strict().range(0..3, 1), twice);
    assert_eq!((chain.count()?, chain.to_debug_string()?.lines().count()), (3, 301));
    Ok(())
}

// VAR-08
#[test]
fn accumulator_updates_do_not_double_with_each_cached_diamond() -> Result<()> {
    const ROUNDS: u64 = 40;
    let ctx = threads();
    let (steps, mut chain) = (ctx.accumulator(0u64), ctx.range(0..1, 1));
    for _ in 0..ROUNDS {
        let counter = steps.clone();
        chain = chain.zip(&chain).map(move |_| counter.add(1)).map(|()| 0).cache()?;
        chain.count()?;
    }
    assert_eq!(steps.value()?, ROUNDS);
    Ok(())
}
