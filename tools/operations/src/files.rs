//! Each file format, written and read.

use std::cell::OnceCell;
use std::path::Path;

use rdd_engine_local::prelude::*;
use rdd_formats::prelude::*;
use serde::{Deserialize, Serialize};

use crate::records::{Family, Pair};
use crate::table::{Case, drain};

#[derive(Clone, Serialize, Deserialize)]
struct Row<K, V> {
    key: K,
    value: V,
}

type RowOf<F> = Row<<F as Family>::Key, <F as Family>::Value>;
type Save<'a, F> = &'a dyn Fn(&Rdd<Pair<F>>, &Path) -> Result<()>;

fn rows<F: Family>(pairs: &Rdd<Pair<F>>) -> Rdd<RowOf<F>> {
    pairs.map(|(key, value)| Row { key, value })
}

pub fn run<F: Family>(case: &Case<F>) -> Result<()> {
    let ctx = case.ctx;
    format(case, "object file", &|pairs, to| pairs.save_as_object_file(to), &|from| {
        drain(ctx.object_file::<Pair<F>>(from))
    })?;
    if F::IS_FLAT {
        format(case, "CSV", &|pairs, to| rows::<F>(pairs).save_as_csv_file(to), &|from| {
            drain(ctx.csv_file::<RowOf<F>>(from))
        })?;
    }
    format(
        case,
        "JSON Lines",
        &|pairs, to| rows::<F>(pairs).save_as_json_lines_file(to),
        &|from| drain(ctx.json_lines_file::<RowOf<F>>(from)),
    )?;
    format(case, "Parquet", &|pairs, to| rows::<F>(pairs).save_as_parquet_file(to), &|from| {
        drain(ctx.parquet_file::<RowOf<F>>(from))
    })?;
    let compressed = |compression| WriteOptions::new().compression(compression);
    for (name, options) in [
        ("text", WriteOptions::new()),
        ("text.gz", compressed(Compression::Gzip)),
        ("text.zst", compressed(Compression::Zstd)),
    ] {
        let save = |pairs: &Rdd<Pair<F>>, to: &Path| {
            pairs.map_ref(|(key, _)| format!("{key:?}")).save_as_text_file_with(to, options.clone())
        };
        format(case, name, &save, &|from| drain(ctx.text_file(from)))?;
    }
    Ok(())
}

fn format<F: Family>(
    case: &Case<F>,
    name: &str,
    save: Save<F>,
    count: &dyn Fn(&Path) -> Result<u64>,
) -> Result<()> {
    let saved = |pairs: &Rdd<Pair<F>>| {
        let folder = tempfile::tempdir()?;
        save(pairs, &folder.path().join("out")).map(|()| folder)
    };
    case.time(&format!("write {name}"), &|i| saved(&i.rdd).map(|_| 0))?;
    // The first of the timed runs also writes the files, and so is never the best.
    let folder = OnceCell::new();
    case.time(&format!("read {name}"), &|i| {
        let folder = folder.get_or_init(|| saved(&i.rdd)).as_ref().map_err(Error::clone)?;
        match count(&folder.path().join("out"))? {
            count if count == i.pairs.len() as u64 => Ok(count),
            count => Err(Error::user(format!("{name}: read {count} of {} records", i.pairs.len()))),
        }
    })
}
