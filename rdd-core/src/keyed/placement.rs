//! How a keyed operator gets its inputs: in place if they are partitioned alike, else shuffled.

use serde::{Deserialize, Serialize};

use crate::lineage::{AnyRdd, Size};
use crate::operator::{Closure, Layout, Order};
use crate::partitioner::{AnyPartitioner, Partitioning, default_partitioning};
use crate::shuffle::{ByKey, Lanes, ShuffleOptions};
use crate::spill::{Input, Inputs, Pile, Piles};
use crate::stream::Stream;
use crate::{Data, Dependency, Func, Key, Operator, Rdd, Result, State, TaskContext};

/// The piles of two inputs, which hold the same keys.
pub(super) type Sides<K, V, W> = (Pile<(K, V)>, Pile<(K, W)>);

/// Where the keys of an operation go, settled while it is planned.
pub(super) struct Placement<K> {
    operation: &'static str,
    partitioning: Partitioning<K>,
    lanes: Lanes,
    size: Option<u64>,
}

impl<K: Key> Placement<K> {
    pub(super) fn new(
        operation: &'static str,
        given: Option<&Partitioning<K>>,
        inputs: &[AnyRdd],
    ) -> Result<Self> {
        let partitioning = given.cloned().map_or_else(|| default_partitioning(inputs), Ok)?;
        let layouts = inputs.iter().map(AnyRdd::layout).collect::<Result<Vec<_>>>()?;
        // The largest, not the sum, which would grow with each turn of a loop.
        let size = layouts.iter().try_fold(0, |most, layout| Some(layout.size_hint()?.max(most)));
        let wanted = Some(partitioning.erased());
        let lanes = if layouts.iter().any(|layout| layout.partitioner == wanted) {
            // An input that stays in place has no lanes to match the other's.
            Lanes::single(operation, partitioning.num_partitions())?
        } else {
            // Keys that own memory take several times their input's size in a table.
            let growth = if std::mem::needs_drop::<K>() { 4 } else { 1 };
            let bytes = size.map(|size| size.saturating_mul(growth));
            Lanes::for_size(operation, partitioning.num_partitions(), bytes)?
        };
        Ok(Self { operation, partitioning, lanes, size })
    }

    pub(super) fn holds<V>(&self, rdd: &Rdd<(K, V)>) -> Result<bool> {
        Ok(rdd.partitioner()?.as_ref() == Some(&self.partitioning))
    }

    pub(super) fn router(&self) -> ByKey<K> {
        ByKey { partitioning: self.partitioning.clone(), lanes: self.lanes }
    }

    pub(super) fn input<V: Data>(
        &self,
        rdd: &Rdd<(K, V)>,
        options: ShuffleOptions<(K, V)>,
    ) -> Result<Input<(K, V)>> {
        if self.holds(rdd)? {
            return Ok(Input::InPlace(rdd.clone()));
        }
        rdd.shuffled(self.operation, self.router(), options).map(Input::Shuffled)
    }

    /// The operator that gives `f` the piles of each partition of `inputs`.
    pub(super) fn operator<I: Inputs, S: State, F, U>(
        self,
        inputs: I,
        state: S,
        f: F,
    ) -> Keyed<I, S, F>
    where
        F: Func + Fn(&S, Piles<I::Piles>, &TaskContext) -> Stream<U>,
    {
        let planned = Some((self.partitioning.erased(), self.size));
        Keyed { inputs, lanes: self.lanes, state, function: Closure::new(f), planned }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "I: State, S: State, F: Func")]
pub(super) struct Keyed<I, S, F> {
    inputs: I,
    lanes: Lanes,
    state: S,
    function: Closure<F>,
    #[serde(skip)]
    planned: Option<(AnyPartitioner, Option<u64>)>,
}

impl<I: Inputs, S: State, F: Func, U: 'static> Operator for Keyed<I, S, F>
where
    F: Fn(&S, Piles<I::Piles>, &TaskContext) -> Stream<U>,
{
    type Item = U;

    fn dependencies(&self) -> Vec<Dependency> {
        self.inputs.dependencies()
    }

    fn layout(&self) -> Result<Layout> {
        let (partitioner, size) = self.planned.clone().unzip();
        // Even in place, the order of the output depends on whether the input had to be split.
        let layout = Layout::new(self.lanes.partitions).with_order(Order::Lost);
        let size = size.flatten().map_or(Size::AsInput, Size::About);
        Ok(Layout { size, ..layout.with_partitioner(partitioner) })
    }

    fn compute(&self, partition: usize, task: &TaskContext) -> Result<Stream<U>> {
        Ok((self.function)(&self.state, self.inputs.piles(partition, task)?, task))
    }
}

impl<K: Key, V: Data> Rdd<(K, V)> {
    /// A keyed operation on this RDD and `other`.
    #[track_caller]
    pub(super) fn keyed_with<W: Data, U: 'static>(
        &self,
        operation: &'static str,
        other: &Rdd<(K, W)>,
        given: Option<Partitioning<K>>,
        f: impl Func + Fn(&(), Piles<Sides<K, V, W>>, &TaskContext) -> Stream<U>,
    ) -> Rdd<U> {
        let other = other.clone();
        self.derive_planned(operation, [other.erased()], move |this| {
            let place =
                Placement::new(operation, given.as_ref(), &[this.erased(), other.erased()])?;
            let left = place.input(this, ShuffleOptions::default())?;
            let right = place.input(&other, ShuffleOptions::default())?;
            Ok(place.operator((left, right), (), f.clone()))
        })
    }
}
