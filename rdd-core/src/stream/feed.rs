//! Handing on records that own memory one at a time, as they are made.
//!
//! A record that is freed before the next is made reuses its allocations while they are hot.
//! glibc's allocator serves that from a per-thread cache of seven, and a whole batch far more
//! slowly.

use std::mem::needs_drop;

use super::{Batch, Source, Stream};
use crate::Result;

/// Whether records go singly. Large ones do not, since every step holds its record on the stack.
pub(super) const fn is_fed<T>() -> bool {
    needs_drop::<T>() && size_of::<T>() <= 256
}

/// Takes the records of a stream that was made by [`Stream::from_feed`].
pub struct Outlet<'a, T>(Target<'a, T>);

/// `T` decides which, so that a record is built right where it is handed on from.
enum Target<'a, T> {
    Batch(&'a mut Vec<T>),
    NextStep(&'a mut dyn FnMut(T)),
}

impl<T> Outlet<'_, T> {
    /// Gives `fill` an outlet that appends to `batch`.
    #[inline]
    pub(crate) fn filling<R>(batch: &mut Vec<T>, fill: impl FnOnce(&mut Outlet<'_, T>) -> R) -> R {
        match const { is_fed::<T>() } {
            true => fill(&mut Outlet(Target::NextStep(&mut |record| batch.push(record)))),
            false => fill(&mut Outlet(Target::Batch(batch))),
        }
    }

    /// Hands on a record.
    #[inline(always)]
    pub fn push(&mut self, record: T) {
        match (&mut self.0, const { is_fed::<T>() }) {
            (Target::Batch(batch), false) => batch.push(record),
            (Target::NextStep(take), true) => take(record),
            _ => unreachable!("the type of the records chose the target"),
        }
    }
}

impl<T: 'static> Stream<T> {
    /// Calls `feed` to push at most `limit` more records, until it gives `false`, having pushed none.
    ///
    /// Prefer it to [`from_fn`](Self::from_fn) for a source that allocates its records, such as a
    /// parser: the next step can then use each one up before another is made.
    pub fn from_feed(
        feed: impl FnMut(usize, &mut Outlet<'_, T>) -> Result<bool> + 'static,
    ) -> Self {
        Self::new(FromFeed(feed))
    }

    /// Gives `take` at most `limit` records by value. False at the end.
    #[inline]
    pub(crate) fn feed(&mut self, limit: usize, mut take: impl FnMut(T)) -> Result<bool> {
        if const { is_fed::<T>() } {
            return self.feed_singly(limit, &mut take);
        }
        Ok(self.pull(limit)?.map(|batch| batch.into_vec().into_iter().for_each(take)).is_some())
    }

    fn feed_singly(&mut self, limit: usize, take: &mut dyn FnMut(T)) -> Result<bool> {
        Ok(self.offer(limit, take)?.map(|batch| batch.take_singly(take)).is_some())
    }

    /// Shows `visit` at most `limit` records, without cloning lent ones. False at the end.
    #[inline]
    pub(crate) fn show(&mut self, limit: usize, mut visit: impl FnMut(&T)) -> Result<bool> {
        let batch = match const { is_fed::<T>() } {
            true => self.offer(limit, &mut |record| visit(&record))?,
            false => self.pull(limit)?,
        };
        Ok(batch.map(|batch| batch.for_each(visit)).is_some())
    }
}

struct FromFeed<F>(F);

impl<T, F: FnMut(usize, &mut Outlet<'_, T>) -> Result<bool>> Source<T> for FromFeed<F> {
    fn pull(&mut self, limit: usize) -> Result<Option<Batch<'_, T>>> {
        let mut batch = Vec::with_capacity(limit);
        let has_more = Outlet::filling(&mut batch, |outlet| self.0(limit, outlet))?;
        Ok(has_more.then(|| batch.into()))
    }

    fn offer(&mut self, limit: usize, take: &mut dyn FnMut(T)) -> Result<Option<Batch<'_, T>>> {
        if const { !is_fed::<T>() } {
            return self.pull(limit);
        }
        Ok(self.0(limit, &mut Outlet(Target::NextStep(take)))?.then(|| Vec::new().into()))
    }
}
