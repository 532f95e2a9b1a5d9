//! The batch pipeline: operators pull batches from each other, with one dynamic call per batch.

mod adapters;
mod batch;
mod feed;
mod first_error;
mod pace;
mod records;
mod sources;

pub use batch::Batch;
pub use feed::Outlet;
pub(crate) use feed::gather_offer;
use feed::is_fed;
pub(crate) use first_error::FirstError;
pub(crate) use pace::MAX_HEAP_BYTES;
pub use records::Records;
pub(crate) use sources::Lending;

use crate::{Data, Result, TaskContext, codec};
use pace::Pace;

/// Makes the records of one partition, a batch at a time.
pub trait Source<T> {
    /// The next batch, of at most `limit` records (which is at least 1), or `None` at the end.
    ///
    /// An empty batch means "nothing yet": return one rather than search for long, since kills are
    /// noticed between batches. It is not called again after `None`.
    fn pull(&mut self, limit: usize) -> Result<Option<Batch<'_, T>>>;

    /// [`pull`](Self::pull), except that it may push records to the outlet as it makes them, and
    /// return only the rest. [`Stream::from_feed`] makes such a source.
    fn offer(&mut self, limit: usize, _: &mut Outlet<T>) -> Result<Option<Batch<'_, T>>> {
        self.pull(limit)
    }
}

/// The records of one partition.
pub struct Stream<T> {
    source: Box<dyn Source<T>>,
    pace: Pace,
    ended: bool,
    /// The heap size of a record, where that can be known.
    measure: Option<fn(&T) -> usize>,
}

impl<T: Data> Stream<T> {
    /// Keeps batches small in bytes too, for an operator that counts its memory between them.
    pub(crate) fn measured(mut self) -> Self {
        self.measure_heap();
        self
    }

    pub(crate) fn measure_heap(&mut self) {
        self.measure = std::mem::needs_drop::<T>().then_some(codec::heap_size);
    }
}

impl<T: 'static> Stream<T> {
    /// The records that `source` makes.
    pub fn new(source: impl Source<T> + 'static) -> Self {
        Self { source: Box::new(source), pace: Pace::default(), ended: false, measure: None }
    }

    /// The next batch of at most `limit` records, for a [`Source`] that passes its own limit on.
    pub fn pull(&mut self, limit: usize) -> Result<Option<Batch<'_, T>>> {
        self.advance(limit, None)
    }

    /// [`pull`](Self::pull), or with an outlet [`Source::offer`], which is for records that are fed.
    fn advance(
        &mut self,
        limit: usize,
        outlet: Option<&mut Outlet<T>>,
    ) -> Result<Option<Batch<'_, T>>> {
        let Self { source, pace, ended: ended @ false, measure } = self else { return Ok(None) };
        let (limit, mut unmeasured) = (pace.capped(limit, size_of::<T>()), *measure);
        let mut measure_one = |record: &T| {
            if let Some(measure) = unmeasured.take() {
                pace.saw_heap(measure(record));
            }
            true
        };
        let batch = match outlet.filter(|_| const { is_fed::<T>() }) {
            None => source.pull(limit)?,
            Some(outlet) if measure.is_none() => source.offer(limit, outlet)?,
            Some(outlet) => outlet.filtering(&mut measure_one, |to| source.offer(limit, to))?,
        };
        *ended = batch.is_none();
        if let Some(record) = batch.as_ref().and_then(|batch| batch.get(batch.len() / 2)) {
            measure_one(record);
        }
        Ok(batch)
    }

    /// How many records its consumer should ask for next. Fails once the task has been killed.
    pub(crate) fn next_limit(&mut self) -> Result<usize> {
        TaskContext::check_current()?;
        Ok(self.pace.next_limit())
    }

    /// The next batch, sized to suit the records. Fails once the task has been killed.
    pub fn next_batch(&mut self) -> Result<Option<Batch<'_, T>>> {
        self.next_batch_of(usize::MAX)
    }

    /// [`next_batch`](Self::next_batch), of at most `limit` records.
    pub fn next_batch_of(&mut self, limit: usize) -> Result<Option<Batch<'_, T>>> {
        let limit = limit.min(self.next_limit()?);
        self.pull(limit)
    }

    /// Gives every batch to `consume`.
    pub fn for_each_batch(
        mut self,
        mut consume: impl FnMut(Batch<'_, T>) -> Result<()>,
    ) -> Result<()> {
        while let Some(batch) = self.next_batch()? {
            consume(batch)?;
        }
        Ok(())
    }

    /// Adds every record to `total`, without cloning lent ones.
    pub fn fold_ref<A>(mut self, total: &mut A, add: &impl Fn(&mut A, &T)) -> Result<()> {
        /// Only as arguments are `total` and the closure's captures known not to overlap.
        #[inline(never)]
        fn add_all<A, T>(total: &mut A, run: &[T], add: &impl Fn(&mut A, &T)) {
            for record in run {
                add(total, batch::reading_ahead(record));
            }
        }
        loop {
            let limit = self.next_limit()?;
            let add_one = |record: &T| add_all(total, std::slice::from_ref(record), add);
            let Some(batch) = self.show_fed(limit, add_one)? else { return Ok(()) };
            batch.runs().for_each(|run| add_all(total, run, add));
        }
    }

    /// Folds the records in order.
    pub fn fold<A>(self, start: A, f: impl FnMut(A, T) -> A) -> Result<A> {
        let (folded, outcome) = self.fold_until_error(start, f);
        outcome.map(|()| folded)
    }

    fn fold_until_error<A>(
        mut self,
        mut folded: A,
        mut f: impl FnMut(A, T) -> A,
    ) -> (A, Result<()>) {
        if const { !is_fed::<T>() } {
            loop {
                match self.next_batch() {
                    Ok(Some(batch)) => folded = batch.into_vec().into_iter().fold(folded, &mut f),
                    end => return (folded, end.map(drop)),
                }
            }
        }
        let mut folded = Some(folded);
        loop {
            let add = |record| folded = folded.take().map(|so_far| f(so_far, record));
            match self.next_limit().and_then(|limit| self.feed(limit, add)) {
                Ok(true) => {}
                end => return (folded.expect("each step puts its result back"), end.map(drop)),
            }
        }
    }

    /// Counts the records, without cloning lent ones.
    pub fn count(mut self) -> Result<u64> {
        let mut count = 0;
        loop {
            let limit = self.next_limit()?;
            let Some(batch) = self.show_fed(limit, |_| count += 1)? else { return Ok(count) };
            count += batch.len() as u64;
        }
    }

    /// The next `count` records, or fewer at the end. No more than that are asked for.
    pub fn take(&mut self, count: usize) -> Result<Vec<T>> {
        let mut records = Vec::new();
        while records.len() < count
            && let Some(batch) = self.next_batch_of(count - records.len())?
        {
            batch.append_to(&mut records);
        }
        Ok(records)
    }

    /// [`collect`](Self::collect) without the copying that a growing vector does.
    pub(crate) fn collect_in_pieces(self) -> Result<Vec<Vec<T>>> {
        const PIECE_BYTES: usize = 256 << 10;
        let most = PIECE_BYTES / size_of::<T>().max(1);
        let (mut pieces, mut open) = (Vec::new(), Vec::new());
        self.for_each_batch(|batch| {
            if open.len() + batch.len() > most && !open.is_empty() {
                pieces.push(std::mem::replace(&mut open, Vec::with_capacity(most)));
            }
            batch.append_to(&mut open);
            Ok(())
        })?;
        pieces.push(open);
        Ok(pieces)
    }

    /// Gathers all the records in memory.
    pub fn collect(mut self) -> Result<Vec<T>> {
        let mut records = Vec::new();
        while let Some(batch) = self.next_batch()? {
            batch.append_to(&mut records);
        }
        Ok(records)
    }
}
