//! The commit protocol: each attempt stages its file, and the driver publishes those it accepted.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{
    BUFFER_SIZE, Compression, FileSystem, FinishedFile, OutputFolder, StagedFile, absolute_path,
    file_system, join,
};
use crate::stream::{FirstError, Stream};
use crate::{Error, Rdd, Result, State, TaskContext};

/// How to write a partition as a file. It reaches executors as an
/// [`Operator`](crate::Operator) does.
pub trait OutputFormat<T>: State {
    /// What follows `part-00000` in a file's name, such as `.csv`.
    fn extension(&self) -> &str {
        ""
    }

    /// Writes one whole file, even for no records. `out` has no buffer: see [`write_buffered`].
    fn write(&self, records: Stream<T>, out: &mut (dyn Write + Send)) -> Result<()>;
}

/// The settings that all writers share.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WriteOptions {
    compression: Option<Compression>,
}

impl WriteOptions {
    /// No compression.
    pub fn new() -> Self {
        Self::default()
    }

    /// Compresses each file, and adds the extension that says so.
    #[must_use]
    pub fn compression(self, compression: Compression) -> Self {
        Self { compression: Some(compression) }
    }
}

/// Has `append` add each record to a buffer, which goes to `out` whenever it is full.
pub fn write_buffered<T: 'static>(
    mut records: Stream<T>,
    out: &mut dyn Write,
    mut append: impl FnMut(&T, &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    let mut buffer = Vec::new();
    loop {
        let limit = records.next_limit()?;
        let has_more = FirstError::of(|error| {
            records.show(limit, |record| error.unless_set(|| append(record, &mut buffer)))
        })?;
        if !has_more {
            return Ok(out.write_all(&buffer)?);
        }
        if buffer.len() >= BUFFER_SIZE {
            out.write_all(&buffer)?;
            buffer.clear();
        }
    }
}

impl<T: 'static> Rdd<T> {
    /// Writes one file for each partition, `part-00000` onwards, and then `_SUCCESS`. `action`
    /// names the job.
    ///
    /// `folder` must not exist. It appears with all its files or not at all, and a failed job
    /// leaves nothing behind.
    #[track_caller]
    pub fn save_files<F: OutputFormat<T>>(
        &self,
        action: &'static str,
        folder: impl AsRef<Path>,
        options: WriteOptions,
        format: F,
    ) -> Result<()> {
        self.save_files_with(action, folder.as_ref(), options, format, &[])
    }

    /// Also publishes `notes`, each a file's name and its text.
    #[track_caller]
    pub(crate) fn save_files_with<F: OutputFormat<T>>(
        &self,
        action: &'static str,
        folder: &Path,
        options: WriteOptions,
        format: F,
        notes: &[(&str, &str)],
    ) -> Result<()> {
        self.context()?;
        let job = format!("{:016x}", RandomState::new().hash_one(std::process::id()));
        let output = OutputFolder { path: absolute_path(folder)?, job };
        let store = file_system(&output.path)?;
        store.begin(&output)?;
        let mut unpublished = Unpublished(Some((&*store, &output)));

        let partitions = self.num_partitions()?;
        let state = (Destination { output: output.clone(), options, partitions }, format);
        let results =
            self.start_job(action, None, state, |(destination, format), records, task| {
                let mut records = Some(records);
                destination.write(task, format.extension(), &mut |out| {
                    records.take().map_or(Ok(()), |records| format.write(records, out))
                })
            })?;
        let mut files = results.collect::<Result<Vec<_>>>()?;
        for &(name, text) in notes {
            let mut file = NamedFile {
                staged: store.stage(&output, name, 0)?,
                path: join(&output.path, name),
            };
            file.write_all(text.as_bytes())?;
            files.push(FinishedFile { name: name.to_owned(), receipt: file.staged.finish()? });
        }
        store.publish(&output, &files)?;
        unpublished.0 = None;
        Ok(())
    }
}

/// Removes what a job staged, however it fails (OUT-08).
struct Unpublished<'a>(Option<(&'a dyn FileSystem, &'a OutputFolder)>);

impl Drop for Unpublished<'_> {
    fn drop(&mut self) {
        if let Some((store, output)) = self.0
            && let Err(error) = store.abandon(output)
        {
            tracing::warn!("cannot remove the files staged for {}: {error}", output.path);
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Destination {
    output: OutputFolder,
    options: WriteOptions,
    partitions: usize,
}

/// All numbers have one width, so that the files sort in the order of their partitions.
pub(crate) fn part_name(partition: usize, partitions: usize) -> String {
    let digits = partitions.saturating_sub(1).to_string().len().max(5);
    format!("part-{partition:0digits$}")
}

type WriteContent<'a> = &'a mut dyn FnMut(&mut (dyn Write + Send)) -> Result<()>;

impl Destination {
    fn write(
        &self,
        task: &TaskContext,
        extension: &str,
        content: WriteContent,
    ) -> Result<FinishedFile> {
        let Self { output, options: WriteOptions { compression }, partitions } = self;
        let compressed = compression.map_or("", Compression::extension);
        let name = format!("{}{extension}{compressed}", part_name(task.partition(), *partitions));
        let staged = file_system(&output.path)?.stage(output, &name, task.info().id.0)?;
        let mut file = NamedFile { staged, path: join(&output.path, &name) };
        match compression {
            Some(compression) => compression.encode(&mut file, content)?,
            None => content(&mut file)?,
        }
        task.claim_commit()?;
        Ok(FinishedFile { name, receipt: file.staged.finish()? })
    }
}

/// Puts the file's path into its errors.
struct NamedFile {
    staged: Box<dyn StagedFile>,
    path: String,
}

impl Write for NamedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let named = |error| Error::from(error).context(format_args!("writing {}", self.path));
        self.staged.write_all(bytes).map_err(|error| io::Error::other(named(error)))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
