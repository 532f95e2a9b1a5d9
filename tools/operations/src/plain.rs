//! The straightforward rayon versions that several rows share.

use std::hash::Hash;

use foldhash::HashMap;
use rayon::prelude::*;

use crate::records::{Family, Pair};
use crate::table::{Inputs, drain_rayon};

pub fn owned<F: Family>(inputs: &Inputs<F>) -> impl IndexedParallelIterator<Item = Pair<F>> {
    inputs.pairs.par_iter().cloned()
}

/// Rayon's usual way: a map for each piece of the work, and then merging them.
pub fn fold_by_key<K: Hash + Eq + Clone + Send + Sync, V: Sync, C: Send>(
    pairs: &[(K, V)],
    create: impl Fn(&V) -> C + Sync,
    add: impl Fn(&mut C, &V) + Sync,
    merge: impl Fn(&mut C, C) + Sync,
) -> HashMap<K, C> {
    let pieces = pairs.par_chunks(pairs.len().div_ceil(rayon::current_num_threads()).max(1));
    let maps = pieces.map(|piece| {
        let mut map = HashMap::<K, C>::default();
        for (key, value) in piece {
            match map.get_mut(key) {
                Some(combined) => add(combined, value),
                None => drop(map.insert(key.clone(), create(value))),
            }
        }
        map
    });
    let merged = maps.reduce_with(|mut map, other| {
        for (key, partial) in other {
            match map.get_mut(&key) {
                Some(combined) => merge(combined, partial),
                None => drop(map.insert(key, partial)),
            }
        }
        map
    });
    merged.unwrap_or_default()
}

pub fn groups<F: Family>(pairs: &[Pair<F>]) -> HashMap<F::Key, Vec<F::Value>> {
    fold_by_key(
        pairs,
        |v| vec![v.clone()],
        |all, v| all.push(v.clone()),
        |all, more| all.extend(more),
    )
}

pub fn counts<F: Family>(pairs: &[Pair<F>]) -> HashMap<F::Key, u64> {
    fold_by_key(pairs, |_| 1, |count, _| *count += 1, |count, more| *count += more)
}

pub fn joined<F: Family>(left: &[Pair<F>], right: &[Pair<F>], outer: bool) -> u64 {
    let right = groups::<F>(right);
    drain_rayon(left.par_iter().flat_map_iter(|(key, value)| {
        let matches = right.get(key).map_or(&[][..], Vec::as_slice);
        let rows =
            matches.iter().cloned().map(Some).chain((outer && matches.is_empty()).then_some(None));
        rows.map(move |other| (key.clone(), (value.clone(), other)))
    }))
}

pub fn greatest<F: Family>(pairs: &[Pair<F>]) -> HashMap<F::Key, F::Value> {
    let add = |most: &mut F::Value, value: &F::Value| {
        if value > most {
            *most = value.clone();
        }
    };
    fold_by_key(pairs, Clone::clone, add, |a, b| add(a, &b))
}

/// Moves the records into 16 vectors for each thread.
pub fn dealt<F: Family>(
    pairs: &[Pair<F>],
    place: impl Fn(usize, &F::Key) -> usize + Sync,
) -> Vec<Vec<Pair<F>>> {
    let deal = |mut parts: Vec<Vec<Pair<F>>>, (index, pair): (usize, &Pair<F>)| {
        parts[place(index, &pair.0)].push(pair.clone());
        parts
    };
    pairs.par_iter().enumerate().fold(|| vec![Vec::new(); 16], deal).flatten_iter().collect()
}
