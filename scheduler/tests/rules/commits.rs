//! Which attempt may commit its output.

use crate::harness::*;

fn ask(sim: &mut Sim, task: &Task) -> bool {
    sim.send(Event::AskCommit(task.id));
    match sim.log.last() {
        Some(&Action::Commit { task: asker, granted }) if asker == task.id => granted,
        other => panic!("the answer was {other:?}"),
    }
}

/// Two running tasks for partition 0. Both are task attempt 0, of different stage attempts.
fn rivals(old_one_asks_first: bool) -> (Sim, Task, Task) {
    let mut sim = Sim::new(&[3]);
    sim.submit(&[stage(1, &[]), stage(2, &[0])]);
    sim.finish_running();
    let [old, second] = sim.tasks();
    assert!(!old_one_asks_first || ask(&mut sim, &old));
    sim.fetch_fails(&second, 0);
    sim.wait(200);
    sim.succeed(&sim.newest());
    let [_, new, _] = sim.tasks();
    assert_eq!((old.attempt, new.attempt, new.partition), (0, 0, 0));
    (sim, old, new)
}

// OUT-02 OUT-06
#[test]
fn the_first_to_ask_is_granted_and_everyone_gets_the_same_answer_again() {
    let (mut sim, old, new) = rivals(false);
    assert_eq!(
        [&new, &old, &new, &old].map(|task| ask(&mut sim, task)),
        [true, false, true, false]
    );
}

// OUT-03
#[test]
fn a_grant_survives_a_stage_retry() {
    let (mut sim, _, new) = rivals(true);
    assert!(!ask(&mut sim, &new));
}

// OUT-04
#[test]
fn an_attempt_is_denied_once_it_has_failed_or_lost_or_its_stage_has_ended() {
    let (mut sim, old, new) = rivals(false);
    sim.error(&old, "oops");
    assert!(!ask(&mut sim, &old));
    sim.cancel(JobFilter::All);
    assert!(!ask(&mut sim, &new));

    let (mut sim, old, new) = rivals(true);
    sim.succeed(&old);
    assert!(!ask(&mut sim, &new));
}

// OUT-05
#[test]
fn only_the_holders_failure_frees_a_grant() {
    let (mut sim, holder, new) = rivals(true);
    sim.error(&new, "oops");
    assert_eq!(sim.running.len(), 2, "a retry would only be denied");
    sim.error(&holder, "died after committing");
    let retry = sim.newest();
    assert!(retry.partition == 0 && ask(&mut sim, &retry));
}

// OUT-05
#[test]
fn a_holder_thought_lost_is_not_accepted_when_it_reports_after_all() {
    let mut sim = Sim::new(&[1, 1]);
    sim.submit(&[stage(1, &[])]);
    let [holder] = sim.tasks();
    assert!(ask(&mut sim, &holder));
    sim.lose(holder.executor);
    let [retry] = sim.tasks();
    assert!(ask(&mut sim, &retry));
    sim.succeed(&holder);
    sim.expect_success();
    assert_eq!(sim.delivered(), [retry.id]);
}

// OUT-07
#[test]
fn endless_denial_fails_the_job() {
    let mut sim = Sim::new(&[1]);
    sim.submit(&[stage(1, &[])]);
    (0..16).for_each(|_| sim.fail(&sim.newest(), TaskFailure::CommitDenied));
    std::assert_matches!(
        sim.failure(),
        JobError::TaskFailed { failure: TaskFailure::CommitDenied, .. }
    );
}
