//! Ways to start a stream.

use std::ops::Range;
use std::sync::Arc;

use super::{Batch, Outlet, Source, Stream};
use crate::Result;
use crate::prefetch::Upcoming;

impl<T: 'static> Stream<T> {
    /// No records.
    pub fn empty() -> Self {
        Self::from_fn(|_| Ok(None))
    }

    /// Calls `pull` for each batch, under the contract of [`Source::pull`].
    pub fn from_fn(pull: impl FnMut(usize) -> Result<Option<Vec<T>>> + 'static) -> Self {
        Self::new(FromFn(pull))
    }

    /// The records of a vector.
    pub fn from_vec(records: Vec<T>) -> Self {
        let mut records = Some(records);
        Self::from_chunks(move |_| Ok(records.take()))
    }

    /// The items of an iterator, taken lazily.
    pub fn from_records(records: impl IntoIterator<Item = T, IntoIter: 'static>) -> Self {
        let mut records = records.into_iter().fuse();
        Self::from_fn(move |limit| {
            let mut batch = Vec::with_capacity(limit);
            batch.extend(records.by_ref().take(limit));
            Ok((!batch.is_empty()).then_some(batch))
        })
    }

    /// Calls `next` for chunks of any size, until it gives `None`, and cuts them into batches.
    /// It is told how many records are wanted.
    pub fn from_chunks(mut next: impl FnMut(usize) -> Result<Option<Vec<T>>> + 'static) -> Self {
        let mut left_over = Vec::new().into_iter();
        Self::from_fn(move |limit| {
            if left_over.len() == 0 {
                match next(limit)? {
                    Some(chunk) if chunk.len() > limit => left_over = chunk.into_iter(),
                    whole => return Ok(whole),
                }
            }
            Ok(Some(left_over.by_ref().take(limit).collect()))
        })
    }

    /// The streams that `next` opens, one after another, until it gives `None`. Each is dropped
    /// before the following one is opened.
    pub fn concat(next: impl FnMut() -> Result<Option<Self>> + 'static) -> Self {
        Self::new(Concat { next, current: None })
    }

    /// Lends a range of shared records.
    pub fn lending<S>(records: Arc<S>, range: Range<usize>) -> Self
    where
        T: Clone,
        S: AsRef<[T]> + ?Sized + 'static,
    {
        Self::new(Lending { records, range, then: None })
    }
}

struct FromFn<F>(F);

impl<T, F: FnMut(usize) -> Result<Option<Vec<T>>>> Source<T> for FromFn<F> {
    fn pull(&mut self, limit: usize) -> Result<Option<Batch<'_, T>>> {
        Ok(self.0(limit)?.map(Batch::from))
    }
}

struct Concat<T, F> {
    next: F,
    current: Option<Stream<T>>,
}

impl<T, F: FnMut() -> Result<Option<Stream<T>>>> Concat<T, F> {
    fn current(&mut self) -> Result<Option<&mut Stream<T>>> {
        if self.current.as_ref().is_none_or(|stream| stream.ended) {
            self.current = None;
            self.current = (self.next)()?;
        }
        Ok(self.current.as_mut())
    }
}

impl<T: 'static, F: FnMut() -> Result<Option<Stream<T>>>> Source<T> for Concat<T, F> {
    fn pull(&mut self, limit: usize) -> Result<Option<Batch<'_, T>>> {
        let Some(current) = self.current()? else { return Ok(None) };
        Ok(Some(current.pull(limit)?.unwrap_or_else(|| Vec::new().into())))
    }

    fn offer(&mut self, limit: usize, outlet: &mut Outlet<T>) -> Result<Option<Batch<'_, T>>> {
        let Some(current) = self.current()? else { return Ok(None) };
        Ok(Some(current.advance(limit, Some(outlet))?.unwrap_or_else(|| Vec::new().into())))
    }
}

pub(crate) struct Lending<S: ?Sized> {
    pub(crate) records: Arc<S>,
    pub(crate) range: Range<usize>,
    /// The records that are read after these.
    pub(crate) then: Option<Upcoming>,
}

impl<T: Clone, S: AsRef<[T]> + ?Sized> Source<T> for Lending<S> {
    fn pull(&mut self, limit: usize) -> Result<Option<Batch<'_, T>>> {
        let start = self.range.start;
        self.range.start = self.range.end.min(start + limit);
        let (given, rest) = (*self.records).as_ref().split_at(self.range.start);
        let upcoming = self.then.filter(|_| rest.is_empty()).unwrap_or(Upcoming::at(rest));
        Ok((start < given.len()).then(|| Batch::lent_before(&given[start..], upcoming)))
    }
}
