//! JSON Lines: one JSON value a line.

use std::io::Write;
use std::marker::PhantomData;
use std::path::Path;

use rdd_core::io::{
    FileRange, InputFormat, Lines, OutputFormat, Paths, ReadOptions, TextRange, WriteOptions,
    write_buffered,
};
use rdd_core::operator::Stream;
use rdd_core::{Accumulator, Context, Error, ErrorKind, Rdd, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::bad_records::BadRecords;

/// How to read JSON Lines.
#[derive(Clone, Default)]
pub struct JsonOptions {
    read: ReadOptions,
    bad_records: BadRecords,
}

impl JsonOptions {
    /// UTF-8, failing at the first bad record.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the encoding and the least number of partitions.
    #[must_use]
    pub fn read_options(self, read: ReadOptions) -> Self {
        Self { read, ..self }
    }

    /// Skips lines that are not JSON or do not fit the type, and counts them in `skipped`.
    #[must_use]
    pub fn skip_bad_records(self, skipped: &Accumulator<u64>) -> Self {
        Self { bad_records: BadRecords(Some(skipped.clone())), ..self }
    }
}

/// Reads JSON Lines files.
pub trait ReadJsonLines {
    /// One record for each line that is not blank. Values nest at most 128 deep.
    #[track_caller]
    fn json_lines_file<T: DeserializeOwned + 'static>(&self, paths: impl Into<Paths>) -> Rdd<T> {
        self.json_lines_file_with(paths, JsonOptions::new())
    }

    /// [`json_lines_file`](Self::json_lines_file) with options.
    #[track_caller]
    fn json_lines_file_with<T: DeserializeOwned + 'static>(
        &self,
        paths: impl Into<Paths>,
        options: JsonOptions,
    ) -> Rdd<T>;
}

impl ReadJsonLines for Context {
    fn json_lines_file_with<T: DeserializeOwned + 'static>(
        &self,
        paths: impl Into<Paths>,
        JsonOptions { read, bad_records }: JsonOptions,
    ) -> Rdd<T> {
        let format = JsonInput { bad_records, record: PhantomData };
        self.read_files("json_lines_file", paths, read, format)
    }
}

/// Writes JSON Lines files.
pub trait SaveJsonLines {
    /// Writes `part-00000.jsonl` onwards into a new folder. JSON has no NaN or infinity, so they
    /// are written as `null`.
    #[track_caller]
    fn save_as_json_lines_file(&self, folder: impl AsRef<Path>) -> Result<()> {
        self.save_as_json_lines_file_with(folder, WriteOptions::new())
    }

    /// [`save_as_json_lines_file`](Self::save_as_json_lines_file) with compression.
    #[track_caller]
    fn save_as_json_lines_file_with(
        &self,
        folder: impl AsRef<Path>,
        options: WriteOptions,
    ) -> Result<()>;
}

impl<T: Serialize + 'static> SaveJsonLines for Rdd<T> {
    fn save_as_json_lines_file_with(
        &self,
        folder: impl AsRef<Path>,
        options: WriteOptions,
    ) -> Result<()> {
        self.save_files("save_as_json_lines_file", folder, options, JsonOutput)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct JsonInput<T> {
    bad_records: BadRecords,
    record: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned + 'static> InputFormat for JsonInput<T> {
    type Record = T;

    fn read(&self, range: &FileRange, options: &ReadOptions) -> Result<Stream<T>> {
        let text = TextRange::lines(range, options)?;
        let (mut lines, bad_records) = (Lines::open(&text)?, self.bad_records.clone());
        Ok(Stream::from_feed(move |mut wanted, outlet| {
            lines.visit(|line, offset| {
                match serde_json::from_str(line) {
                    Ok(record) => outlet.push(record),
                    Err(_) if line.trim().is_empty() => {}
                    Err(error) => {
                        let column = error.column().saturating_sub(1) as u64;
                        bad_records.report(&text, offset + column, &explain(line, &error))?;
                    }
                }
                wanted -= 1;
                Ok(wanted > 0)
            })
        }))
    }
}

fn explain(line: &str, error: &serde_json::Error) -> String {
    let message = error.to_string();
    // serde_json's own position counts from the start of this line, not of the file.
    let position = format!(" at line {} column {}", error.line(), error.column());
    let cause = message.strip_suffix(&position).unwrap_or(&message);
    let advice = if line.trim_start().starts_with('[') && (error.is_eof() || line.contains('{')) {
        "; if the file is one JSON array, write it with one element a line, as `jq -c '.[]'` does"
    } else if error.is_data() {
        ""
    } else {
        "; each line must be one whole JSON value, with no comment or comma"
    };
    format!("{cause}{advice}")
}

#[derive(Serialize, Deserialize)]
struct JsonOutput;

impl<T: Serialize + 'static> OutputFormat<T> for JsonOutput {
    fn extension(&self) -> &str {
        ".jsonl"
    }

    fn write(&self, records: Stream<T>, out: &mut (dyn Write + Send)) -> Result<()> {
        write_buffered(records, out, |record, buffer| {
            serde_json::to_writer(&mut *buffer, record).map_err(|error| {
                let name = std::any::type_name::<T>();
                let message = format!("cannot write a `{name}` as JSON: {error}; map it first");
                Error::new(ErrorKind::Codec, message).with_source(error)
            })?;
            buffer.push(b'\n');
            Ok(())
        })
    }
}
