//! One task's share of a CSV file.

use std::marker::PhantomData;

use rdd_core::io::{FileRange, InputFile, InputFormat, ReadOptions, TextRange};
use rdd_core::operator::{Outlet, Stream};
use rdd_core::{ErrorKind, Result, codec};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::CsvOptions;
use super::boundary::Boundaries;
use super::cell::Row;
use super::header::{Header, LAYOUT_ADVICE};
use super::options::separator_byte;
use super::rows::Rows;
use crate::columns::{Misfit, RowError, excerpt, listed};

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(super) struct CsvInput<T> {
    options: CsvOptions,
    record: PhantomData<fn() -> T>,
}

impl<T> CsvInput<T> {
    pub fn new(options: CsvOptions) -> Self {
        Self { options, record: PhantomData }
    }
}

impl<T: DeserializeOwned + 'static> InputFormat for CsvInput<T> {
    type Record = T;

    fn is_splittable(&self) -> bool {
        // The header's length is known in decoded text, which only in UTF-8 is its stored length.
        !self.options.whole_files && self.options.read.is_utf8()
    }

    fn check(&self, _: &[InputFile]) -> Result<()> {
        self.options.separator.map(separator_byte).transpose().map(drop)
    }

    fn read(&self, range: &FileRange, _: &ReadOptions) -> Result<Stream<T>> {
        let Some(mut table) = Table::open(range, &self.options, codec::field_names::<T>())? else {
            return Ok(Stream::empty());
        };
        Ok(Stream::from_feed(move |limit, outlet| {
            table.feed(limit, outlet).map_err(|e| table.true_cause(e))
        }))
    }
}

struct Table {
    whole: TextRange,
    header: Header,
    rows: Rows,
    options: CsvOptions,
}

fn boundaries<'a>(whole: &'a TextRange, header: &Header) -> Boundaries<'a> {
    Boundaries {
        text: whole,
        separator: header.separator,
        data_start: whole.start() + header.length,
    }
}

impl Table {
    fn open(
        range: &FileRange,
        options: &CsvOptions,
        fields: Option<&'static [&'static str]>,
    ) -> Result<Option<Self>> {
        let whole = TextRange::whole(&range.file, &options.read)?;
        let Some(header) = Header::read(&whole, options, fields)? else { return Ok(None) };
        let boundaries = boundaries(&whole, &header);
        let text =
            whole.cut(range.bytes.clone(), |cut, limit| boundaries.next_row_start(cut, limit))?;
        let mut rows = Rows::open(&text, header.separator)?;
        if range.bytes.start == 0 {
            rows.skip_to(header.length)?;
        }
        Ok(Some(Self { whole, header, rows, options: options.clone() }))
    }

    fn feed<T: DeserializeOwned>(&mut self, limit: usize, outlet: &mut Outlet<T>) -> Result<bool> {
        for passed in 0..limit {
            if !self.rows.advance()? {
                return Ok(passed > 0);
            }
            if self.check_row()? {
                match T::deserialize(Row::new(&self.rows, &self.header, &self.options)) {
                    Ok(record) => outlet.push(record),
                    Err(error) => self.report_misfit(&error)?,
                }
            }
        }
        Ok(true)
    }

    /// Whether the row is well formed. If not, it has been reported.
    #[inline]
    fn check_row(&self) -> Result<bool> {
        let (rows, named) = (&self.rows, self.header.names.len());
        if let Some(at) = rows.stray_quote() {
            self.report(at, "text follows a closing quote; write a quote inside quotes twice")?;
            return Ok(false);
        }
        let fits = (named..=self.header.max_cells).contains(&rows.len())
            && (named..rows.len()).all(|at| rows.is_blank(at));
        if !fits {
            let problem = format!(
                "the row has {} cells, but the first has {named}; a cell that holds the separator \
                 needs quotes; {LAYOUT_ADVICE}",
                rows.len()
            );
            self.report(named.min(rows.len() - 1), &problem)?;
        }
        Ok(fits)
    }

    #[cold]
    fn report_misfit(&self, error: &RowError) -> Result<()> {
        let names = &self.header.names;
        match &*error.0 {
            // Skipping would drop every row.
            Misfit::MissingColumn(_) => Err(self.whole.file().malformed(format_args!(
                "{error}; the header is {}; {LAYOUT_ADVICE}",
                listed(names)
            ))),
            Misfit::Value { column: None, problem } => self.report(0, problem),
            Misfit::Value { column: Some(at), problem } => {
                self.report(*at, &format!("in the column {}, {problem}", excerpt(&names[*at])))
            }
        }
    }

    fn report(&self, cell: usize, problem: &str) -> Result<()> {
        self.options.bad_records.report(self.rows.text(), self.rows.cell_offset(cell), problem)
    }

    /// A task that started inside a huge quoted cell would otherwise blame the rows it made up.
    #[cold]
    fn true_cause(&self, error: rdd_core::Error) -> rdd_core::Error {
        let (text, boundaries) = (self.rows.text(), boundaries(&self.whole, &self.header));
        let is_astray = error.kind() == ErrorKind::Input
            && boundaries.is_truly_inside_quotes(text.start()).unwrap_or(false);
        let problem = "a quote above is still open here, after more than 1 MiB; close it, or use \
                       `CsvOptions::whole_files` if the cell is that long";
        if is_astray { text.malformed_at(0, problem) } else { error }
    }
}
