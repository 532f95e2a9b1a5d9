//! Every pairing of two RDDs' records.

use super::assembled::Assembled;
use crate::chunk::{Blocks, Chunk};
use crate::lineage::Size;
use crate::operator::Layout;
use crate::spill::Pile;
use crate::stream::Stream;
use crate::{Data, Dependency, Rdd, TaskContext};

/// An inner partition this small is kept as one slice, since opening its blocks again for each outer
/// record would cost more than the pairs.
const SMALL_BYTES: u64 = 64 << 10;

/// Lighter to start than a stream, which matters when it is started for every outer record.
fn records_of<U: Data>(blocks: Blocks) -> impl Iterator<Item = U> {
    blocks
        .map_while(|block| block.and_then(Chunk::<U>::open).map_err(TaskContext::fail_current).ok())
        .flat_map(|chunk| (0..chunk.records.len()).map(move |at| chunk.records[at].clone()))
}

fn paired_with_all<T: Clone + 'static, U: Data>(
    mut outer: Stream<T>,
    all: Vec<U>,
) -> Stream<(T, U)> {
    // An outer record with more pairs than fit in a batch, and how many of them have been made.
    let mut unfinished: Option<(T, usize)> = None;
    Stream::from_fn(move |limit| {
        let mut pairs = Vec::with_capacity(limit);
        let mut pair = |ours: &T, theirs: &[U]| {
            theirs.iter().for_each(|theirs| pairs.push((ours.clone(), theirs.clone())));
        };
        if unfinished.is_none() {
            let whole_rows = limit / all.len().max(1);
            let Some(batch) = outer.next_batch_of(whole_rows.max(1))? else { return Ok(None) };
            match whole_rows {
                0 => unfinished = batch.into_vec().pop().map(|ours| (ours, 0)),
                _ => batch.for_each(|ours| pair(ours, &all)),
            }
        }
        if let Some((ours, made)) = unfinished.take() {
            let end = all.len().min(made + limit);
            pair(&ours, &all[made..end]);
            unfinished = (end < all.len()).then_some((ours, end));
        }
        Ok(Some(pairs))
    })
}

impl<T: Clone + 'static> Rdd<T> {
    /// Each of our records paired with each of `other`'s, in one partition for each pair of
    /// partitions. A task computes its partition of `other` once, and spills it if need be.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let pairs = ctx.parallelize([1, 2], 1).cartesian(&ctx.parallelize(['a', 'b'], 1));
    /// assert_eq!(pairs.collect()?, [(1, 'a'), (1, 'b'), (2, 'a'), (2, 'b')]);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn cartesian<U: Data>(&self, other: &Rdd<U>) -> Rdd<(T, U)> {
        let other = other.clone();
        self.derive_planned("cartesian", [other.erased()], move |this| {
            let width = other.num_partitions()?;
            let partitions = this.num_partitions()?.saturating_mul(width);
            let layout = Layout { size: Size::Expanding, ..Layout::new(partitions) };
            let reads = vec![
                Dependency::narrow(this, move |index| vec![index / width]),
                Dependency::narrow(&other, move |index| vec![index % width]),
            ];
            let state = (this.clone(), other.clone(), width);
            Ok(Assembled::new(layout, reads, state, |(outer, inner, width), index, task| {
                let mut inner = Pile::Unread(inner.iterator(index % width, task)?);
                if inner.settle(task)?.bytes <= SMALL_BYTES {
                    let all = inner.read().collect()?;
                    return Ok(paired_with_all(outer.iterator(index / width, task)?, all));
                }
                Ok(outer.iterator(index / width, task)?.flat_map(move |ours| {
                    records_of(inner.blocks()).map(move |theirs| (ours.clone(), theirs))
                }))
            }))
        })
    }
}
