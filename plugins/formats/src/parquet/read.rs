//! One task's row groups of a Parquet file.

use std::fmt::Display;
use std::marker::PhantomData;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_array::StructArray;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use rdd_core::io::{FileRange, InputFile, InputFormat, ReadOptions};
use rdd_core::operator::Stream;
use rdd_core::{Error, Result, codec};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::PageMemory;
use super::cell::Cell;
use super::column::Column;
use super::pages::Pages;
use crate::columns::{Misfit, RowError, excerpt, listed, match_fields};

/// About how much is decoded at a time.
const BATCH_BYTES: i64 = 1 << 20;
const MAX_BATCH_ROWS: i64 = 2048;
const READ_AHEAD_BYTES: usize = 8 << 20;

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(super) struct ParquetInput<T>(PhantomData<fn() -> T>);

impl<T> Default for ParquetInput<T> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<T: DeserializeOwned + 'static> InputFormat for ParquetInput<T> {
    type Record = T;

    fn check(&self, files: &[InputFile]) -> Result<()> {
        match files.iter().find(|file| file.compression().is_some()) {
            Some(file) => Err(file.malformed("Parquet cannot be read compressed; unpack the file")),
            None => Ok(()),
        }
    }

    fn read(&self, range: &FileRange, _: &ReadOptions) -> Result<Stream<T>> {
        let mut table = Table::open(range, codec::field_names::<T>())?;
        Ok(Stream::from_feed(move |limit, outlet| {
            let Some(rows) = table.next_rows(limit)? else { return Ok(false) };
            for row in rows {
                let record = T::deserialize(Cell::new(&table.batch, row));
                outlet.push(record.map_err(|error| table.misfit(row, &error))?);
            }
            Ok(true)
        }))
    }
}

struct Table {
    file: InputFile,
    metadata: ArrowReaderMetadata,
    projection: ProjectionMask,
    /// The name in the file, and the key for serde, of each column that is read.
    columns: Vec<(String, String)>,
    /// This task's row groups, each with the number of rows before it.
    row_groups: std::vec::IntoIter<(usize, u64)>,
    current: Option<(ParquetRecordBatchReader, Pages)>,
    batch: Column,
    unread: Range<usize>,
    rows_before_batch: u64,
    memory: PageMemory,
}

/// Runs the library, which panics on some damaged files.
fn guarded<T, E: Display>(
    file: &InputFile,
    pages: &Pages,
    call: impl FnOnce() -> Result<T, E>,
) -> Result<T> {
    let cause = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "its pages make no sense".to_owned(),
    };
    let problem =
        format!("cannot read it as Parquet ({cause}); check that it is a whole Parquet file");
    Err(pages.failure().unwrap_or_else(|| file.malformed(problem)))
}

fn bytes_of(chunk: &ColumnChunkMetaData) -> Range<u64> {
    let start = chunk.dictionary_page_offset().filter(|&offset| offset > 0);
    let start = start.unwrap_or(chunk.data_page_offset()).max(0) as u64;
    start..start + chunk.compressed_size().max(0) as u64
}

/// The offset that decides which range a row group belongs to. It lies inside the file, so that
/// some range has it.
fn middle(group: &RowGroupMetaData, file: &InputFile) -> u64 {
    let [first, last] = [group.columns().first(), group.columns().last()].map(|c| c.map(bytes_of));
    let middle = first.zip(last).map_or(0, |(first, last)| first.start.midpoint(last.end));
    middle.min(file.size.saturating_sub(1))
}

impl Table {
    fn open(range: &FileRange, fields: Option<&'static [&'static str]>) -> Result<Self> {
        let file = &range.file;
        let pages = Pages::new(file, Vec::new(), 0);
        // Without a writer's Arrow hints, each Parquet type has one Arrow type.
        let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let metadata = guarded(file, &pages, || ArrowReaderMetadata::load(&pages, options))?;

        let names: Vec<&str> =
            metadata.schema().fields().iter().map(|f| f.name().as_str()).collect();
        let keys = match fields {
            None => names.iter().copied().map(Some).collect(),
            Some(fields) => match_fields(&names, fields).map_err(|problem| {
                file.malformed(format_args!("{problem}; the columns are {}", listed(&names)))
            })?,
        };
        let wanted = (0..names.len()).filter(|&at| keys[at].is_some());
        let projection = ProjectionMask::roots(metadata.parquet_schema(), wanted);
        let columns =
            names.iter().zip(keys).filter_map(|(&name, key)| Some((name.into(), key?.into())));

        let (mut row_groups, mut rows_before) = (Vec::new(), 0u64);
        for (index, group) in metadata.metadata().row_groups().iter().enumerate() {
            if range.bytes.contains(&middle(group, file)) {
                row_groups.push((index, rows_before));
            }
            rows_before = rows_before.saturating_add(group.num_rows().max(0) as u64);
        }
        Ok(Self {
            file: file.clone(),
            columns: columns.collect(),
            metadata,
            projection,
            row_groups: row_groups.into_iter(),
            current: None,
            batch: Column::default(),
            unread: 0..0,
            rows_before_batch: 0,
            memory: PageMemory::reserve(READ_AHEAD_BYTES),
        })
    }

    /// The next rows of [`batch`](Self::batch).
    fn next_rows(&mut self, limit: usize) -> Result<Option<Range<usize>>> {
        while self.unread.is_empty() {
            let Some((reader, pages)) = &mut self.current else {
                let Some((index, rows_before)) = self.row_groups.next() else { return Ok(None) };
                self.current = Some(self.open_row_group(index)?);
                (self.rows_before_batch, self.unread) = (rows_before, 0..0);
                continue;
            };
            let Some(batch) = guarded(&self.file, pages, || reader.next().transpose())? else {
                self.current = None;
                continue;
            };
            self.rows_before_batch += self.unread.end as u64;
            self.unread = 0..batch.num_rows();
            let keys = self.columns.iter().map(|(_, key)| key.as_str());
            self.batch = Column::of_struct(&StructArray::from(batch), keys);
        }
        let start = self.unread.start;
        self.unread.start = self.unread.end.min(start + limit);
        Ok(Some(start..self.unread.start))
    }

    fn open_row_group(&self, index: usize) -> Result<(ParquetRecordBatchReader, Pages)> {
        let group = self.metadata.metadata().row_group(index);
        let chunks = group.columns().iter().enumerate();
        let chunks: Vec<_> =
            chunks.filter(|(leaf, _)| self.projection.leaf_included(*leaf)).collect();
        let bytes =
            chunks.iter().fold(0i64, |sum, (_, c)| sum.saturating_add(c.uncompressed_size()));
        let rows = BATCH_BYTES / (bytes / group.num_rows().max(1)).max(1);
        let pages = Pages::new(
            &self.file,
            chunks.iter().map(|(_, chunk)| bytes_of(chunk)).collect(),
            self.memory.bytes,
        );
        let reader = guarded(&self.file, &pages, || {
            ParquetRecordBatchReaderBuilder::new_with_metadata(pages.clone(), self.metadata.clone())
                .with_projection(self.projection.clone())
                .with_row_groups(vec![index])
                .with_batch_size(rows.clamp(1, MAX_BATCH_ROWS) as usize)
                .build()
        })?;
        Ok((reader, pages))
    }

    #[cold]
    fn misfit(&self, row: usize, error: &RowError) -> Error {
        let row = self.rows_before_batch + row as u64 + 1;
        self.file.malformed(match &*error.0 {
            Misfit::Value { column: Some(at), problem } => {
                format!("row {row}, column {}: {problem}", excerpt(&self.columns[*at].0))
            }
            Misfit::Value { column: None, problem } => format!("row {row}: {problem}"),
            Misfit::MissingColumn(_) => {
                let names: Vec<_> =
                    self.metadata.schema().fields().iter().map(|f| f.name()).collect();
                format!("{error}; the columns are {}", listed(&names))
            }
        })
    }
}
