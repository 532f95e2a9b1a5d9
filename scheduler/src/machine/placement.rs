//! Matching pending tasks to free executors, as near to their input as is worth waiting for.

use super::cluster::{Cluster, Host};
use super::exclusion::Exclusions;
use crate::{CacheLocations, Locality, Location, Preference, StageAttempt};
use rdd_shuffle_api::{MapOutputs, MapStatus};
use rdd_storage_api::ExecutorId;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// With this many maps or reducers, sizing up each reducer's input costs more than it saves.
const TOO_MANY_TO_WEIGH: usize = 1000;
/// A reducer prefers a host with at least one part in this many of its input.
const WORTHWHILE_SHARE: u64 = 5;

/// The open executors and hosts that a task prefers.
#[derive(Default)]
pub(super) struct Places {
    executors: Vec<ExecutorId>,
    hosts: Vec<Host>,
}

impl Places {
    pub fn of(
        stage: &StageAttempt,
        partition: usize,
        cluster: &Cluster,
        cache: &CacheLocations,
    ) -> Self {
        let mut places = Self::default();
        if cluster.num_executors() < 2 {
            return places;
        }
        match stage.spec.lineage.preference(partition, cache) {
            Preference::Anywhere => {}
            Preference::At(locations) => locations.iter().for_each(|at| places.add(at, cluster)),
            Preference::Shuffle { shuffle, reduces } => {
                if let Some(input) = stage.input(shuffle).map(|input| &input.outputs)
                    && cluster.num_open_hosts() > 1
                    && input.statuses().len().max(stage.spec.num_partitions) < TOO_MANY_TO_WEIGH
                {
                    places.hosts = hosts_with_much_of(input, reduces, cluster);
                }
            }
        }
        places
    }

    fn add(&mut self, location: &Location, cluster: &Cluster) {
        let host = match location {
            Location::Executor(executor) => {
                self.executors.extend(cluster.is_open(*executor).then_some(*executor));
                cluster.host(*executor).map(|host| &**host)
            }
            Location::Host(host) => Some(host.as_str()),
        };
        self.hosts.extend(host.and_then(|host| cluster.open_host(host)).cloned());
    }
}

fn hosts_with_much_of(input: &MapOutputs, reduces: Range<u32>, cluster: &Cluster) -> Vec<Host> {
    let mut total = 0;
    let mut by_host = BTreeMap::<&Host, u64>::new();
    for (status, segment) in input.segments(reduces) {
        total += segment.bytes;
        if let Some(host) = cluster.host(status.executor) {
            *by_host.entry(host).or_default() += segment.bytes;
        }
    }
    let rich = by_host.into_iter().filter(|&(_, bytes)| bytes * WORTHWHILE_SHARE >= total);
    rich.filter_map(|(host, _)| cluster.open_host(host).cloned()).collect()
}

/// The partitions with clearly more than their share of a large shuffle input, heaviest first.
/// Started last, such a task would run on alone while the other slots stand idle.
///
/// It guesses that each reads an equal run of the reducers. A wrong guess only changes an order.
pub(super) fn heavy_partitions(stage: &StageAttempt) -> Vec<usize> {
    const LEAST_EXCESS: u64 = 1 << 20;
    let partitions = stage.spec.num_partitions;
    if stage.num_tasks < 2 || partitions >= TOO_MANY_TO_WEIGH {
        return Vec::new();
    }
    let mut weights = vec![0; partitions];
    let inputs = stage.inputs.iter().map(|input| input.outputs.statuses());
    for statuses in inputs.filter(|statuses| statuses.len() < TOO_MANY_TO_WEIGH) {
        let lasts = statuses.iter().filter_map(|status| status.segments().last());
        let each = lasts.map(|last| last.reduce as usize).max().unwrap_or(0) / partitions + 1;
        for segment in statuses.iter().flat_map(MapStatus::segments) {
            weights[segment.reduce as usize / each] += segment.bytes;
        }
    }
    let mean = weights.iter().sum::<u64>() / partitions as u64;
    let least = mean + LEAST_EXCESS.max(mean / 8);
    let mut heavy: Vec<usize> = (0..partitions).filter(|&at| weights[at] > least).collect();
    heavy.sort_by_key(|&at| Reverse(weights[at]));
    heavy
}

/// A task and the executor to launch it on.
#[derive(Clone, Copy)]
pub(super) struct Placement {
    pub index: usize,
    pub executor: ExecutorId,
    pub locality: Locality,
}

/// The tasks of a stage attempt that have yet to be launched.
pub(super) struct Pending {
    indifferent: BTreeSet<usize>,
    /// Those of the indifferent that go first, in order.
    heavy: Vec<usize>,
    particular: BTreeMap<usize, Places>,
    /// Neither holds an empty set or a place that is closed, so an empty level can be skipped.
    by_executor: BTreeMap<ExecutorId, BTreeSet<usize>>,
    by_host: BTreeMap<Host, BTreeSet<usize>>,
    /// How far the attempt has relaxed by waiting. It never tightens again: the nearest match is
    /// always tried first, and tightening would leave slots idle once more.
    relaxed_to: Locality,
}

impl Pending {
    pub fn new(tasks: impl Iterator<Item = (usize, Places)>, heavy: Vec<usize>) -> Self {
        let mut pending = Self {
            indifferent: BTreeSet::new(),
            heavy,
            particular: BTreeMap::new(),
            by_executor: BTreeMap::new(),
            by_host: BTreeMap::new(),
            relaxed_to: Locality::Executor,
        };
        tasks.for_each(|(index, places)| pending.insert(index, places));
        pending.heavy.retain(|index| pending.indifferent.contains(index));
        pending
    }

    pub fn insert(&mut self, index: usize, places: Places) {
        if places.hosts.is_empty() {
            self.indifferent.insert(index);
            return;
        }
        for &executor in &places.executors {
            self.by_executor.entry(executor).or_default().insert(index);
        }
        for host in &places.hosts {
            self.by_host.entry(host.clone()).or_default().insert(index);
        }
        self.particular.insert(index, places);
    }

    pub fn remove(&mut self, index: usize) {
        self.indifferent.remove(&index);
        self.heavy.retain(|&heavy| heavy != index);
        if let Some(places) = self.particular.remove(&index) {
            unlist(&mut self.by_executor, &places.executors, index);
            unlist(&mut self.by_host, &places.hosts, index);
        }
    }

    pub fn contains(&self, index: usize) -> bool {
        self.indifferent.contains(&index) || self.particular.contains_key(&index)
    }

    pub fn first(&self) -> Option<usize> {
        self.indifferent.first().or(self.particular.keys().next()).copied()
    }

    pub fn len(&self) -> usize {
        self.indifferent.len() + self.particular.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Stops waiting for an executor that has closed, and for its host if that has none left.
    pub fn forget(&mut self, executor: ExecutorId, host: Option<&Host>) {
        self.by_executor.remove(&executor);
        if let Some(host) = host {
            self.by_host.remove(host);
        }
    }

    fn allowed(&self) -> Locality {
        match self.relaxed_to {
            Locality::Executor if !self.by_executor.is_empty() => Locality::Executor,
            Locality::Executor | Locality::Host if !self.by_host.is_empty() => Locality::Host,
            _ => Locality::Any,
        }
    }

    /// Whether some task would take a slot farther away, after a wait.
    pub fn can_relax(&self) -> bool {
        self.allowed() != Locality::Any
    }

    pub fn relax(&mut self) {
        let at_executor = self.allowed() == Locality::Executor;
        self.relaxed_to = if at_executor { Locality::Host } else { Locality::Any };
    }

    pub fn relax_fully(&mut self) {
        self.relaxed_to = Locality::Any;
    }

    /// The best launch that is allowed now.
    pub fn find(&self, cluster: &Cluster, exclusions: &Exclusions) -> Option<Placement> {
        let first = |executor, tasks: &mut dyn Iterator<Item = &usize>, locality| {
            let index = exclusions.first_allowed(executor, tasks.copied(), cluster)?;
            Some(Placement { index, executor, locality })
        };
        let on_executor = |executor| {
            first(executor, &mut self.by_executor.get(&executor)?.iter(), Locality::Executor)
        };
        let on_host = |executor| {
            first(executor, &mut self.by_host.get(cluster.host(executor)?)?.iter(), Locality::Host)
        };
        let free = || cluster.with_free_slots();
        let is_free = |executor: &ExecutorId| cluster.has_free_slot(*executor);
        let allowed = self.allowed();

        // Each level walks the shorter of its places and the free executors.
        let mut found = if self.by_executor.len() < free().len() {
            self.by_executor.keys().copied().filter(is_free).find_map(on_executor)
        } else {
            free().find_map(on_executor)
        };
        if found.is_none() && allowed >= Locality::Host {
            found = if self.by_host.len() < free().len() {
                let executors = self.by_host.keys().flat_map(|host| cluster.open_on(host));
                executors.filter(is_free).find_map(on_host)
            } else {
                free().find_map(on_host)
            };
        }
        if found.is_none() && !self.indifferent.is_empty() {
            let tasks = || self.heavy.iter().chain(&self.indifferent);
            found = free().find_map(|e| first(e, &mut tasks(), Locality::Indifferent));
        }
        if found.is_none() && allowed == Locality::Any && !self.particular.is_empty() {
            found = free().find_map(|e| first(e, &mut self.particular.keys(), Locality::Any));
        }
        found
    }
}

fn unlist<K: Ord>(lists: &mut BTreeMap<K, BTreeSet<usize>>, keys: &[K], index: usize) {
    for key in keys {
        if lists.get_mut(key).is_some_and(|list| list.remove(&index) && list.is_empty()) {
            lists.remove(key);
        }
    }
}
