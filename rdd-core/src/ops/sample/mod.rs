//! Random samples. A seed fixes each partition's choices by position, so they repeat whenever the
//! input comes in the same order.

mod by_key;
mod draw;

use super::numbering::changed_since_counted;
use crate::{Data, Effects, Error, Rdd, Result};
use draw::{Independent, Quota, check_fraction, driver_generator, generator, repeated};

/// The most records that `take_sample` may draw with replacement.
const MAX_DRAWS: usize = 100_000_000;

fn sampling() -> Effects {
    Effects::default().preserves_partitioning().order_sensitive()
}

impl<T: Clone + 'static> Rdd<T> {
    /// Keeps each record with chance `fraction`. With replacement, `fraction` is the expected
    /// number of copies, up to a million. Keeps the partitioner.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let tenth = ctx.range(0..10_000, 4).sample(false, 0.1, 42);
    /// assert!((800..1200).contains(&tenth.count()?));
    /// assert_eq!(tenth.collect()?, tenth.collect()?);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn sample(&self, with_replacement: bool, fraction: f64, seed: u64) -> Self {
        let plan = move |_: &Self| {
            check_fraction(with_replacement, fraction).map(|()| (with_replacement, fraction, seed))
        };
        self.transform_planned("sample", sampling(), [], plan, |state, input, index, _| {
            let (with_replacement, fraction, seed) = *state;
            let mut picks = Independent::new(with_replacement, generator(seed, index));
            Ok(if with_replacement {
                repeated(input, move |_| Ok(picks.copies(fraction)))
            } else {
                input.filter(move |_| picks.copies(fraction) > 0)
            })
        })
    }
}

impl<T: 'static> Rdd<T> {
    /// Deals the records into one RDD for each weight, in about those proportions.
    ///
    /// The parts are disjoint and complete if the input comes in the same order each time. After a
    /// shuffle it may not, so sort or checkpoint it first.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// let parts = ctx.range(0..1000, 4).random_split(&[3.0, 1.0], 42);
    /// assert_eq!(parts[0].count()? + parts[1].count()?, 1000);
    /// assert!(parts[0].count()? > parts[1].count()?);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn random_split(&self, weights: &[f64], seed: u64) -> Vec<Self> {
        let total: f64 = weights.iter().sum();
        let valid = total > 0.0 && total.is_finite() && weights.iter().all(|&weight| weight >= 0.0);
        let (mut parts, mut before) = (Vec::with_capacity(weights.len()), 0.0);
        for weight in weights {
            let share = (before / total, (before + weight) / total, seed);
            before += weight;
            let plan = move |_: &Self| {
                let message = "random_split needs finite weights that are not negative or all 0";
                valid.then_some(share).ok_or_else(|| Error::invalid(message))
            };
            parts.push(self.transform_planned(
                "random_split",
                sampling(),
                [],
                plan,
                |&(from, to, seed), input, index, _| {
                    let mut rng = generator(seed, index);
                    Ok(input.filter(move |_| (from..to).contains(&rng.f64())))
                },
            ));
        }
        parts
    }
}

impl<T: Data> Rdd<T> {
    /// Exactly `count` records in random order, or as many as there are to draw. With replacement
    /// `count` may be up to 100 million. It reads the RDD twice.
    ///
    /// ```
    /// # use rdd_engine_local::prelude::*;
    /// # let ctx = Context::from_env()?;
    /// assert_eq!(ctx.range(0..1000, 4).take_sample(false, 5, 42)?.len(), 5);
    /// # Ok::<(), Error>(())
    /// ```
    #[track_caller]
    pub fn take_sample(&self, with_replacement: bool, count: usize, seed: u64) -> Result<Vec<T>> {
        const NAME: &str = "take_sample";
        if with_replacement && count > MAX_DRAWS {
            let message = format!("{NAME} draws at most {MAX_DRAWS} records; use `sample` instead");
            return Err(Error::invalid(message));
        }
        let sizes = self.partition_sizes(NAME)?.collect::<Result<Vec<_>>>()?;
        let mut rng = driver_generator(seed);
        let quotas = Quota::shares(with_replacement, &sizes, count as u64, &mut rng);
        let state = (with_replacement, quotas, seed);
        let parts = self.start_job(NAME, None, state, |(replace, quotas, seed), input, task| {
            let (replace, mut quota) = (*replace, quotas[task.partition()]);
            let (mut rng, mut picked) = (generator(*seed, task.partition()), Vec::new());
            input.for_each_batch(|batch| {
                batch.iter().try_for_each(|record| {
                    let copies = quota.copies(replace, &mut rng);
                    let copies = copies.ok_or_else(|| changed_since_counted(NAME))?;
                    picked.extend(std::iter::repeat_n(record, copies as usize).cloned());
                    Ok(())
                })
            })?;
            if quota.left == 0 { Ok(vec![picked]) } else { Err(changed_since_counted(NAME)) }
        })?;
        let mut sample = parts.concatenated()?;
        rng.shuffle(&mut sample);
        Ok(sample)
    }
}
