//! Ways to turn one stream into another.

use super::feed::is_fed;
use super::{Batch, Outlet, Source, Stream};
use crate::Result;

impl<T: 'static> Stream<T> {
    /// Turns each batch into one that is no longer.
    pub fn map_batches<U: 'static>(
        self,
        f: impl for<'a> FnMut(Batch<'a, T>) -> Result<Batch<'a, U>> + 'static,
    ) -> Stream<U> {
        Stream::new(MapBatches { input: self, f })
    }

    /// Turns each record into another.
    pub fn map<U: 'static>(self, mut f: impl FnMut(T) -> U + 'static) -> Stream<U> {
        if const { is_fed::<T>() || is_fed::<U>() } {
            return self.filter_map(move |record| Some(f(record)));
        }
        self.map_batches(move |batch| {
            Ok(batch.into_vec().into_iter().map(&mut f).collect::<Vec<U>>().into())
        })
    }

    /// Turns each record into another, or none.
    pub fn filter_map<U: 'static>(
        mut self,
        mut f: impl FnMut(T) -> Option<U> + 'static,
    ) -> Stream<U> {
        Stream::from_feed(move |limit, outlet| {
            self.feed(limit, |record| f(record).into_iter().for_each(|made| outlet.push(made)))
        })
    }

    /// [`map`](Self::map) by reference.
    pub fn map_ref<U: 'static>(self, mut f: impl FnMut(&T) -> U + 'static) -> Stream<U> {
        if const { is_fed::<T>() || is_fed::<U>() } {
            return self.filter_map_ref(move |record| Some(f(record)));
        }
        self.map_batches(move |batch| Ok(batch.map_ref(&mut f).into()))
    }

    /// [`filter_map`](Self::filter_map) by reference.
    pub fn filter_map_ref<U: 'static>(
        mut self,
        mut f: impl FnMut(&T) -> Option<U> + 'static,
    ) -> Stream<U> {
        Stream::from_feed(move |limit, outlet| {
            self.show(limit, |record| f(record).into_iter().for_each(|made| outlet.push(made)))
        })
    }

    /// Keeps the records that `keep` accepts.
    pub fn filter(self, keep: impl FnMut(&T) -> bool + 'static) -> Self {
        Self::new(Filter { input: self, keep })
    }

    /// [`filter`](Self::filter), ending at the first error.
    pub fn try_filter(self, mut keep: impl FnMut(&T) -> Result<bool> + 'static) -> Self {
        self.map_batches(move |mut batch| batch.try_retain(&mut keep).map(|()| batch))
    }

    /// Turns each record into any number of them, which are taken only as they are wanted.
    pub fn flat_map<I>(mut self, mut f: impl FnMut(T) -> I + 'static) -> Stream<I::Item>
    where
        I: IntoIterator<Item: 'static, IntoIter: 'static>,
    {
        let mut inputs = Vec::new().into_iter();
        let mut unfinished: Option<I::IntoIter> = None;
        Stream::from_fn(move |limit| {
            if unfinished.is_none() && inputs.len() == 0 {
                let Some(batch) = self.next_batch_of(limit)? else { return Ok(None) };
                inputs = batch.into_vec().into_iter();
            }
            let mut batch = Vec::with_capacity(limit);
            if let Some(items) = unfinished.take() {
                unfinished = fill(&mut batch, limit, items);
            }
            if unfinished.is_none() {
                unfinished =
                    inputs.find_map(|record| fill(&mut batch, limit, f(record).into_iter()));
            }
            Ok(Some(batch))
        })
    }

    /// Turns each batch into any number of records, which `f` appends to a vector.
    pub fn expand<U: 'static>(
        mut self,
        mut f: impl FnMut(Batch<'_, T>, &mut Vec<U>) -> Result<()> + 'static,
    ) -> Stream<U> {
        // The last batch's fan-out says how much input will about fill the next.
        let (mut taken, mut made) = (1, 1);
        Stream::from_chunks(move |limit| {
            let wanted = (limit * taken * 3 / (made * 4)).clamp(1, limit);
            let Some(batch) = self.next_batch_of(wanted)? else { return Ok(None) };
            let (records, mut output) = (batch.len(), Vec::with_capacity(limit));
            f(batch, &mut output)?;
            if records > 0 {
                (taken, made) = (records, output.len().max(1));
            }
            Ok(Some(output))
        })
    }
}

/// Adds `items` to `batch` until it has `limit` records, and gives them back if more may be left.
#[inline(always)]
fn fill<I: Iterator>(batch: &mut Vec<I::Item>, limit: usize, items: I) -> Option<I> {
    /// Apart, so that the usual short run can stay in registers.
    #[inline(never)]
    fn fill_partly<I: Iterator>(batch: &mut Vec<I::Item>, limit: usize, mut items: I) -> Option<I> {
        let room = limit - batch.len();
        batch.extend(items.by_ref().take(room));
        (batch.len() == limit).then_some(items)
    }
    if items.size_hint().1.is_none_or(|most| most >= limit - batch.len()) {
        return fill_partly(batch, limit, items);
    }
    items.for_each(|item| batch.push(item));
    None
}

struct MapBatches<T, F> {
    input: Stream<T>,
    f: F,
}

impl<T: 'static, U, F> Source<U> for MapBatches<T, F>
where
    F: for<'a> FnMut(Batch<'a, T>) -> Result<Batch<'a, U>>,
{
    fn pull(&mut self, limit: usize) -> Result<Option<Batch<'_, U>>> {
        self.input.pull(limit)?.map(&mut self.f).transpose()
    }
}

struct Filter<T, F> {
    input: Stream<T>,
    keep: F,
}

impl<T: 'static, F: FnMut(&T) -> bool> Source<T> for Filter<T, F> {
    fn pull(&mut self, limit: usize) -> Result<Option<Batch<'_, T>>> {
        let mut kept = Vec::new();
        let batch = Outlet::filling(&mut kept, |outlet| self.offer(limit, outlet))?;
        if kept.is_empty() {
            return Ok(batch);
        }
        batch.into_iter().for_each(|batch| batch.append_to(&mut kept));
        Ok(Some(kept.into()))
    }

    fn offer(&mut self, limit: usize, outlet: &mut Outlet<T>) -> Result<Option<Batch<'_, T>>> {
        let Self { input, keep } = self;
        let mut batch = match const { is_fed::<T>() } {
            true => outlet.filtering(&mut *keep, |outlet| input.offer(limit, outlet))?,
            false => input.pull(limit)?,
        };
        batch.iter_mut().for_each(|batch| batch.retain(&mut *keep));
        Ok(batch)
    }
}
