//! The unit in which records move between operators.

use super::FirstError;
use crate::prefetch::{Upcoming, prefetch};

/// Starts loading what lies well after a large record. The processor looks ahead only as far as its
/// window of instructions, which a long closure fills with one record. Loops over small records are
/// left free to be vectorised.
#[inline(always)]
pub(super) fn reading_ahead<T>(record: &T) -> &T {
    if size_of::<T>() >= 32 {
        prefetch(std::ptr::from_ref(record).wrapping_byte_add(1024));
    }
    record
}

/// Clones lent records. Pointers, so that operators which pass a batch on need no `Clone` bound.
struct Copier<T> {
    /// Appends all the records, or those at the given positions.
    many: fn(&[T], Option<&[u32]>, &mut Vec<T>),
    one: fn(&T, &mut dyn FnMut(T)),
}

/// Some consecutive records of a partition, owned or lent. It may be empty.
///
/// Lent records are cloned only if [`into_vec`](Self::into_vec) asks for them.
pub struct Batch<'a, T>(Repr<'a, T>);

enum Repr<'a, T> {
    Owned(Vec<T>),
    Lent { records: &'a [T], picks: Option<Vec<u32>>, copy: Copier<T>, upcoming: Upcoming },
}

impl<T> From<Vec<T>> for Batch<'_, T> {
    fn from(records: Vec<T>) -> Self {
        Self(Repr::Owned(records))
    }
}

impl<'a, T: Clone> Batch<'a, T> {
    /// Lends records that the source keeps.
    pub fn lent(records: &'a [T]) -> Self {
        Self::lent_before(records, Upcoming::at(records))
    }

    pub(super) fn lent_before(records: &'a [T], upcoming: Upcoming) -> Self {
        let copy = Copier::<T> {
            many: |records, picks, all| match picks {
                None => all.extend_from_slice(records),
                Some(picks) => all.extend(picks.iter().map(|&at| records[at as usize].clone())),
            },
            one: |record, take| take(record.clone()),
        };
        Self(Repr::Lent { records, picks: None, copy, upcoming })
    }
}

impl<T> Batch<'_, T> {
    /// The number of records.
    pub fn len(&self) -> usize {
        let (records, picks) = self.view();
        picks.map_or(records.len(), <[u32]>::len)
    }

    /// Whether taking its records costs no clones.
    pub(crate) fn is_owned(&self) -> bool {
        matches!(self.0, Repr::Owned(_))
    }

    /// Where the next batch lies, or else this one.
    pub(crate) fn upcoming(&self) -> Upcoming {
        match &self.0 {
            Repr::Owned(records) => Upcoming::at(records),
            Repr::Lent { upcoming, .. } => *upcoming,
        }
    }

    /// Whether there are no records. More batches may follow an empty one.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Takes the records, cloning them if they were lent.
    pub fn into_vec(self) -> Vec<T> {
        match self.0 {
            Repr::Owned(records) => records,
            Repr::Lent { .. } => {
                let mut records = Vec::with_capacity(self.len());
                self.append_to(&mut records);
                records
            }
        }
    }

    /// `first`, and then the records of `batch`.
    pub(super) fn preceded_by(batch: Option<Self>, mut first: Vec<T>) -> Option<Self> {
        if first.is_empty() {
            return batch;
        }
        batch.into_iter().for_each(|batch| batch.append_to(&mut first));
        Some(first.into())
    }

    /// The same records, which then are all of the [`view`](Self::view).
    pub(crate) fn without_gaps(self) -> Self {
        if self.view().1.is_some() { self.into_vec().into() } else { self }
    }

    /// Moves the records to the end of `all`, cloning them if they were lent.
    pub fn append_to(self, all: &mut Vec<T>) {
        match self.0 {
            Repr::Owned(mut records) => all.append(&mut records),
            Repr::Lent { records, picks, copy, .. } => (copy.many)(records, picks.as_deref(), all),
        }
    }

    /// Gives each record to `take`, cloning a lent one only when its turn comes.
    pub(super) fn take_singly(self, take: &mut dyn FnMut(T)) {
        match self.0 {
            Repr::Owned(records) => records.into_iter().for_each(take),
            Repr::Lent { ref copy, .. } => self.for_each(|record| (copy.one)(record, take)),
        }
    }

    /// Shows each record to `visit`, in order.
    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(&T)) {
        for run in self.runs() {
            for record in run {
                visit(reading_ahead(record));
            }
        }
    }

    /// The record at a position.
    pub fn get(&self, at: usize) -> Option<&T> {
        let (records, picks) = self.view();
        records.get(picks.map_or(Some(at), |picks| Some(*picks.get(at)? as usize))?)
    }

    /// The result of `f` on each record.
    #[inline]
    pub fn map_ref<U>(&self, mut f: impl FnMut(&T) -> U) -> Vec<U> {
        let mut made = Vec::with_capacity(self.len());
        for run in self.runs() {
            made.extend(run.iter().map(|record| f(reading_ahead(record))));
        }
        made
    }

    /// The records by reference. [`for_each`](Self::for_each) is faster.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &T> {
        let (records, picks) = self.view();
        (0..self.len()).map(move |at| &records[picks.map_or(at, |picks| picks[at] as usize)])
    }

    /// The records as slices: one of them all, or one for each that was picked. So the usual loop
    /// is tight, and yet a closure is called from one place and is inlined however large it is.
    #[inline]
    pub(super) fn runs(&self) -> impl Iterator<Item = &[T]> {
        let (records, picks) = self.view();
        (0..picks.map_or(1, <[u32]>::len)).map(move |at| match picks {
            None => records,
            Some(picks) => std::slice::from_ref(&records[picks[at] as usize]),
        })
    }

    /// Keeps the records that `keep` accepts, without cloning any.
    #[inline]
    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        match &mut self.0 {
            Repr::Owned(records) => records.retain(keep),
            Repr::Lent { records, picks, .. } => {
                let picks = picks.get_or_insert_with(|| (0..records.len() as u32).collect());
                let mut kept = 0;
                // Branch-free: whether a record passes is rarely predictable.
                for at in 0..picks.len() {
                    let pick = picks[at];
                    picks[kept] = pick;
                    kept += usize::from(keep(reading_ahead(&records[pick as usize])));
                }
                picks.truncate(kept);
            }
        }
    }

    /// [`retain`](Self::retain), asking nothing more after the first error.
    pub fn try_retain(
        &mut self,
        mut keep: impl FnMut(&T) -> crate::Result<bool>,
    ) -> crate::Result<()> {
        FirstError::of(|error| {
            self.retain(|record| error.unless_set(|| keep(record)));
            Ok(())
        })
    }

    /// The records, and the positions of those that count unless all do.
    #[inline]
    pub(crate) fn view(&self) -> (&[T], Option<&[u32]>) {
        match &self.0 {
            Repr::Owned(records) => (records, None),
            Repr::Lent { records, picks, .. } => (records, picks.as_deref()),
        }
    }
}
