//! Records that an operator has yet to work on, wherever they are.

use std::ops::Range;
use std::rc::Rc;

use rdd_storage_api::{Block, ScratchFile};

use super::{Allowance, Piler};
use crate::chunk::Blocks;
use crate::shuffle::{Extent, ShuffleReader};
use crate::stream::Stream;
use crate::{Data, Result, TaskContext};

/// Spilled blocks are about this large.
pub(super) const BLOCK_BYTES: usize = 32 << 10;

/// Some records. Once they are *settled*, their extent is known and they can be read many times.
pub(crate) enum Pile<T> {
    /// Still to be computed by the parent.
    Unread(Stream<T>),
    Settled(Rc<Settled>),
}

#[derive(Default)]
pub(crate) struct Settled {
    pub(super) extent: Extent,
    pub(super) in_memory: Vec<Block>,
    /// Pays for those blocks, and for those of the piles that were made along with this one.
    pub(super) allowance: Option<Rc<Allowance>>,
    /// A file, and the offset of each block in it.
    pub(super) spilled: Option<(ScratchFile, Vec<u64>)>,
    in_shuffle: Option<(ShuffleReader, Range<u32>)>,
}

impl<T: Data> Pile<T> {
    /// `None` until it is settled.
    pub(crate) fn extent(&self) -> Option<Extent> {
        if let Self::Settled(settled) = self { Some(settled.extent) } else { None }
    }

    /// The lane of a shuffle that it is, if that was too large to fetch ahead.
    pub(crate) fn large_lane(&self) -> Option<u32> {
        let Self::Settled(settled) = self else { return None };
        let (_, lanes) = settled.in_shuffle.as_ref()?;
        (lanes.len() == 1).then_some(lanes.start)
    }

    /// Reads an unread pile into memory or, beyond the budget, a file.
    pub(crate) fn settle(&mut self, task: &TaskContext) -> Result<Extent> {
        if let Self::Unread(records) = self {
            let mut piler = Piler::new(1, task);
            while let Some(block) = records.next_block(BLOCK_BYTES)? {
                piler.add(0, block)?;
            }
            *self = piler.finish()?.remove(0);
        }
        Ok(self.extent().unwrap_or_default())
    }

    /// Settles it only if it ends within about `bytes`, which are then held in memory.
    pub(crate) fn settle_if_within(&mut self, bytes: u64, task: &TaskContext) -> Result<()> {
        let (Self::Unread(records), 1..) = (&mut *self, bytes) else { return Ok(()) };
        let (mut piler, mut held) = (Piler::new(1, task), 0);
        while held < bytes {
            let Some(block) = records.next_block(BLOCK_BYTES)? else {
                *self = piler.finish()?.remove(0);
                return Ok(());
            };
            held += block.size() as u64;
            piler.add(0, block)?;
        }
        let mut parts = [piler.finish()?.remove(0).read(), self.read()].into_iter();
        *self = Self::Unread(Stream::concat(move || Ok(parts.next())));
        Ok(())
    }

    /// Its records. If it was unread, this is the only time that it gives them.
    pub(crate) fn read(&mut self) -> Stream<T> {
        match self {
            Self::Unread(records) => std::mem::replace(records, Stream::empty()).measured(),
            Self::Settled(_) => Stream::from_blocks(self.blocks()).measured(),
        }
    }

    /// [`read`](Self::read), a block at a time.
    pub(crate) fn blocks(&mut self) -> Blocks {
        match self {
            Self::Unread(_) => {
                let mut records = self.read();
                Box::new(std::iter::from_fn(move || records.next_block(BLOCK_BYTES).transpose()))
            }
            Self::Settled(settled) => Settled::blocks(settled),
        }
    }
}

impl Settled {
    fn blocks(this: &Rc<Self>) -> Blocks {
        let pile = Rc::clone(this);
        let in_memory = (0..this.in_memory.len()).map(move |at| Ok(pile.in_memory[at].clone()));
        let spilled = this.spilled.clone().map(|(file, offsets)| -> Blocks {
            match file.open() {
                Ok(file) => Box::new(offsets.into_iter().map(move |at| Ok(file.block_at(at)?))),
                Err(error) => Box::new([Err(error.into())].into_iter()),
            }
        });
        let in_shuffle = this.in_shuffle.clone().map(|(reader, lanes)| reader.blocks(lanes));
        Box::new(in_memory.chain(spilled.into_iter().chain(in_shuffle).flatten()))
    }
}

/// The piles of one partition, made as they are wanted.
pub(crate) type Piles<P> = Box<dyn Iterator<Item = Result<P>>>;

/// How many of a partition's `lanes` to take at once, if they hold `bytes` in all. Lanes were
/// counted from a guess, and may have turned out too small to be worth a table each.
pub(super) fn lanes_per_pile(lanes: usize, bytes: u64) -> usize {
    const LEAST_BYTES: u64 = 128 << 10;
    lanes >> (bytes / LEAST_BYTES).clamp(1, lanes as u64).ilog2()
}

/// One pile for each `step` lanes of a shuffle.
///
/// Small piles are fetched several at a time, since a request may cross the network. One that is
/// large, or may become so when decoded, stays in the shuffle and streams from there.
pub(super) fn lane_piles<T: Data>(
    reader: ShuffleReader,
    lanes: Range<u32>,
    step: usize,
    task: &TaskContext,
) -> Piles<Pile<T>> {
    let fetches = settled_lanes(reader, lanes, step as u32, task.clone());
    Box::new(fetches.map(|settled| Ok(Pile::Settled(Rc::new(settled?)))))
}

fn settled_lanes(
    reader: ShuffleReader,
    mut lanes: Range<u32>,
    step: u32,
    task: TaskContext,
) -> Piles<Settled> {
    const MOST_FETCHED: u64 = 8 << 20;
    let fetch = move || {
        let most = if reader.expands_blocks() { 0 } else { MOST_FETCHED };
        let limit = most.min(task.memory().share() as u64 / 8);
        let (start, mut piles, mut bytes) = (lanes.start, Vec::new(), 0);
        while !lanes.is_empty() {
            let extent = reader.extent(lanes.start..lanes.start + step);
            if bytes + extent.bytes > limit && !piles.is_empty() {
                break;
            }
            piles.push(Settled { extent, ..Settled::default() });
            bytes += extent.bytes;
            lanes.start += step;
        }
        let first = piles.first_mut()?;
        if bytes > limit {
            first.in_shuffle = Some((reader.clone(), start..lanes.start));
            return Some(Ok(piles));
        }
        let mut own_bytes = 0;
        for next in reader.blocks_with_lanes(start..lanes.start) {
            let (lane, block) = match next {
                Ok(fetched) => fetched,
                Err(error) => return Some(Err(error)),
            };
            // The shuffle manager pays for the records that it shares.
            own_bytes += if block.is_encoded() { block.size() } else { 0 };
            piles[((lane - start) / step) as usize].in_memory.push(block);
        }
        let mut allowance = Allowance::new("fetched blocks", 1, &task);
        allowance.force(own_bytes);
        let allowance = Rc::new(allowance);
        piles.iter_mut().for_each(|pile| pile.allowance = Some(Rc::clone(&allowance)));
        Some(Ok(piles))
    };
    Box::new(std::iter::from_fn(fetch).flat_map(|fetched| match fetched {
        Ok(piles) => piles.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    }))
}
