//! Deciding which stages run. Demand flows from each result stage up to the parents that it lacks.

use super::Scheduler;
use super::placement::{Pending, Places, heavy_partitions};
use super::stage::{StageState, TaskSet, Tries};
use crate::{Action, JobError, StageAttempt, StageId, StageSpec};
use rdd_storage_api::RddId;
use std::collections::BTreeSet;
use std::sync::Arc;

impl Scheduler {
    /// Starts a stage, makes it wait, or stands it down. Doing so once too often is harmless.
    pub(super) fn plan(&mut self, id: StageId) {
        let Some(stage) = self.stages.get(id) else { return };
        if stage.shuffle().is_some() && stage.waiters.is_empty() {
            return self.stand_down(id, "no job needs its stage any more");
        }
        if matches!(stage.state, StageState::Running(_) | StageState::BackingOff) {
            return;
        }
        let spec = stage.owner().1.clone();
        self.set_state(id, StageState::Idle, None);

        let cache_is_clean = self.discard_stale_blocks(&spec);
        let parents = self.missing_parents(id, &spec);
        if parents.is_empty() && cache_is_clean {
            return self.start(id, spec);
        }
        if !cache_is_clean {
            self.draining.insert(id);
        }
        for &parent_id in &parents {
            let parent = &mut self.stages[parent_id];
            parent.waiters.insert(id);
            if matches!(parent.state, StageState::Idle) {
                self.unplanned.insert(parent_id);
            }
        }
        self.stages[id].state = StageState::Waiting { parents };
    }

    fn missing_parents(&self, id: StageId, spec: &StageSpec) -> BTreeSet<StageId> {
        let known_reads = &self.stages[id].known_reads;
        let needed = |shuffle| {
            self.cache.is_empty()
                || known_reads.contains(&shuffle)
                || spec.lineage.needs(shuffle, &self.cache)
        };
        spec.parents
            .iter()
            .filter(|&&shuffle| !self.tracker[shuffle].is_complete() && needed(shuffle))
            .filter_map(|&shuffle| self.stages.writer(shuffle))
            .collect()
    }

    /// Discards blocks that the stage's RDDs cached from a parent since rolled back. Returns false if
    /// that has to wait, because an abandoned task could cache another.
    fn discard_stale_blocks(&mut self, spec: &StageSpec) -> bool {
        let mut stale = Vec::new();
        for &shuffle in &spec.parents {
            if let Some(fresh) = self.tracker[shuffle].fresh_readers() {
                let readers = spec.lineage.cached_readers(shuffle).into_iter();
                stale.extend(readers.filter(|rdd| !fresh.contains(rdd)).map(|rdd| (shuffle, rdd)));
            }
        }
        if stale.is_empty() {
            return true;
        }
        let rdds: BTreeSet<RddId> = stale.iter().map(|&(_, rdd)| rdd).collect();
        rdds.iter().for_each(|&rdd| self.cache.remove_rdd(rdd));
        let could_cache_one = |spec: &StageSpec| {
            let readers =
                spec.parents.iter().flat_map(|&parent| spec.lineage.cached_readers(parent));
            readers.into_iter().any(|rdd| rdds.contains(&rdd))
        };
        if self.tasks.values().any(|task| task.abandoned && could_cache_one(&task.stage.spec)) {
            return false;
        }
        self.actions.extend(rdds.into_iter().map(Action::DiscardCached));
        for (shuffle, rdd) in stale {
            self.tracker[shuffle].mark_fresh(rdd);
        }
        true
    }

    fn start(&mut self, id: StageId, mut spec: StageSpec) {
        let stage = &self.stages[id];
        let attempts = stage.attempts - stage.attempts_forgiven;
        if attempts >= self.config.max_stage_attempts {
            let last = "more of its input or output was lost".to_owned();
            return self.abort(id, JobError::StageFailed { task: None, stage: id, attempts, last });
        }
        let shuffle = stage.shuffle();
        let mut generation = 0;
        if let Some(shuffle) = shuffle {
            let output = &self.tracker[shuffle];
            spec.indeterminate |= output.indeterminate;
            if output.begun && spec.indeterminate {
                // This may fail the jobs that wanted the stage, so it is planned again afterwards.
                self.roll_back(shuffle);
                self.unplanned.insert(id);
                return;
            }
            if output.begun && spec.barrier {
                self.tracker.discard(shuffle);
            }
            self.tracker[shuffle].begun = true;
            generation = self.tracker[shuffle].generation;
        }

        let inputs = spec.parents.iter().filter_map(|&parent| self.tracker.input(parent)).collect();
        let stage = &mut self.stages[id];
        let job = stage.owner().0;
        let count = stage.num_indexes();
        let missing: Vec<_> = (0..count).filter(|&i| !stage.is_done(i, &self.tracker)).collect();
        let attempt = Arc::new(StageAttempt {
            stage: id,
            attempt: stage.attempts,
            job,
            properties: self.jobs[&job].properties.clone(),
            spec,
            shuffle,
            generation,
            inputs,
            num_tasks: missing.len(),
        });
        let places =
            |i| Places::of(&attempt, stage.target.partition(i), &self.cluster, &self.cache);
        let index_of = |partition| (0..count).find(|&i| stage.target.partition(i) == partition);
        let heavy = heavy_partitions(&attempt).into_iter().filter_map(index_of).collect();
        let mut set = Box::new(TaskSet {
            pending: Pending::new(missing.into_iter().map(|index| (index, places(index))), heavy),
            attempt: attempt.clone(),
            tries: vec![Tries::default(); count],
            queued: false,
            held_updates: Vec::new(),
            stragglers: Default::default(),
            exclusions: Default::default(),
            rendezvous: Default::default(),
        });
        set.sync_queue(self.policy.as_mut());
        stage.attempts += 1;
        stage.state = StageState::Running(set);
        self.actions.push(Action::StageStarted(attempt));
        self.watch_barrier_slots(id);
    }

    /// Ends a stage whose every index is done.
    pub(super) fn finish(&mut self, id: StageId) {
        self.set_state(id, StageState::Idle, None);
        self.abandon_tasks(id, "its stage has finished");
        let stage = &mut self.stages[id];
        stage.failures = 0;
        if stage.shuffle().is_none() {
            let job = stage.owner().0;
            return self.end_job(job, Ok(()));
        }
        for waiter in std::mem::take(&mut stage.waiters) {
            if let StageState::Waiting { parents } = &mut self.stages[waiter].state {
                parents.remove(&id);
                if parents.is_empty() {
                    self.unplanned.insert(waiter);
                }
            }
        }
    }
}
