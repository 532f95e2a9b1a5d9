//! Blocks by reduce partition: first in memory, then as sorted runs in one data file.
//!
//! Runs are never merged, so each byte is written once. An index says where each run holds each
//! reduce partition.

use std::collections::VecDeque;
use std::ops::Range;
use std::{iter, mem};

use rdd_shuffle_api::storage::ScratchReader;
use rdd_shuffle_api::{
    Block, BlockError, PluginEnv, Reservation, Scratch, ScratchFile, ScratchWriter, StorageError,
    StorageKind,
};

use super::compression::Compression;

/// An extent is closed, and a read stops growing, at this size.
const EXTENT_BYTES: usize = 512 << 10;
/// What a block in memory costs besides its data: its entry here and its allocations' headers.
const BLOCK_OVERHEAD: usize = 128;

/// Who a block is for and, where several map tasks share the runs, which of them wrote it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Label {
    pub(super) reduce: u32,
    pub(super) source: u32,
}

/// Consecutive frames of one label in the data file.
#[derive(Clone, Copy)]
struct Extent {
    label: Label,
    offset: u64,
    len: usize,
}

pub(super) struct Runs {
    name: String,
    scratch: Scratch,
    compression: Compression,
    buffered: Vec<(Label, Block)>,
    /// Pays for `buffered`.
    pub(super) memory: Reservation,
    writer: Option<ScratchWriter>,
    file: Option<ScratchFile>,
    index: Vec<Extent>,
    index_memory: Reservation,
    sorted: bool,
}

impl Runs {
    pub(super) fn new(name: String, env: &PluginEnv, compression: Compression) -> Self {
        Self {
            name,
            scratch: env.scratch.clone(),
            compression,
            buffered: Vec::new(),
            memory: env.memory.reserve(StorageKind::Shuffle, "shuffle output"),
            writer: None,
            file: None,
            index: Vec::new(),
            index_memory: env.memory.reserve(StorageKind::Shuffle, "shuffle index"),
            sorted: true,
        }
    }

    /// The bytes to add to `memory` for a block. Output fills whatever the budget has free, so it
    /// also pays for the allocator's rounding and partly used pages.
    pub(super) fn cost(block: &Block) -> usize {
        block.size() + block.size() / 8 + BLOCK_OVERHEAD
    }

    pub(super) fn push(&mut self, label: Label, block: Block) {
        self.buffered.push((label, block));
        self.sorted = false;
    }

    pub(super) fn has_file(&self) -> bool {
        self.file.is_some()
    }

    /// Appends the buffered blocks to the data file as one run. After an error all blocks are
    /// still readable, but a file that was already there takes no further run.
    pub(super) fn spill(&mut self) -> Result<(), StorageError> {
        if self.buffered.is_empty() {
            return Ok(());
        }
        let mut writer = match (self.writer.take(), &self.file) {
            (Some(writer), _) => writer,
            (None, None) => self.scratch.create(&self.name)?,
            (None, Some(file)) => {
                let path = file.path().display();
                return Err(StorageError::other(format!("an earlier write to {path} failed")));
            }
        };
        self.buffered.sort_by_key(|(label, _)| *label);
        let run = self.write_run(&mut writer)?;
        self.file = Some(writer.snapshot()?);
        self.writer = Some(writer);
        self.index.extend(run);
        self.sorted = false;
        self.buffered = Vec::new();
        self.memory.force_resize(0);
        self.account_for_index();
        Ok(())
    }

    fn account_for_index(&mut self) {
        let checksums = self.file.as_ref().map_or(0, ScratchFile::index_size);
        self.index_memory.force_resize(mem::size_of_val(&self.index[..]) + checksums);
    }

    fn write_run(&self, writer: &mut ScratchWriter) -> Result<Vec<Extent>, StorageError> {
        let (mut run, mut frames) = (Vec::new(), Vec::new());
        let mut blocks = self.buffered.iter().peekable();
        while let Some((label, first)) = blocks.next() {
            let mut room = EXTENT_BYTES.saturating_sub(first.size());
            let rest = iter::from_fn(|| {
                let (_, block) = blocks.next_if(|(next, _)| next == label && room > 0)?;
                room = room.saturating_sub(block.size());
                Some(block)
            });
            let mut extent = iter::once(first).chain(rest);
            let offset = writer.position();
            if self.compression == Compression::None {
                extent.try_for_each(|block| writer.write_block(block))?;
            } else {
                frames.clear();
                extent.try_for_each(|block| block.append_to(&mut frames))?;
                writer.write_block(&self.compression.pack(&frames)?)?;
            }
            run.push(Extent { label: *label, offset, len: (writer.position() - offset) as usize });
        }
        Ok(run)
    }

    /// Gives up the descriptor and spare capacity, once no further run will be written.
    pub(super) fn close_file(&mut self) {
        self.writer = None;
        self.index.shrink_to_fit();
    }

    /// Forgets the blocks of one source. Their bytes in the file go with the file.
    pub(super) fn discard(&mut self, source: u32) {
        let gone = self.buffered.extract_if(.., |(label, _)| label.source == source);
        self.memory.shrink(gone.map(|(_, block)| Self::cost(&block)).sum());
        self.index.retain(|extent| extent.label.source != source);
        self.account_for_index();
    }

    /// The blocks of `reducers` from the `wanted` sources. The file is read as they are taken.
    pub(super) fn read(&mut self, reducers: &Range<u32>, wanted: impl Fn(Label) -> bool) -> Reader {
        if !mem::replace(&mut self.sorted, true) {
            self.buffered.sort_by_key(|(label, _)| *label);
            self.index.sort_by_key(|extent| extent.label);
        }
        let buffered = within(&self.buffered, reducers, |(label, _)| label.reduce);
        let ready = buffered.iter().filter(|(label, _)| wanted(*label)).cloned().collect();
        let extents = within(&self.index, reducers, |extent| extent.label.reduce);
        let mut extents: Vec<_> = extents.iter().filter(|e| wanted(e.label)).copied().collect();
        extents.sort_unstable_by_key(|extent| extent.offset);
        let on_disk = self.file.clone().filter(|_| !extents.is_empty()).map(|file| FileRead {
            file,
            open: None,
            extents: extents.into(),
            compression: self.compression,
        });
        Reader { ready, on_disk }
    }
}

fn within<'a, T>(sorted: &'a [T], reducers: &Range<u32>, reduce: fn(&T) -> u32) -> &'a [T] {
    let from = &sorted[sorted.partition_point(|item| reduce(item) < reducers.start)..];
    &from[..from.partition_point(|item| reduce(item) < reducers.end)]
}

pub(super) struct Reader {
    ready: VecDeque<(Label, Block)>,
    on_disk: Option<FileRead>,
}

impl Iterator for Reader {
    type Item = Result<(Label, Block), StorageError>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() {
            let mut file = self.on_disk.take()?;
            if let Err(error) = file.read_neighbours(&mut self.ready) {
                self.ready.clear();
                return Some(Err(error));
            }
            self.on_disk = Some(file).filter(|file| !file.extents.is_empty());
        }
        self.ready.pop_front().map(Ok)
    }
}

struct FileRead {
    file: ScratchFile,
    open: Option<ScratchReader>,
    /// In file order, and never empty.
    extents: VecDeque<Extent>,
    compression: Compression,
}

impl FileRead {
    /// Reads the next extent, and those that directly follow it, in one system call.
    fn read_neighbours(&mut self, out: &mut VecDeque<(Label, Block)>) -> Result<(), StorageError> {
        let (offset, mut len, mut count) = (self.extents[0].offset, 0, 0);
        for extent in &self.extents {
            if extent.offset != offset + len as u64 || len >= EXTENT_BYTES {
                break;
            }
            (len, count) = (len + extent.len, count + 1);
            // One compressed extent may already unpack to a full read's worth.
            if self.compression != Compression::None {
                break;
            }
        }
        let reader = match &mut self.open {
            Some(reader) => reader,
            closed => closed.insert(self.file.open()?),
        };
        let mut stored = reader.blocks_at(offset, len)?.into_iter();
        let unpacked =
            self.extents.drain(..count).try_for_each(|Extent { label, mut len, .. }| {
                while len > 0
                    && let Some(block) = stored.next()
                {
                    len = len.saturating_sub(block.size());
                    self.compression.unpack(block, |block| out.push_back((label, block)))?;
                }
                Ok::<_, BlockError>(())
            });
        unpacked.map_err(|error| self.file.damaged(error))
    }
}
