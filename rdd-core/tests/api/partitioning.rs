use rdd_core::RangePartitioner;
use rdd_core::operator::Dependency;

use crate::*;

fn pairs(ctx: &Context, partitions: usize) -> Rdd<(i32, i32)> {
    ctx.range(0..200, partitions).key_by(|n| n % 50)
}

// RDD-04
#[test]
fn asking_for_no_partitions_is_an_error_and_never_loses_records() {
    let ctx = strict();
    let some = pairs(&ctx, 2);
    for rdd in [
        ctx.parallelize([(1, 1)], 0),
        pairs(&ctx, 0),
        some.coalesce(0),
        some.repartition(0),
        some.partition_by(0),
        some.reduce_by_key_with(0, i32::max),
        some.distinct_with(0),
        some.sort_by_key_with(true, 0),
        some.join_with(&some, 0).map_values(|(v, _)| v),
        some.group_by_key_with(0).map_values(|all| all[0]),
    ] {
        assert_eq!(kind(rdd.count()), ErrorKind::ZeroPartitions, "{rdd:?}");
    }
    for rdd in [pairs(&ctx, usize::MAX), some.repartition(usize::MAX), some.partition_by(1 << 40)] {
        assert_eq!(kind(rdd.count()), ErrorKind::InvalidArgument, "{rdd:?}");
    }
}

#[test]
fn an_rdd_with_no_partitions_counts_zero_also_after_a_shuffle() -> Result<()> {
    let nothing = strict().empty_rdd::<(i32, i32)>();
    assert_eq!(nothing.num_partitions()?, 0);
    for rdd in [
        nothing.clone(),
        nothing.reduce_by_key(i32::max),
        nothing.repartition(3),
        nothing.sort_by_key(),
        nothing.coalesce(2).union(&nothing),
        nothing.join(&nothing).map_values(|(v, _)| v),
    ] {
        assert_eq!(rdd.count()?, 0, "{rdd:?}");
    }
    Ok(())
}

// RDD-09
#[test]
fn only_steps_that_cannot_change_a_key_keep_the_partitioner() -> Result<()> {
    let placed = pairs(&strict(), 2).partition_by(3);
    let kept = Effects::default().preserves_partitioning();
    for rdd in [
        placed.filter(|_| true),
        placed.sample(true, 1.0, 0),
        placed.map_values(|v| v),
        placed.flat_map_values(Some),
        placed.filter_by_range(0, 9),
        placed.map_partitions_with(kept, |_, records| records),
    ] {
        assert_eq!(rdd.partitioner()?, Some(Partitioning::new(3)), "{rdd:?}");
    }
    for rdd in [
        placed.map(|pair| pair),
        placed.flat_map(Some),
        placed.map_partitions(|records| records),
        placed.coalesce(2),
    ] {
        assert_eq!(rdd.partitioner()?, None, "{rdd:?}");
    }
    Ok(())
}

// RDD-10
#[test]
fn inputs_that_are_partitioned_alike_are_not_shuffled_again() -> Result<()> {
    let ctx = strict();
    let events = Events::of(&ctx);
    let (a, b) =
        (pairs(&ctx, 2).partition_by(3), pairs(&ctx, 4).partition_by(HashPartitioner::new(3)));
    assert_eq!(a.union(&b).count()?, 400);
    events.stages();
    let totals = a.reduce_by_key(|x, y| x + y).partition_by(3);
    assert_eq!(totals.join(&b).cogroup(&a).group_with(&b, &a).subtract_by_key(&b).count()?, 0);
    assert_eq!(events.stages(), [3]);
    assert_eq!(totals.join(&pairs(&ctx, 5)).count()?, 200);
    assert_eq!(events.stages(), [5, 3]);
    assert_eq!(totals.partition_by(4).count()?, 50);
    assert_eq!(events.stages(), [3, 4]);

    let ranges =
        |bound, ascending| Partitioning::new(RangePartitioner::from_bounds(vec![bound], ascending));
    assert!(ranges(1, true) == ranges(1, true));
    assert!(ranges(1, true) != ranges(2, true) && ranges(1, true) != ranges(1, false));
    Ok(())
}

// RDD-11
#[test]
fn equal_keys_meet_in_the_partition_that_the_partitioner_names() -> Result<()> {
    let keys = [i64::MIN, -1, 0, 1, i64::MAX].into_iter().chain(-50..50);
    let placed = strict().parallelize(keys.map(|key| (key, ())), 3).partition_by(7);
    for (index, keys) in placed.keys().glom().collect()?.into_iter().enumerate() {
        assert!(!keys.is_empty());
        assert!(keys.iter().all(|key| HashPartitioner::new(7).partition(key) == index));
    }
    Ok(())
}

// RDD-12
#[test]
fn the_widest_partitioner_is_reused_unless_an_input_is_ten_times_wider() -> Result<()> {
    let width = |ctx: &Context, placed, other| {
        pairs(ctx, 1).partition_by(placed).cogroup(&pairs(ctx, other)).num_partitions()
    };
    let (ctx, configured) = (strict(), settings().parallelism(5).build()?);
    assert_eq!((width(&ctx, 2, 19)?, width(&ctx, 2, 20)?), (2, 20));
    assert_eq!((width(&configured, 2, 20)?, width(&configured, 6, 60)?), (5, 6));
    assert_eq!(pairs(&ctx, 3).cogroup(&pairs(&ctx, 7)).num_partitions()?, 7);
    Ok(())
}

#[test]
fn a_loop_of_unions_and_shuffles_does_not_keep_doubling_its_partitions() -> Result<()> {
    let mut known = strict().range(0..10, 2);
    for _ in 0..40 {
        known = known.union(&known.map(|n| n / 2)).distinct();
    }
    assert!(known.num_partitions()? <= 64);
    Ok(())
}

// RDD-13
#[test]
fn ranges_are_balanced_fixed_and_no_more_than_the_keys_allow() -> Result<()> {
    let ctx = strict();
    let lopsided = ctx.range(0..100, 3).union(&ctx.range(100..8000, 1));
    let sorted = lopsided.key_by(|&n| n).sort_by_key_with(true, 4);
    let sizes = sorted.map_partitions(|records| [records.count()]);
    assert!(
        sizes.collect()?.iter().all(|size| (1200..2800).contains(size)),
        "{:?}",
        sizes.collect()
    );
    assert_eq!(sizes.collect()?, sizes.collect()?);

    let partitions = |keys| {
        ctx.range(0..keys * 50, 2).map(|n| (n / 50, n)).sort_by_key_with(true, 9).num_partitions()
    };
    assert_eq!(partitions(0)?, 1);
    assert!(partitions(2)? <= 3);
    let halves = RangePartitioner::from_bounds(vec![5], true);
    assert_eq!((halves.partition(&5), halves.partition(&6)), (0, 1));
    Ok(())
}

// RDD-14
#[test]
fn union_merges_by_index_only_under_one_partitioner() -> Result<()> {
    let ctx = strict();
    let (three, four) = (pairs(&ctx, 2).partition_by(3), pairs(&ctx, 2).partition_by(4));
    let shape =
        |rdd: Rdd<_>| Ok::<_, Error>((rdd.num_partitions()?, rdd.partitioner()?, rdd.count()?));
    let merged = ctx.union([three.clone(), ctx.empty_rdd(), three.clone()]);
    assert_eq!(shape(merged)?, (3, Some(Partitioning::new(3)), 400));
    assert_eq!(shape(three.union(&four))?, (7, None, 400));
    Ok(())
}

// RDD-03 RDD-14
#[test]
fn a_union_inside_a_union_is_read_from_its_cache_once_it_has_one() -> Result<()> {
    let ctx = threads();
    for part in [pairs(&ctx, 2), pairs(&ctx, 2).partition_by(3)] {
        let computed = ctx.accumulator(0u64);
        let counter = computed.clone();
        let inner = part.map_values(move |n| {
            counter.add(1);
            n
        });
        let inner = inner.union(&part);
        let outer = part.union(&inner).union(&part);
        assert_eq!(outer.count()?, 800);
        inner.cache()?;
        assert_eq!((outer.count()?, outer.count()?, computed.value()?), (800, 800, 400));
    }
    Ok(())
}

// RDD-15
#[test]
fn coalesce_narrows_its_whole_stage_and_repartition_deals_evenly() -> Result<()> {
    let ctx = strict();
    let (events, numbers) = (Events::of(&ctx), ctx.range(0..120, 6));
    assert_eq!(numbers.coalesce(9).num_partitions()?, 6);
    assert_eq!(numbers.coalesce(2).collect()?, Vec::from_iter(0..120));
    assert_eq!(events.stages(), [2]);
    let dealt = || {
        numbers.repartition(4).glom().map(|mut all| {
            all.sort_unstable();
            all
        })
    };
    assert!(dealt().collect()?.iter().all(|all| all.len() == 30));
    assert_eq!(dealt().collect()?, dealt().collect()?);
    Ok(())
}

// RDD-17
#[test]
fn joins_pair_everything_and_set_operations_treat_duplicates_as_spark_does() -> Result<()> {
    let ctx = strict();
    let a = ctx.parallelize([(1, 1), (1, 1), (2, 2), (2, 2)], 2);
    let b = ctx.parallelize([(1, 1), (1, 3), (3, 3)], 3);
    let inner = [(1, (1, 1)), (1, (1, 1)), (1, (1, 3)), (1, (1, 3))];
    assert_eq!(sorted(&a.join(&b))?, inner);
    assert_eq!(sorted(&a.broadcast_join(&b))?, inner);
    let unmatched = [(2, (Some(2), None)), (2, (Some(2), None)), (3, (None, Some(3)))];
    assert_eq!(sorted(&a.full_outer_join(&b))?[4..], unmatched);
    assert_eq!(sorted(&a.broadcast_left_outer_join(&b))?, sorted(&a.left_outer_join(&b))?);
    assert_eq!(sorted(&a.intersection(&b))?, [(1, 1)]);
    assert_eq!(sorted(&a.subtract(&b))?, [(2, 2), (2, 2)]);
    Ok(())
}

#[test]
fn a_broadcast_join_shuffles_nothing_and_streams_a_hot_key() -> Result<()> {
    let ctx = strict();
    let hot = |count| ctx.range(0..count, 2).key_by(|_| 0);
    let joined = hot(1_000_000_000).broadcast_join(&hot(20_000));
    std::assert_matches!(joined.dependencies()?[..], [Dependency::Narrow(_)]);
    assert_eq!(joined.values().take(2)?, [(0, 0), (0, 1)]);
    Ok(())
}

// RDD-29
#[test]
fn lookup_and_filter_by_range_read_only_the_partitions_that_can_match() -> Result<()> {
    let ctx = strict();
    let (events, read) = (Events::of(&ctx), ctx.accumulator(0u64));
    assert_eq!(pairs(&ctx, 2).partition_by(5).lookup(&7)?.len(), 4);
    assert_eq!(events.stages(), [2, 1]);
    for ascending in [true, false] {
        let ranges = RangePartitioner::from_bounds(vec![9, 19, 29, 39], ascending);
        let counter = read.clone();
        let placed = pairs(&ctx, 2).partition_by(ranges).map_values(move |_| counter.add(1));
        read.reset()?;
        assert_eq!(
            sorted(&placed.filter_by_range(19, 20).keys())?,
            [19, 19, 19, 19, 20, 20, 20, 20]
        );
        assert_eq!(read.value()?, 80);
        assert_eq!(placed.filter_by_range(20, 19).count()?, 0);
    }
    Ok(())
}

// RDD-31
#[test]
fn default_parallelism_is_the_total_of_the_executors_cores() -> Result<()> {
    assert_eq!(settings().master("local-threads[2,3]").build()?.default_parallelism(), 6);
    assert_eq!(settings().master("local-threads[1,1]").build()?.default_parallelism(), 2);
    Ok(())
}

#[test]
fn floats_make_one_key_of_every_nan_and_of_both_zeros() -> Result<()> {
    let floats = strict().parallelize([1.0, 1.0, 2.0, f64::NAN, -f64::NAN, 0.0, -0.0], 3);
    let groups = floats.group_by(|&x| FloatKey::new(x)).map_values(|all| all.len());
    let groups = groups.sort_by_key().map(|(key, size)| format!("{key} x{size}"));
    assert_eq!(groups.collect()?, ["0 x2", "1 x2", "2 x1", "NaN x2"]);
    assert!(FloatKey::new(-f64::NAN) > FloatKey::new(f64::INFINITY));
    Ok(())
}
