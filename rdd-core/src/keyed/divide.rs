//! Working through piles, and splitting those that do not fit in memory (SHF-10).

use crate::partitioner::{HashUse, scale_hash};
use crate::shuffle::{Extent, Scatter};
use crate::spill::{Pile, Piler, Piles};
use crate::stream::Stream;
use crate::{Data, Key, Result, TaskContext};

/// What an operator is told of the piles that it is given.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Keys {
    /// They can be split, so it may answer that they are too large.
    Many,
    /// They hold one key, and it must cope.
    One,
}

/// The input of a keyed operator: a pile of pairs, or two with the same keys.
pub(super) trait Divisible<K>: Sized + 'static {
    fn settle(&mut self, task: &TaskContext) -> Result<Extent>;

    /// Adds the keys of the first few records to `keys`.
    fn sample(&mut self, keys: &mut Vec<K>) -> Result<()>;

    fn split(self, split: &Split<K>, task: &TaskContext) -> Result<Vec<Self>>;
}

/// Gives each singled-out key a pile of its own, and hashes the others into the rest.
pub(super) struct Split<K> {
    singled_out: Vec<K>,
    hashed: usize,
    hasher: HashUse,
}

impl<K: Key> Split<K> {
    fn count(&self) -> usize {
        self.singled_out.len() + self.hashed
    }

    fn pile_of(&self, key: &K) -> u32 {
        let own = self.singled_out.iter().position(|known| known == key);
        let hashed = || self.singled_out.len() + scale_hash(self.hasher.hash(key), self.hashed);
        own.unwrap_or_else(hashed) as u32
    }
}

const SAMPLE: usize = 64;

impl<K: Key, V: Data> Divisible<K> for Pile<(K, V)> {
    fn settle(&mut self, task: &TaskContext) -> Result<Extent> {
        Pile::settle(self, task)
    }

    fn sample(&mut self, keys: &mut Vec<K>) -> Result<()> {
        // By blocks, so that large records give a short sample.
        if let Some(block) = self.blocks().next() {
            let first = Stream::<(K, V)>::from_blocks(Box::new([block].into_iter())).collect()?;
            keys.extend(first.into_iter().take(SAMPLE).map(|(key, _)| key));
        }
        Ok(())
    }

    fn split(mut self, split: &Split<K>, task: &TaskContext) -> Result<Vec<Self>> {
        let mut piler = Piler::new(split.count(), task);
        let mut scatter = Scatter::new(split.count(), task.memory().share() / 4, task);
        let mut flush = |scatter: &mut Scatter<(K, V)>| {
            scatter.drain().try_for_each(|(pile, block)| piler.add(pile as usize, block))
        };
        self.read().for_each_batch(|batch| {
            let piles = batch.map_ref(|(key, _)| split.pile_of(key));
            if scatter.push_all(batch, &piles)? { Ok(()) } else { flush(&mut scatter) }
        })?;
        flush(&mut scatter)?;
        piler.finish()
    }
}

impl<K, A: Divisible<K>, B: Divisible<K>> Divisible<K> for (A, B) {
    fn settle(&mut self, task: &TaskContext) -> Result<Extent> {
        let (mut extent, other) = (self.0.settle(task)?, self.1.settle(task)?);
        extent.add(other.records, other.bytes);
        Ok(extent)
    }

    fn sample(&mut self, keys: &mut Vec<K>) -> Result<()> {
        self.0.sample(keys)?;
        self.1.sample(keys)
    }

    fn split(self, split: &Split<K>, task: &TaskContext) -> Result<Vec<Self>> {
        Ok(self.0.split(split, task)?.into_iter().zip(self.1.split(split, task)?).collect())
    }
}

struct Pending<P> {
    piles: P,
    keys: Keys,
    depth: u32,
    /// The records of the piles that these were split from.
    parent_records: u64,
}

/// The output of `process` on each of `piles`. Where it answers `None`, for "too large", the piles
/// are split and it is called on the parts.
pub(super) fn divide<K: Key, P: Divisible<K>, U: 'static>(
    mut piles: Piles<P>,
    task: &TaskContext,
    mut process: impl FnMut(&mut P, Keys, &TaskContext) -> Result<Option<Stream<U>>> + 'static,
) -> Stream<U> {
    let (task, mut stack) = (task.clone(), Vec::new());
    Stream::concat(move || {
        loop {
            let mut next = match stack.pop() {
                Some(part) => part,
                None => match piles.next().transpose()? {
                    Some(piles) => {
                        Pending { piles, keys: Keys::Many, depth: 0, parent_records: u64::MAX }
                    }
                    None => return Ok(None),
                },
            };
            match process(&mut next.piles, next.keys, &task)? {
                Some(output) => return Ok(Some(output)),
                None => stack.append(&mut split(next, &task)?),
            }
        }
    })
}

#[cold]
fn split<K: Key, P: Divisible<K>>(
    Pending { mut piles, depth, parent_records, .. }: Pending<P>,
    task: &TaskContext,
) -> Result<Vec<Pending<P>>> {
    let extent = piles.settle(task)?;
    let mut sample = Vec::new();
    piles.sample(&mut sample)?;
    // The commonest key always gets its own pile, which spares a hot key more passes and makes
    // sure of progress. If hashing did next to nothing last time, the keys collide, and only
    // comparing them can tell them apart.
    let frequency = |key: &K| sample.iter().filter(|other| *other == key).count();
    let mut singled_out: Vec<K> =
        sample.iter().max_by_key(|k| frequency(k)).cloned().into_iter().collect();
    if extent.records > parent_records / 4 * 3 {
        for key in sample {
            if !singled_out.contains(&key) {
                singled_out.push(key);
            }
        }
    }
    let part_bytes = (task.memory().share() as u64 / 16).max(1);
    let hashed = (extent.bytes / part_bytes).clamp(4, 256) as usize;
    let split = Split { singled_out, hashed, hasher: HashUse::Split(depth) };

    let mut parts = Vec::new();
    for (index, mut piles) in piles.split(&split, task)?.into_iter().enumerate() {
        let keys = if index < split.singled_out.len() { Keys::One } else { Keys::Many };
        if piles.settle(task)?.records > 0 {
            parts.push(Pending { piles, keys, depth: depth + 1, parent_records: extent.records });
        }
    }
    // Single keys go first, and so give their memory back before the rest is split again.
    parts.reverse();
    Ok(parts)
}
