//! The operations whose speed depends on how keys repeat.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use rdd_engine_local::prelude::*;

use crate::plain::{counts, dealt, fold_by_key, greatest, groups, joined, owned};
use crate::records::{Family, Pair};
use crate::table::{Case, drain, drain_rayon};

pub fn run<F: Family>(case: &Case<F>) -> Result<()> {
    combining(case)?;
    grouping(case)?;
    joining(case)?;
    sorting(case)?;
    case.compare("partition_by", &|i| drain(i.rdd.partition_by(16)), &|i| {
        let parts = dealt::<F>(&i.pairs, |_, key| HashPartitioner::new(16).partition(key));
        drain_rayon(parts.into_par_iter().flatten_iter())
    })
}

fn keys<F: Family>(pairs: &Rdd<Pair<F>>) -> Rdd<F::Key> {
    pairs.map_ref(|(key, _)| key.clone())
}

fn key_set<F: Family>(pairs: &[Pair<F>]) -> HashMap<F::Key, ()> {
    fold_by_key(pairs, |_| (), |(), _| (), |(), ()| ())
}

fn combining<F: Family>(case: &Case<F>) -> Result<()> {
    case.compare("reduce_by_key", &|i| drain(i.rdd.reduce_by_key(Ord::max)), &|i| {
        drain_rayon(greatest::<F>(&i.pairs).into_par_iter())
    })?;
    case.compare(
        "reduce_by_key_locally",
        &|i| Ok(i.rdd.reduce_by_key_locally(Ord::max)?.len() as u64),
        &|i| greatest::<F>(&i.pairs).len() as u64,
    )?;
    case.compare(
        "aggregate_by_key",
        &|i| drain(i.rdd.aggregate_by_key(0u64, |count, _| count + 1, |a, b| a + b)),
        &|i| drain_rayon(counts::<F>(&i.pairs).into_par_iter()),
    )?;
    case.compare("count_by_key", &|i| Ok(i.rdd.count_by_key()?.len() as u64), &|i| {
        counts::<F>(&i.pairs).len() as u64
    })?;
    case.compare("collect_as_map", &|i| Ok(i.rdd.collect_as_map()?.len() as u64), &|i| {
        owned(i).collect::<HashMap<_, _>>().len() as u64
    })?;
    case.compare("distinct", &|i| drain(keys::<F>(&i.rdd).distinct()), &|i| {
        drain_rayon(key_set::<F>(&i.pairs).into_par_iter())
    })?;
    case.compare(
        "intersection",
        &|i| drain(keys::<F>(&i.rdd).intersection(&keys::<F>(&i.lookup_rdd))),
        &|i| {
            let (left, right) = (key_set::<F>(&i.pairs), key_set::<F>(&i.lookup));
            drain_rayon(left.into_par_iter().filter(|(key, ())| right.contains_key(key)))
        },
    )
}

fn grouping<F: Family>(case: &Case<F>) -> Result<()> {
    case.compare("group_by_key", &|i| drain(i.rdd.group_by_key()), &|i| {
        drain_rayon(groups::<F>(&i.pairs).into_par_iter())
    })?;
    case.compare("cogroup", &|i| drain(i.rdd.cogroup(&i.lookup_rdd)), &|i| {
        let (left, right) = (groups::<F>(&i.pairs), groups::<F>(&i.lookup));
        let only_right = drain_rayon(right.par_iter().filter(|(key, _)| !left.contains_key(key)));
        only_right + drain_rayon(left.into_par_iter().map(|(key, all)| (all, right.get(&key))))
    })
}

fn joining<F: Family>(case: &Case<F>) -> Result<()> {
    case.compare("join", &|i| drain(i.rdd.join(&i.lookup_rdd)), &|i| {
        joined::<F>(&i.pairs, &i.lookup, false)
    })?;
    case.compare("left_outer_join", &|i| drain(i.rdd.left_outer_join(&i.lookup_rdd)), &|i| {
        joined::<F>(&i.pairs, &i.lookup, true)
    })?;
    case.compare("full_outer_join", &|i| drain(i.rdd.full_outer_join(&i.lookup_rdd)), &|i| {
        let left: HashSet<&F::Key> = i.pairs.par_iter().map(|(key, _)| key).collect();
        let only_right = i.lookup.par_iter().filter(|(key, _)| !left.contains(key));
        joined::<F>(&i.pairs, &i.lookup, true) + drain_rayon(only_right.cloned())
    })?;
    case.compare("broadcast_join", &|i| drain(i.rdd.broadcast_join(&i.lookup_rdd)), &|i| {
        joined::<F>(&i.pairs, &i.lookup, false)
    })?;
    case.compare("subtract_by_key", &|i| drain(i.rdd.subtract_by_key(&i.lookup_rdd)), &|i| {
        let unwanted = key_set::<F>(&i.lookup);
        drain_rayon(i.pairs.par_iter().filter(|(key, _)| !unwanted.contains_key(key)).cloned())
    })
}

fn sorting<F: Family>(case: &Case<F>) -> Result<()> {
    case.compare("sort_by_key", &|i| drain(i.rdd.sort_by_key()), &|i| {
        let mut pairs: Vec<Pair<F>> = owned(i).collect();
        pairs.par_sort_unstable_by(|a, b| a.0.cmp(&b.0));
        drain_rayon(pairs.into_par_iter())
    })?;
    case.compare("sort_within_partitions", &|i| drain(i.rdd.sort_within_partitions()), &|i| {
        let parts = i.pairs.par_chunks(i.pairs.len().div_ceil(case.partitions()));
        drain_rayon(parts.flat_map_iter(|part| {
            let mut part = part.to_vec();
            part.sort_unstable_by(|a, b| a.0.cmp(&b.0));
            part
        }))
    })?;
    case.compare("top", &|i| Ok(i.rdd.top(100)?.len() as u64), &|i| {
        let mut all: Vec<&Pair<F>> = i.pairs.par_iter().collect();
        let kept = all.len().min(100);
        all.select_nth_unstable_by(kept - 1, |a, b| b.cmp(a));
        drain_rayon(all[..kept].par_iter().map(|&pair| pair.clone()))
    })
}
