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

/// Takes records from a [`Source`] as they are made.
pub struct Outlet<'a, T> {
    /// Sees each record first, and says whether `target` is to have it. So a record that is only
    /// looked at is never moved, which would stall the processor while it is freshly built.
    look: Option<&'a mut dyn FnMut(&T) -> bool>,
    target: Target<'a, T>,
}

/// [`is_fed`] decides which, so that a record is built right where it is handed on from.
enum Target<'a, T> {
    Batch(&'a mut Vec<T>),
    NextStep(&'a mut dyn FnMut(T)),
}

impl<T> Outlet<'_, T> {
    /// Gives `fill` an outlet that appends to `batch`.
    #[inline]
    pub(crate) fn filling<R>(batch: &mut Vec<T>, fill: impl FnOnce(&mut Outlet<'_, T>) -> R) -> R {
        let target = match const { is_fed::<T>() } {
            true => Target::NextStep(&mut |record| batch.push(record)),
            false => Target::Batch(batch),
        };
        fill(&mut Outlet { look: None, target })
    }

    /// Gives `fill` an outlet that passes on to this one what `keep` accepts.
    #[inline]
    pub(super) fn filtering<R>(
        &mut self,
        mut keep: impl FnMut(&T) -> bool,
        fill: impl FnOnce(&mut Outlet<'_, T>) -> R,
    ) -> R {
        let Self { look, target: Target::NextStep(take) } = self else { unreachable!("{BY_TYPE}") };
        let look = &mut |record: &T| keep(record) && look.as_mut().is_none_or(|look| look(record));
        fill(&mut Outlet { look: Some(look), target: Target::NextStep(*take) })
    }

    /// Hands on a record.
    #[inline(always)]
    pub fn push(&mut self, record: T) {
        if self.wants(&record) {
            self.put(record);
        }
    }

    /// Hands on all the records, and says how many.
    #[inline(always)]
    pub(super) fn push_all(&mut self, records: impl Iterator<Item = T>) -> usize {
        if let (Target::Batch(batch), false) = (&mut self.target, const { is_fed::<T>() }) {
            let before = batch.len();
            batch.extend(records);
            return batch.len() - before;
        }
        self.push_each(records)
    }

    /// [`push_all`](Self::push_all) with less to set up, for a few.
    #[inline(always)]
    pub(super) fn push_each(&mut self, records: impl Iterator<Item = T>) -> usize {
        records.fold(0, |count, record| {
            self.push(record);
            count + 1
        })
    }

    /// The first half of [`push`](Self::push).
    #[inline(always)]
    pub(crate) fn wants(&mut self, record: &T) -> bool {
        !is_fed::<T>() || self.look.as_mut().is_none_or(|look| look(record))
    }

    /// The second half, for a record that it [`wants`](Self::wants).
    #[inline(always)]
    pub(crate) fn put(&mut self, record: T) {
        match (&mut self.target, const { is_fed::<T>() }) {
            (Target::Batch(batch), false) => batch.push(record),
            (Target::NextStep(take), true) => take(record),
            _ => unreachable!("{BY_TYPE}"),
        }
    }
}

const BY_TYPE: &str = "the type of the records chose the target";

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
        let outlet = &mut Outlet { look: None, target: Target::NextStep(&mut *take) };
        Ok(self.advance(limit, Some(outlet))?.map(|batch| batch.take_singly(take)).is_some())
    }

    /// [`pull`](Self::pull), except that records that are made singly go to `take` instead, for as
    /// long as it answers that it wants more.
    #[inline]
    pub(crate) fn feed_while(
        &mut self,
        limit: usize,
        mut take: impl FnMut(T) -> bool,
    ) -> Result<Option<Batch<'_, T>>> {
        if const { !is_fed::<T>() } {
            return self.pull(limit);
        }
        let (mut wants_more, mut rest) = (true, Vec::new());
        let target = Target::NextStep(&mut |record| match wants_more {
            true => wants_more = take(record),
            false => rest.push(record),
        });
        let batch = self.advance(limit, Some(&mut Outlet { look: None, target }))?;
        Ok(Batch::preceded_by(batch, rest))
    }

    /// Shows `visit` at most `limit` records, without cloning lent ones. False at the end.
    #[inline]
    pub(crate) fn show(&mut self, limit: usize, mut visit: impl FnMut(&T)) -> Result<bool> {
        Ok(self.show_fed(limit, &mut visit)?.map(|batch| batch.for_each(visit)).is_some())
    }

    /// [`pull`](Self::pull), except that records that are made singly go to `visit` instead.
    #[inline]
    pub(crate) fn show_fed(
        &mut self,
        limit: usize,
        mut visit: impl FnMut(&T),
    ) -> Result<Option<Batch<'_, T>>> {
        if const { !is_fed::<T>() } {
            return self.pull(limit);
        }
        let look = &mut |record: &T| {
            visit(record);
            false
        };
        let target = Target::NextStep(&mut drop);
        self.advance(limit, Some(&mut Outlet { look: Some(look), target }))
    }
}

/// [`Source::pull`] for a source that has its logic in [`Source::offer`].
#[inline]
pub(crate) fn gather_offer<T>(
    source: &mut impl Source<T>,
    limit: usize,
) -> Result<Option<Batch<'_, T>>> {
    let mut pushed = Vec::new();
    let batch = Outlet::filling(&mut pushed, |outlet| source.offer(limit, outlet))?;
    Ok(Batch::preceded_by(batch, pushed))
}

struct FromFeed<F>(F);

impl<T, F: FnMut(usize, &mut Outlet<'_, T>) -> Result<bool>> Source<T> for FromFeed<F> {
    fn pull(&mut self, limit: usize) -> Result<Option<Batch<'_, T>>> {
        let mut batch = Vec::with_capacity(limit);
        let has_more = Outlet::filling(&mut batch, |outlet| self.0(limit, outlet))?;
        Ok(has_more.then(|| batch.into()))
    }

    fn offer(&mut self, limit: usize, outlet: &mut Outlet<T>) -> Result<Option<Batch<'_, T>>> {
        // With one caller left, the closure is inlined, and its batch stays in registers.
        if const { !is_fed::<T>() } {
            return self.pull(limit);
        }
        Ok(self.0(limit, outlet)?.then(|| Vec::new().into()))
    }
}
