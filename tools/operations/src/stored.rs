//! Storage levels and checkpoints: each written once and read twice.

use rdd_engine_local::prelude::*;

use crate::records::{Family, Pair};
use crate::table::{Case, drain};

fn twice<F: Family>(rdd: Rdd<Pair<F>>) -> Result<u64> {
    Ok(drain(rdd.clone())? + drain(rdd)?)
}

pub fn run<F: Family>(case: &Case<F>) -> Result<()> {
    let fresh = |rdd: &Rdd<Pair<F>>| rdd.map(|pair| pair);
    for level in [
        StorageLevel::MEMORY_ONLY,
        StorageLevel::MEMORY_ONLY_2,
        StorageLevel::MEMORY_ONLY_SER,
        StorageLevel::MEMORY_AND_DISK,
        StorageLevel::DISK_ONLY,
        StorageLevel::OFF_HEAP,
    ] {
        case.time(&format!("persist {level}"), &|i| twice::<F>(fresh(&i.rdd).persist(level)?))?;
    }
    case.time("checkpoint", &|i| {
        let folder = tempfile::tempdir()?;
        case.ctx.set_checkpoint_dir(&folder)?;
        twice::<F>(fresh(&i.rdd).checkpoint()?)
    })
}
