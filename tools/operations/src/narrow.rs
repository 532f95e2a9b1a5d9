//! The operations that do not care how keys repeat.

use std::hint::black_box;

use rayon::prelude::*;
use rdd_engine_local::prelude::*;

use crate::plain::{dealt, owned};
use crate::records::{Family, Integers, Pair};
use crate::table::{Case, Inputs, drain, drain_rayon};

pub fn run<F: Family>(case: &Case<F>) -> Result<()> {
    transformations(case)?;
    sampling(case)?;
    actions(case)
}

fn transformations<F: Family>(case: &Case<F>) -> Result<()> {
    case.compare("map", &|i| drain(i.rdd.map(|(k, v)| (v, k))), &|i| {
        drain_rayon(owned(i).map(|(k, v)| (v, k)))
    })?;
    let keeps = |pair: &Pair<F>| black_box(&pair.0) >= &pair.0;
    case.compare("filter", &|i| i.rdd.filter(keeps).count(), &|i| {
        i.pairs.par_iter().filter(|pair| keeps(pair)).count() as u64
    })?;
    let first = |pair: &Pair<F>| Ok::<_, Error>(pair.0.clone());
    case.compare("try_map_ref", &|i| drain(i.rdd.try_map_ref(first)), &|i| {
        drain_rayon(i.pairs.par_iter().map(first))
    })?;
    let twice = |(key, _): Pair<F>| [key.clone(), key];
    case.compare("flat_map", &|i| drain(i.rdd.flat_map(twice)), &|i| {
        drain_rayon(owned(i).flat_map_iter(twice))
    })?;
    case.compare(
        "map_partitions",
        &|i| drain(i.rdd.map_partitions(|all| all.map(|p| p.0))),
        &|i| drain_rayon(owned(i).map(|pair| pair.0)),
    )?;
    case.compare("union", &|i| drain(i.rdd.union(&i.rdd)), &|i| {
        drain_rayon(owned(i).chain(owned(i)))
    })?;
    case.compare("zip", &|i| drain(i.rdd.zip(&i.rdd)), &|i| drain_rayon(owned(i).zip(owned(i))))?;
    case.compare("zip_with_index", &|i| drain(i.rdd.zip_with_index()), &|i| {
        drain_rayon(owned(i).enumerate())
    })?;
    case.compare("coalesce", &|i| drain(i.rdd.coalesce(case.ctx.default_parallelism())), &|i| {
        drain_rayon(owned(i))
    })?;
    case.compare("repartition", &|i| drain(i.rdd.repartition(16)), &|i| {
        drain_rayon(dealt::<F>(&i.pairs, |index, _| index % 16).into_par_iter().flatten_iter())
    })?;
    case.compare("cartesian", &|i| drain(i.rdd.cartesian(&case.ctx.range(0..2u32, 1))), &|i| {
        drain_rayon(i.pairs.par_iter().flat_map_iter(|pair| (0..2u32).map(|n| (pair.clone(), n))))
    })?;
    case.compare("glom", &|i| drain(i.rdd.glom()), &|i| {
        drain_rayon(
            i.pairs.par_chunks(i.pairs.len().div_ceil(case.partitions())).map(<[_]>::to_vec),
        )
    })?;
    case.time("parallelize", &|i| drain(case.ctx.parallelize(i.pairs.clone(), case.partitions())))?;
    case.time("pipe", &|i| drain(i.rdd.map_ref(|(key, _)| format!("{key:?}")).pipe(["cat"])))
}

fn sampling<F: Family>(case: &Case<F>) -> Result<()> {
    case.time("sample", &|i| drain(i.rdd.sample(false, 0.1, 1)))?;
    case.time("take_sample", &|i| Ok(i.rdd.take_sample(false, 100, 1)?.len() as u64))?;
    case.time("random_split", &|i| {
        i.rdd.random_split(&[1.0, 1.0], 1).into_iter().map(drain).sum()
    })?;
    let fractions = |lookup: &[Pair<F>]| -> Vec<_> {
        lookup.iter().take(100).map(|(key, _)| (key.clone(), 0.5)).collect()
    };
    let listed = |i: &Inputs<F>| {
        i.rdd.filter_by_range(F::key(0), F::key(i.lookup.len().min(100) as u64 - 1))
    };
    case.time("sample_by_key_exact", &|i| {
        drain(listed(i).sample_by_key_exact(false, fractions(&i.lookup), 1))
    })?;
    case.time("count_approx_distinct", &|i| {
        i.rdd.map_ref(|p| p.0.clone()).count_approx_distinct(0.05)
    })?;
    case.time("count_approx_distinct_by_key", &|i| {
        drain(i.rdd.map_ref(|p| (1u8, p.0.clone())).count_approx_distinct_by_key(0.05))
    })
}

fn actions<F: Family>(case: &Case<F>) -> Result<()> {
    case.compare("collect", &|i| Ok(i.rdd.collect()?.len() as u64), &|i| {
        black_box(owned(i).collect::<Vec<_>>()).len() as u64
    })?;
    case.compare("reduce", &|i| i.rdd.reduce(Ord::max).map(|_| 1), &|i| {
        black_box(owned(i).reduce_with(Ord::max)).into_iter().count() as u64
    })?;
    case.compare("max", &|i| i.rdd.max().map(|_| 1), &|i| {
        black_box(i.pairs.par_iter().max().cloned()).into_iter().count() as u64
    })?;
    let count = |count: u64, pair: Pair<F>| (black_box(pair), count + 1).1;
    case.compare("tree_aggregate", &|i| i.rdd.tree_aggregate(0, count, |a, b| a + b, 2), &|i| {
        owned(i).fold(|| 0, count).sum()
    })?;
    case.compare("lookup", &|i| Ok(i.rdd.lookup(&F::key(1))?.len() as u64), &|i| {
        let wanted = F::key(1);
        drain_rayon(i.pairs.par_iter().filter(|(key, _)| *key == wanted).map(|pair| pair.1.clone()))
    })?;
    case.time("to_local_iterator", &|i| i.rdd.to_local_iterator().map(|next| next.map(|_| 1)).sum())
}

/// The operations that take only numbers.
pub fn numeric(case: &Case<Integers>) -> Result<()> {
    case.time("stats", &|i| i.rdd.values().stats().map(|_| 1))?;
    case.time("histogram", &|i| Ok(i.rdd.values().histogram(100)?.1.len() as u64))
}
